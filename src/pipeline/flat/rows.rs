//! The fast path: reads plain rows from their marks, and leaves any other line to the machine.
//!
//! It accepts only what the machine would, and gives up a line before reporting any of it.

use std::ops::Range;

use super::grammar::{Grammar, RowPlan};
use super::marks::{Fill, Marks, WINDOW};
use super::text::{Text, is_blank};
use crate::catalog::layout::{Column, Row, Shape};
use crate::xml::Vectors;

/// Finds the plain rows of one input.
pub(super) struct Rows {
    vectors: Vectors,
    marks: Box<Marks>,
}

/// One plain row.
pub(super) struct Line<'a> {
    /// The text from the start of the window, to which the places here refer.
    window: &'a [u8],
    marks: &'a Marks,
    /// The index in the text of the window.
    pub origin: usize,
    /// Without the line end.
    pub range: Range<usize>,
    /// Where the next line begins.
    pub next: usize,
    /// For a delimited row, the indices of its delimiters.
    delimiters: Option<Range<usize>>,
    /// The wrap character, if the window has any.
    wrap: Option<u8>,
}

impl<'a> Line<'a> {
    /// Where a column begins in the window, and its text.
    #[inline(always)]
    fn raw(&self, column: &Column) -> &'a [u8] {
        let Range { start, end } = self.range;
        let Some(delimiters) = &self.delimiters else {
            return &self.window[start + column.start..start + column.extent];
        };
        let (list, index) = (&self.marks.delimiters, delimiters.start + column.start);
        let start = if column.start == 0 {
            start
        } else {
            list.get(index - 1) + 1
        };
        &self.window[start + column.extent..list.get(index).min(end)]
    }

    /// A column's text without padding or wrap characters, and whether it holds doubled ones.
    #[inline(always)]
    pub fn value(&self, column: &Column) -> (&'a [u8], bool) {
        match (self.raw(column), self.wrap) {
            ([first, inner @ .., _], Some(wrap)) if *first == wrap => {
                (inner, inner.contains(&wrap))
            }
            (raw, _) => (column.padding.trim(raw), false),
        }
    }
}

impl Rows {
    pub fn new(vectors: Vectors) -> Rows {
        Rows {
            vectors,
            marks: Marks::new(),
        }
    }

    /// Must be called before reading another input.
    pub fn forget(&mut self) {
        self.marks.lines.len = 0;
    }

    /// Gives `take` each plain row from the line that starts at `at`, until it returns false.
    #[inline(always)]
    pub fn read(
        &mut self,
        grammar: &Grammar,
        row: &Row,
        plan: &RowPlan,
        text: &Text,
        mut at: usize,
        mut take: impl FnMut(&Line) -> bool,
    ) {
        let mut place = self.locate(text, at);
        loop {
            let (origin, mut line) = match place.take() {
                Some(place) => place,
                None => {
                    let fill = Fill {
                        marks: &mut self.marks,
                        shape: &row.shape,
                        text: &text.bytes[at..],
                        last: text.last,
                    };
                    self.vectors.run(fill);
                    self.marks.start = text.base + at as u64;
                    (at, 0)
                }
            };
            let (marks, window) = (&*self.marks, &text.bytes[origin..]);
            let mut start = at - origin;
            let (mut delimiter, oddity) = match start {
                0 => (0, marks.oddities.get(0)),
                _ => (
                    marks.delimiters.find(start),
                    marks.oddities.get(marks.oddities.find(start)),
                ),
            };
            while line < marks.lines.len {
                let feed = marks.lines.get(line);
                if oddity <= feed || feed == start {
                    return;
                }
                let end = feed - usize::from(window[feed - 1] == b'\r');
                let next = window.len().min(feed + 1);
                let mut found = Line {
                    window,
                    marks,
                    origin,
                    range: start..end,
                    next,
                    delimiters: None,
                    wrap: None,
                };
                match &row.shape {
                    Shape::Positional { width } if end - start == *width => {}
                    Shape::Positional { .. } => return,
                    Shape::Delimited {
                        delimiters,
                        wrap,
                        unwrapped,
                        ..
                    } => {
                        let (list, after) = (&marks.delimiters, delimiter + delimiters);
                        if after > list.len
                            || list.get(after) < feed
                            || (*delimiters > 0 && list.get(after - 1) > feed)
                        {
                            return;
                        }
                        (found.delimiters, delimiter) = (Some(delimiter..after), after);
                        found.wrap = wrap.filter(|_| marks.wraps);
                        if !is_row(grammar, row, plan, &found) {
                            return;
                        }
                        if found.wrap.is_some()
                            && unwrapped
                                .iter()
                                .any(|column| found.raw(column).first() == wrap.as_ref())
                        {
                            return;
                        }
                    }
                }
                if (found.delimiters.is_none() && !is_row(grammar, row, plan, &found))
                    || !take(&found)
                {
                    return;
                }
                (start, line) = (next, line + 1);
            }
            at = origin + start;
            if start == 0 || at == text.bytes.len() {
                return;
            }
        }
    }

    /// If the window knows a line to start at `at`: its own place in the text, and that line's index.
    /// So one odd line does not cost a new window.
    fn locate(&self, text: &Text, at: usize) -> Option<(usize, usize)> {
        let (lines, origin) = (
            &self.marks.lines,
            self.marks.start.checked_sub(text.base)? as usize,
        );
        let feed = at.checked_sub(origin + 1).filter(|&feed| feed < WINDOW)?;
        let line = lines.find(feed);
        (line + 1 < lines.len && lines.get(line) == feed).then_some((origin, line + 1))
    }
}

/// Whether a line of the right shape has the row's tag, and can be nothing else.
#[inline(always)]
fn is_row(grammar: &Grammar, row: &Row, plan: &RowPlan, line: &Line) -> bool {
    let bytes = &line.window[line.range.clone()];
    let has = |offset: usize, tag: &[u8]| {
        bytes
            .get(offset..offset + tag.len())
            .is_some_and(|found| found.iter().zip(tag).all(|(a, b)| a == b))
    };
    let may_be_last = || {
        line.window
            .get(line.next)
            .is_none_or(|&byte| is_blank(byte))
    };
    (row.lead.is_empty() || has(row.lead_offset, &row.lead))
        && !bytes.iter().all(|&byte| byte <= b' ')
        && !plan.rivals.iter().any(|(offset, tag)| has(*offset, tag))
        && !(grammar.trailer_first && may_be_last())
}
