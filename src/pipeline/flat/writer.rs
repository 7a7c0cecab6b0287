//! Writes records and fields as text, filling in the places of those that are absent.

use std::io::{self, Write};

use super::report;
use super::value::Form;
use crate::catalog::layout::{Kind, Layout, NodeId, Order, Record};
use crate::{Error, ErrorKind};

/// Text is passed on once this much has gathered.
const PIECE: usize = 32 << 10;

/// The text of one document. Its members must be given in the order of the text, except those that are held.
pub(super) struct Writer<'a> {
    form: Form<'a>,
    out: &'a mut dyn Write,
    text: String,
    /// How much text has been passed on.
    base: usize,
    frames: Vec<Frame>,
    /// For each node on the way to the latest member, how often it has occurred.
    counts: Vec<u64>,
}

/// An open record.
struct Frame {
    record: NodeId,
    start: usize,
    latest: Option<NodeId>,
    /// Attributes and reordered fields, which wait for their place in the text.
    held: Vec<(NodeId, String)>,
    begun: bool,
    /// The end of the last child that is not empty.
    full: Mark,
    /// The end of the last child that is written even if nothing follows it.
    firm: Mark,
}

#[derive(Clone, Copy)]
struct Mark {
    end: usize,
    begun: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Full,
    Empty,
    /// It only keeps later children in their columns.
    Absent,
}

