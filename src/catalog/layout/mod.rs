//! The compiled form of a flat-file schema.

mod date;
mod node;
mod program;
mod row;

use std::ops::{Index, RangeInclusive};

pub(crate) use date::{DateFormat, DateKind};
pub(crate) use node::{Delimiter, Field, Kind, Node, NodeId, Occurs, Order, Padding, Record};
pub(crate) use program::{Branch, Op, Program};
pub(crate) use row::{Column, Row, Shape};

use crate::xml::{Charset, Path, Target};

/// A delimited child that may occur more often than this has no fixed columns to keep.
const MOST_PLACES: u64 = 1000;
/// Counts multiply as records nest, so a small schema could ask for endless padding.
const MOST_FILLING: u64 = 200_000_000;

/// What a schema says of the text as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub charset: Option<Charset>,
    /// Whether positions count bytes of the file's encoding, and not characters.
    pub by_byte: bool,
    pub case: Option<Case>,
    /// Characters that output must not hold.
    pub restricted: Vec<RangeInclusive<char>>,
    /// Whether a choice looks on to the end of the document, and not just at the next node.
    pub thorough: bool,
    /// Whether the last field of a positional record may be short.
    pub early_end: bool,
    /// Whether the optional fields at the end of a positional record may be missing.
    pub early_end_optional: bool,
    /// Whether the delimiter of an infix root also separates documents.
    pub split_infix: bool,
    /// Whether required records that hold nothing are left out of the XML.
    pub omit_empty_required: bool,
    /// Whether optional ones are.
    pub omit_empty_optional: bool,
}

/// The case that values are written in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Case {
    Upper,
    Lower,
}

/// How the text of one kind of document is laid out, and what XML stands for it.
#[derive(Debug)]
pub(crate) struct Layout {
    pub options: Options,
    pub nodes: Vec<Node>,
    /// For each node, the delimiters that end it, the longest first.
    pub stops: Vec<Vec<Delimiter>>,
    /// What stands between two documents whose root does not end in a delimiter of its own.
    pub separator: Option<Delimiter>,
    /// The bytes at which a field may need more than copying.
    pub notable: [bool; 256],
    pub program: Program,
    /// The line that makes up the bulk of a file, if it is plain enough to be read with vectors.
    pub row: Option<Row>,
}

impl Layout {
    pub const ROOT: NodeId = 0;

    /// Compiles `nodes`, of which the first is the root record. The error names a node whose end
    /// could not be found in text, or that could not be written.
    pub fn new(mut nodes: Vec<Node>, options: Options) -> Result<Layout, (NodeId, String)> {
        tell_line_ends_apart(&mut nodes);
        let mut layout = Layout {
            options,
            nodes,
            stops: Vec::new(),
            separator: None,
            notable: std::array::from_fn(|byte| !(0x20..0x80).contains(&byte)),
            program: Program::default(),
            row: None,
        };
        layout.filling(Self::ROOT)?;
        layout.separator = layout.find_separator();
        layout.stops = vec![Vec::new(); layout.nodes.len()];
        layout.set_stops(Self::ROOT, Vec::from_iter(layout.separator.clone()))?;
        for record in layout.nodes.iter().filter_map(Node::record) {
            let delimiters = record.delimiter.iter().chain(&record.repeating);
            let firsts = delimiters.flat_map(|delimiter| delimiter.text.chars().next());
            for first in firsts.chain(record.escape).filter(char::is_ascii) {
                layout.notable[first as usize] = true;
            }
        }
        layout.program = Program::new(&layout);
        layout.row = Row::find(&layout);
        Ok(layout)
    }

    /// The message type of its XML.
    pub fn message_type(&self) -> String {
        match &self[Self::ROOT] {
            root if root.namespace.is_empty() => root.name.clone(),
            root => format!("{}#{}", root.namespace, root.name),
        }
    }

    pub fn root(&self) -> &Record {
        self.record(Self::ROOT)
    }

    pub fn record(&self, id: NodeId) -> &Record {
        self[id].record().expect("the node is a record")
    }

    pub fn field(&self, id: NodeId) -> &Field {
        self[id].field().expect("the node is a field")
    }

