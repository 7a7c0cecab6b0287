//! Finds the plain line that most large files consist of.

use super::{Delimiter, Layout, NodeId, Occurs, Order, Padding};

/// A record that takes one line and holds only fields.
#[derive(Debug)]
pub(crate) struct Row {
    pub record: NodeId,
    /// The branch at which it repeats inside a document. With none, each line is a document.
    pub branch: Option<usize>,
    /// Whether the line end belongs to the document.
    pub postfix: bool,
    /// What each line has at `lead_offset`: its tag, and a prefix delimiter.
    pub lead: Vec<u8>,
    pub lead_offset: usize,
    pub shape: Shape,
    pub columns: Vec<Column>,
}

#[derive(Debug)]
pub(crate) enum Shape {
    Delimited {
        delimiter: u8,
        /// How many a line has, the lead's included.
        delimiters: usize,
        wrap: Option<u8>,
        /// The columns in which the wrap character is plain data.
        unwrapped: Vec<Column>,
        escape: Option<u8>,
    },
    Positional {
        width: usize,
    },
}

/// One field of a [`Row`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Column {
    pub field: NodeId,
    /// In a delimited row, the number of delimiters before it; in a positional one, of characters.
    pub start: usize,
    /// In a positional row, where it ends. In a delimited one, how much of a tag comes before it.
    pub extent: usize,
    pub padding: Padding,
    /// Whether trimming is all that stands between its text and its value.
    pub plain: bool,
}

impl Row {
    pub(super) fn find(layout: &Layout) -> Option<Row> {
        let (root, &last) = (layout.root(), layout[Layout::ROOT].children.last()?);
        let postfix = root.order == Order::Postfix && root.holds_lines();
        let (record, branch) = if !root.holds_lines() {
            layout
                .separator
                .as_ref()
                .filter(|separator| separator.is_line_end())?;
            (Layout::ROOT, None)
        } else if root.order == Order::Prefix || root.repeating.is_some() {
            return None;
        } else if layout[last].occurs.max == u64::MAX && layout[last].occurs.min <= 1 {
            let mut branches = layout.program.branches.iter();
            (last, Some(branches.position(|branch| branch.node == last)?))
        } else if last == 1 && !layout[last].occurs.repeats() && root.tag.is_empty() {
            (last, None)
        } else {
            return None;
        };
        let line = layout[record].record()?;
        let ids = &layout[record].children;
        let single = |&id: &NodeId| {
            layout[id]
                .field()
                .filter(|_| layout[id].occurs.max == Occurs::ONCE.max)
        };
        let fields: Vec<_> = ids.iter().map(single).collect::<Option<_>>()?;
        if fields.iter().any(|field| field.pads_date_with_digit()) {
            return None;
        }
        let mut columns = Vec::from_iter(ids.iter().zip(&fields).map(|(&id, field)| Column {
            field: id,
            start: 0,
            extent: 0,
            padding: field.padding,
            plain: field.date.is_none() && !field.omit_empty,
        }));
        let mut lead = line.tag.clone().into_bytes();
        let shape = if line.positional {
            let mut width = 0;
            for (column, field) in columns.iter_mut().zip(&fields) {
                column.start = width + field.offset;
                width = column.start + field.width;
                column.extent = width;
            }
            line.delimiter
                .is_none()
                .then_some(Shape::Positional { width })?
        } else {
            let Some(&[delimiter]) = line
                .delimiter
                .as_ref()
                .map(|Delimiter { pattern, .. }| &pattern[..])
            else {
                return None;
            };
            match line.order {
                Order::Prefix => lead.push(delimiter),
                Order::Infix => {}
                Order::Postfix => return None,
            }
            let mut in_lead = lead.split(|&byte| byte == delimiter);
            let before = in_lead.clone().count() - 1;
            for (index, column) in columns.iter_mut().enumerate() {
                column.start = before + index;
            }
            columns.first_mut()?.extent = in_lead.next_back()?.len();
            let wrap = fields.iter().find_map(|field| field.wrap);
            let ascii = |c: Option<char>| match c {
                Some(c) => c.is_ascii_punctuation().then_some(Some(c as u8)),
                None => Some(None),
            };
            let one_wrap = fields
                .iter()
                .all(|field| field.wrap.is_none() || field.wrap == wrap);
            let padded_inside = fields
                .iter()
                .any(|field| field.wrap.is_some() && field.width > 0);
            let (wrap, escape) = (ascii(wrap)?, ascii(line.escape)?);
            let clash = wrap.is_some_and(|wrap| lead.contains(&wrap));
            if !one_wrap || padded_inside || clash || matches!(delimiter, b'\r' | b'\n') {
                return None;
            }
            let unwrapped = columns
                .iter()
                .filter(|column| wrap.is_some() && layout.field(column.field).wrap.is_none());
            let unwrapped = unwrapped.copied().collect();
            Shape::Delimited {
                delimiter,
                delimiters: before + columns.len() - 1,
                wrap,
                unwrapped,
                escape,
            }
        };
        Some(Row {
            record,
            branch,
            postfix,
            lead,
            lead_offset: line.tag_offset,
            shape,
            columns,
        })
    }
}