impl<'a> Writer<'a> {
    pub fn new(form: Form<'a>, out: &'a mut dyn Write) -> Writer<'a> {
        Writer {
            form,
            out,
            text: String::new(),
            base: 0,
            frames: Vec::new(),
            counts: vec![0; form.layout.nodes.len()],
        }
    }

    /// The innermost open record, and the member of it that was given last.
    pub fn place(&self) -> Option<(NodeId, Option<NodeId>)> {
        self.frames.last().map(|frame| (frame.record, frame.latest))
    }

    pub fn open(&mut self, id: NodeId) -> Result<(), Error> {
        if id != Layout::ROOT {
            self.travel(Some(id))?;
        }
        self.begin_record(id);
        Ok(())
    }

    pub fn field(&mut self, id: NodeId, value: &str) -> Result<(), Error> {
        let layout = self.form.layout;
        if !layout[id].is_attribute() && layout[id].rank.is_none() {
            self.travel(Some(id))?;
            return self.put_field(id, value);
        }
        let held = &mut self.frame().held;
        if held.iter().any(|(other, _)| *other == id) {
            return Err(self.misplaced(id));
        }
        held.push((id, value.into()));
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), Error> {
        self.travel(None)?;
        let record = self.record();
        let end = if record.drops_trailing {
            self.frame().full
        } else {
            self.frame().firm
        };
        self.cut_back(end);
        if record.positional && !record.tag.is_empty() {
            self.lay_tag(record)?;
        }
        self.frames.pop();
        if self.frames.is_empty() {
            Ok(self.pass_on(self.text.len())?)
        } else {
            self.end_child(Weight::Full)
        }
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a record is open")
    }

    fn record(&mut self) -> &'a Record {
        self.form.layout.record(self.frame().record)
    }

    fn begin_record(&mut self, id: NodeId) {
        if id != Layout::ROOT {
            self.begin_child(id, Weight::Full);
        }
        let (record, start) = (self.form.layout.record(id), self.base + self.text.len());
        if !record.positional {
            self.text.push_str(&record.tag);
        }
        let mark = Mark {
            end: self.base + self.text.len(),
            begun: false,
        };
        self.frames.push(Frame {
            record: id,
            start,
            latest: None,
            held: Vec::new(),
            begun: false,
            full: mark,
            firm: mark,
        });
    }

    fn put_field(&mut self, id: NodeId, value: &str) -> Result<(), Error> {
        let weight = if value.is_empty() && self.counts[id] < 2 {
            Weight::Empty
        } else {
            Weight::Full
        };
        self.begin_child(id, weight);
        self.form.write(id, value, &mut self.text)?;
        self.end_child(weight)
    }

    fn begin_child(&mut self, id: NodeId, weight: Weight) {
        let record = self.record();
        let Frame { full, firm, .. } = *self.frame();
        let delimiter = record
            .delimiter
            .as_ref()
            .filter(|_| !record.positional)
            .map_or("", |delimiter| &delimiter.text);
        if let Some(repeating) = record.repeating.as_ref().filter(|_| self.counts[id] > 1) {
            if record.order == Order::Postfix {
                self.text.truncate(self.text.len() - delimiter.len());
            }
            return self.text.push_str(&repeating.text);
        }
        if weight == Weight::Full && record.drops_inner {
            self.cut_back(full);
        } else if self.form.layout[id].is_tagged() && !record.positional {
            // A tag says what it is, in whatever column.
            self.cut_back(firm);
        }
        if record.order == Order::Prefix || (record.order == Order::Infix && self.frame().begun) {
            self.text.push_str(delimiter);
        }
    }

    fn end_child(&mut self, weight: Weight) -> Result<(), Error> {
        let record = self.record();
        let end = self.text.len();
        if let Some(delimiter) = record
            .delimiter
            .as_ref()
            .filter(|_| record.order == Order::Postfix)
        {
            self.text.push_str(&delimiter.text);
        }
        let mark = Mark {
            end: self.base + self.text.len(),
            begun: true,
        };
        let frame = self.frame();
        frame.begun = true;
        if weight != Weight::Absent {
            frame.firm = mark;
        }
        if weight == Weight::Full {
            frame.full = mark;
            if end > PIECE && !record.positional {
                self.pass_on(end)?;
            }
        }
        Ok(())
    }

    fn cut_back(&mut self, mark: Mark) {
        self.text.truncate(mark.end - self.base);
        self.frame().begun = mark.begun;
    }

    fn pass_on(&mut self, end: usize) -> io::Result<()> {
        write_encoded(&self.text[..end], self.form.charset, self.out)?;
        self.text.drain(..end);
        self.base += end;
        Ok(())
    }

    /// A positional tag takes no room of its own: it lies in a gap, or is the value of a field.
    fn lay_tag(&mut self, record: &Record) -> Result<(), Error> {
        let (form, id, start) = (
            self.form,
            self.frame().record,
            self.frame().start - self.base,
        );
        let old = self.text.split_off(start);
        let (mut old, mut position) = (old.chars(), 0);
        while position < record.tag_offset {
            let c = old.next().unwrap_or(' ');
            position += form.positions(c);
            self.text.push(c);
        }
        let fits = |wanted: char| {
            old.next().is_none_or(|c| {
                c == wanted
                    || form.sample
                    || (c == ' ' && form.positions(wanted) == form.positions(c))
            })
        };
        if position > record.tag_offset || !record.tag.chars().all(fits) {
            let (name, tag) = (report::name(form.layout, id), report::quote(&record.tag));
            return Err(Error::new(
                ErrorKind::BadValue,
                format!(
                    "in {name}, a field lies where the tag {tag} must stand, and has another value"
                ),
            ));
        }
        self.text.push_str(&record.tag);
        self.text.extend(old);
        Ok(())
    }

    /// Moves on to the member `to` of the open record, or with none to its end, writing all between.
    fn travel(&mut self, to: Option<NodeId>) -> Result<(), Error> {
        let layout = self.form.layout;
        let (record, from) = (
            self.frame().record,
            std::mem::replace(&mut self.frame().latest, to),
        );
        // The nearest group that holds both, and the children of it that lead to each.
        let inside = |id: NodeId, outer: NodeId| {
            id == outer || layout.ancestors(id).any(|above| above == outer)
        };
        let shared = from.zip(to).and_then(|(from, to)| {
            std::iter::once(from)
                .chain(layout.ancestors(from))
                .find(|&id| inside(to, id))
        });
        let mut pivot = shared.unwrap_or(record);
        let forward =
            shared.is_none() || (from < to && !matches!(layout[pivot].kind, Kind::Choice));
        if let Some(to) = to.filter(|_| !forward) {
            let mut outward = std::iter::once(pivot)
                .chain(layout.ancestors(pivot))
                .take_while(|&id| id != record);
            pivot = outward
                .find(|&id| self.counts[id] < layout[id].occurs.max)
                .ok_or_else(|| self.misplaced(to))?;
        }
        let left = self.leave(from, pivot)?;
        let next = to.and_then(|to| {
            std::iter::once(to)
                .chain(layout.ancestors(to))
                .find(|&id| layout[id].parent == Some(pivot))
        });
        if forward {
            self.skip_children(pivot, left, next)?;
        } else {
            if layout[pivot].is_group() {
                self.skip_children(pivot, left, None)?;
                self.skip_children(pivot, None, next)?;
            }
            self.counts[pivot] += 1;
        }
        to.map_or(Ok(()), |to| self.enter(to, pivot))
    }

    /// Completes everything from `from` up to a child of `pivot`, and gives that child.
    fn leave(&mut self, from: Option<NodeId>, pivot: NodeId) -> Result<Option<NodeId>, Error> {
        let Some(mut id) = from.filter(|&from| from != pivot) else {
            return Ok(None);
        };
        loop {
            self.complete(id)?;
            match self.form.layout[id].parent {
                Some(parent) if parent != pivot => {
                    self.skip_children(parent, Some(id), None)?;
                    id = parent;
                }
                _ => return Ok(Some(id)),
            }
        }
    }

    /// Begins everything from a child of `pivot` down to `id`.
    fn enter(&mut self, id: NodeId, pivot: NodeId) -> Result<(), Error> {
        if id == pivot {
            return Ok(());
        }
        if let Some(parent) = self.form.layout[id]
            .parent
            .filter(|&parent| parent != pivot)
        {
            self.enter(parent, pivot)?;
            self.skip_children(parent, None, Some(id))?;
        }
        self.counts[id] = 1;
        Ok(())
    }

    /// Writes the children of `parent` between these two, none of which the XML has in its place.
    fn skip_children(
        &mut self,
        parent: NodeId,
        after: Option<NodeId>,
        before: Option<NodeId>,
    ) -> Result<(), Error> {
        let node = &self.form.layout[parent];
        if matches!(node.kind, Kind::Choice) {
            return Ok(());
        }
        let later = &node.children[node.children.partition_point(|&id| Some(id) <= after)..];
        for &id in later
            .iter()
            .take_while(|&&id| before.is_none_or(|before| id < before))
        {
            self.counts[id] = 0;
            let held = &mut self.frame().held;
            if let Some(at) = held.iter().position(|(other, _)| *other == id) {
                let (_, value) = held.swap_remove(at);
                self.counts[id] = 1;
                self.put_field(id, &value)?;
            }
            self.complete(id)?;
        }
        Ok(())
    }

    /// Writes the occurrences of `id` that it must have, and keeps the places of those that it could.
    fn complete(&mut self, id: NodeId) -> Result<(), Error> {
        let (layout, record) = (self.form.layout, self.record());
        let node = &layout[id];
        let default = node.field().and_then(|field| field.default.as_deref());
        let has_column = record.positional
            && node.field().is_some()
            && !(layout.options.early_end && layout.options.early_end_optional);
        let implied =
            (has_column && !node.occurs.repeats()) || (node.is_attribute() && default.is_some());
        while self.counts[id] < node.occurs.min.max(implied.into()) {
            self.counts[id] += 1;
            match &node.kind {
                Kind::Field(_) => self.put_field(id, default.unwrap_or(""))?,
                Kind::Record(_) => {
                    self.begin_record(id);
                    self.close()?;
                }
                Kind::Sequence => self.skip_children(id, None, None)?,
                Kind::Choice
                    if node
                        .children
                        .iter()
                        .any(|&child| layout[child].occurs.min == 0) => {}
                Kind::Choice => {
                    let names: Vec<&str> = layout
                        .members(id)
                        .into_iter()
                        .map(|id| layout[id].name.as_str())
                        .collect();
                    let record = report::name(layout, layout.owner(id));
                    return Err(Error::new(
                        ErrorKind::BadValue,
                        format!("{record} must hold one of `{}`", names.join("`, `")),
                    ));
                }
            }
        }
        (self.counts[id]..layout.places(id)).try_for_each(|_| self.keep_place(id))
    }

    /// Writes what keeps later children in their columns, in place of an occurrence of `id`.
    fn keep_place(&mut self, id: NodeId) -> Result<(), Error> {
        let (layout, record) = (self.form.layout, self.record());
        let node = &layout[id];
        let each = |writer: &mut Self, children: &[NodeId]| {
            children
                .iter()
                .try_for_each(|&id| (0..layout.places(id)).try_for_each(|_| writer.keep_place(id)))
        };
        match &node.kind {
            _ if node.is_tagged() => Ok(()),
            Kind::Sequence => each(self, &node.children),
            Kind::Choice => each(self, &node.children[..1]),
            Kind::Record(_) if record.positional => each(self, &node.children),
            Kind::Field(_) if record.positional => self.form.write(id, "", &mut self.text),
            _ if record.delimiter.is_none()
                || (record.holds_lines() && !layout.keeps_its_place(id)) =>
            {
                Ok(())
            }
            _ => {
                self.counts[id] = 0;
                self.begin_child(id, Weight::Absent);
                self.end_child(Weight::Absent)
            }
        }
    }

    fn misplaced(&self, id: NodeId) -> Error {
        let name = report::name(self.form.layout, id);
        Error::new(
            ErrorKind::BadValue,
            format!("{name} is out of order, or occurs more often than its schema allows"),
        )
    }
}

pub(super) fn write_encoded(
    text: &str,
    charset: crate::xml::Charset,
    out: &mut dyn Write,
) -> io::Result<()> {
    if charset == crate::xml::Charset::UTF_8 {
        return out.write_all(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    match text.chars().find(|&c| !charset.encode(c, &mut bytes)) {
        Some(c) => Err(io::Error::other(format!(
            "the schema has {c:?} in a tag, a delimiter or padding, which {charset} lacks"
        ))),
        None => out.write_all(&bytes),
    }
}