    /// The nodes above `id`, the nearest first.
    pub fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[id].parent, |&id| self[id].parent)
    }

    /// The record that holds `id`, through any groups. The root holds itself.
    pub fn owner(&self, id: NodeId) -> NodeId {
        self.ancestors(id)
            .find(|&id| !self[id].is_group())
            .unwrap_or(Self::ROOT)
    }

    /// The first node after `id` that is not inside it.
    pub fn end_of(&self, id: NodeId) -> NodeId {
        self[id]
            .children
            .last()
            .map_or(id + 1, |&last| self.end_of(last))
    }

    /// The path of a field from the root, in local names.
    pub fn path_of(&self, id: NodeId) -> String {
        let mut path = format!(
            "{}{}",
            if self[id].is_attribute() { "@" } else { "" },
            self[id].name
        );
        for above in self
            .ancestors(id)
            .filter(|&above| above != Self::ROOT && !self[above].is_group())
        {
            path = format!("{}/{path}", self[above].name);
        }
        path
    }

    /// The fields and records directly in `id`, through any groups.
    pub fn members(&self, id: NodeId) -> Vec<NodeId> {
        let members = |&child: &NodeId| match self[child].is_group() {
            true => self.members(child),
            false => vec![child],
        };
        self[id].children.iter().flat_map(members).collect()
    }

    /// The fields that a path from the root selects, or `None` if that takes more than names to
    /// tell, or it selects a record.
    pub fn select(&self, path: &Path) -> Option<Vec<NodeId>> {
        let mut tests = Vec::new();
        for step in path.steps() {
            if !step.predicates.is_empty() {
                return None;
            }
            tests.push((&step.name, false));
        }
        if let Target::Attribute(name) = path.target() {
            tests.push((name, true));
        }
        let mut found = vec![Self::ROOT];
        for (name, attribute) in tests {
            found = found.into_iter().flat_map(|id| self.members(id)).collect();
            found.retain(|&id| {
                self[id].is_attribute() == attribute
                    && name.matches(&self[id].namespace, &self[id].name)
            });
        }
        found
            .iter()
            .all(|&id| self[id].field().is_some())
            .then_some(found)
    }

    /// Whether an empty line can be the text of `id`, or the start of it.
    pub fn can_be_blank(&self, id: NodeId) -> bool {
        let children = &self[id].children;
        let any_child = || children.iter().any(|&child| self.can_be_blank(child));
        let first_child = || {
            let optional = children
                .iter()
                .take_while(|&&child| self[child].occurs.min == 0);
            let leading = children.iter().take(optional.count() + 1);
            leading.into_iter().any(|&child| self.can_be_blank(child))
        };
        match &self[id].kind {
            Kind::Field(_) => true,
            Kind::Sequence | Kind::Choice => any_child(),
            Kind::Record(record) if record.positional || !record.tag.is_empty() => false,
            Kind::Record(record) if record.holds_lines() => {
                record.order == Order::Prefix || first_child()
            }
            Kind::Record(record) if record.delimiter.is_none() => first_child(),
            Kind::Record(record) => {
                record.order == Order::Infix && self.members(id).len() == 1 && any_child()
            }
        }
    }

    /// Whether the delimiter of `id` is written even if it is absent, to keep later columns in place.
    pub fn keeps_its_place(&self, id: NodeId) -> bool {
        let (node, owner) = (&self[id], self.record(self.owner(id)));
        let one_place = !node.occurs.repeats() || owner.repeating.is_some();
        let is_line = owner.holds_lines() && node.field().is_none();
        owner.delimiter.is_some() && one_place && !is_line && !node.is_tagged() && !node.is_group()
    }

    /// How many columns are kept for the occurrences of `id`, whether it has them or not.
    pub fn places(&self, id: NodeId) -> u64 {
        let owner = self.record(self.owner(id));
        match self[id].occurs.max {
            _ if owner.repeating.is_some() && !self[id].is_group() => 1,
            u64::MAX => 0,
            max if owner.positional || max <= MOST_PLACES => max,
            _ => 0,
        }
    }

    /// The fewest positions in one occurrence of `id`, which is positional, if it does not end early.
    pub fn least_width(&self, id: NodeId) -> usize {
        let widths = self[id].children.iter().map(|&child| {
            let node = &self[child];
            let is_column = node.field().is_some() && !node.occurs.repeats();
            node.occurs.min.max(is_column.into()) as usize * self.least_width(child)
        });
        match &self[id].kind {
            Kind::Field(field) => field.offset + field.width,
            Kind::Choice => widths.min().unwrap_or(0),
            _ => widths.sum(),
        }
    }

    /// Bounds what is written for an occurrence of `id` that is empty, and for one that is absent.
    fn filling(&self, id: NodeId) -> Result<(u64, u64), (NodeId, String)> {
        let node = &self[id];
        let width = node.field().map_or(0, |field| field.offset + field.width);
        let (mut empty, mut absent) = (1 + width as u64, 1 + width as u64);
        for &child in &node.children {
            let (one_empty, one_absent) = self.filling(child)?;
            let (least, places) = (self[child].occurs.min.max(1), self.places(child));
            empty += least * one_empty + places.saturating_sub(least) * one_absent;
            absent += places * one_absent;
            if empty > MOST_FILLING {
                let message = format!(
                    "even with no values, this would take over {MOST_FILLING} positions to write; \
                     lower the minOccurs, maxOccurs or widths inside it"
                );
                return Err((id, message));
            }
        }
        let keeps_columns = node.is_group() || self.record(self.owner(id)).positional;
        let keeps_columns = keeps_columns && !node.is_tagged();
        Ok((empty, if keeps_columns { absent } else { 1 }))
    }

    fn find_separator(&self) -> Option<Delimiter> {
        let root = self.root();
        let delimiter = root.delimiter.as_ref().filter(|_| !root.positional);
        let on_one_line = self.nodes.iter().filter_map(Node::record).all(|record| {
            !record
                .delimiter
                .iter()
                .chain(&record.repeating)
                .any(Delimiter::breaks_line)
        });
        // Where the root has nothing of its own to begin with, an inner tag can begin the next document.
        let has_segments = self.nodes[1..].iter().any(Node::is_tagged)
            && !root.positional
            && (delimiter.is_none() || (root.order == Order::Prefix && root.tag.is_empty()));
        match (delimiter, root.order) {
            (Some(_), Order::Postfix) => None,
            (Some(delimiter), Order::Infix) if self.options.split_infix => Some(delimiter.clone()),
            (Some(delimiter), _) if delimiter.breaks_line() => Some(delimiter.clone()),
            _ if on_one_line && !has_segments => Some(Delimiter::new("\r\n".into())),
            _ => None,
        }
    }

    /// A delimiter ends a node only where the layout could go on with it; elsewhere it is data.
    fn set_stops(&mut self, id: NodeId, mut stops: Vec<Delimiter>) -> Result<(), (NodeId, String)> {
        stops.sort_by(|a, b| (b.pattern.len(), &b.pattern).cmp(&(a.pattern.len(), &a.pattern)));
        stops.dedup();
        let owner = if self[id].is_group() {
            self.owner(id)
        } else {
            id
        };
        let children = self[id].children.clone();
        for (index, &child) in children.iter().enumerate() {
            let record = self.record(owner);
            let repeats = self[child].occurs.repeats();
            let repeating = record
                .repeating
                .as_ref()
                .filter(|_| repeats && !self[child].is_group());
            let followed = (index + 1 < children.len() && !matches!(self[id].kind, Kind::Choice))
                || (repeats && repeating.is_none());
            if followed
                && !record.positional
                && record.delimiter.is_none()
                && self[child].field().is_some()
            {
                let (field, record) = (&self[child].name, &self[owner].name);
                let message = format!(
                    "nothing marks where the field `{field}` ends; give the record `{record}` a \
                     child_delimiter, or make it positional"
                );
                return Err((owner, message));
            }
            let ends = followed || record.order == Order::Postfix || record.positional;
            let own = record.delimiter.iter().filter(|_| ends).chain(repeating);
            self.set_stops(child, stops.iter().chain(own).cloned().collect())?;
        }
        let owner = self.record(self.owner(id));
        if self[id].field().is_some() && owner.positional && !self.options.early_end {
            // A field of fixed width can hold any delimiter but the end of its line.
            stops.retain(|stop| stop.breaks_line() || Some(stop) == owner.delimiter.as_ref());
        }
        self.stops[id] = stops;
        Ok(())
    }
}

/// A layout that gives LF and CR LF different jobs must not take one for the other.
fn tell_line_ends_apart(nodes: &mut [Node]) {
    let mut delimiters = Vec::new();
    for node in nodes {
        if let Kind::Record(record) = &mut node.kind {
            let own = record.delimiter.iter_mut().chain(&mut record.repeating);
            delimiters.extend(own.filter(|delimiter| delimiter.any_line_end));
        }
    }
    delimiters.sort_by(|a, b| a.pattern.cmp(&b.pattern));
    for alike in delimiters.chunk_by_mut(|a, b| a.pattern == b.pattern) {
        if alike
            .iter()
            .any(|delimiter| delimiter.text != alike[0].text)
        {
            alike
                .iter_mut()
                .for_each(|delimiter| delimiter.make_exact());
        }
    }
}

impl Index<NodeId> for Layout {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
