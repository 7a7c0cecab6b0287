//! Turns XML into flat text as it is scanned.

use std::io::{self, Write};

use super::markup::{Markup, Xml};
use super::report;
use super::value::Form;
use super::writer::{Writer, write_encoded};
use crate::catalog::layout::{Kind, Layout, NodeId};
use crate::pipeline::checked_str;
use crate::xml::{Charset, EndTag, Flow, Limits, Scanner, StartTag, Text, Visitor, Want};
use crate::{Error, ErrorKind};

const XSI: &[u8] = b"http://www.w3.org/2001/XMLSchema-instance";

/// One flat file on its way out: a header, a document and a trailer, or some of them.
pub(crate) struct FlatOutput<'a> {
    out: &'a mut dyn Write,
    charset: Charset,
    scanner: Scanner,
    /// What must come before the next part, if the last did not end in a delimiter.
    owed: String,
    sample: bool,
}

impl<'a> FlatOutput<'a> {
    pub fn new(out: &'a mut dyn Write, charset: Charset, bom: bool, limits: Limits) -> Self {
        let owed = if bom && charset.is_unicode() {
            "\u{feff}"
        } else {
            ""
        };
        FlatOutput {
            out,
            charset,
            scanner: Scanner::new(limits),
            owed: owed.into(),
            sample: false,
        }
    }

    /// Appends the text of the document that `xml` writes as UTF-8. With `defaults`, an empty field
    /// takes its schema's value.
    pub fn part(
        &mut self,
        layout: &Layout,
        defaults: bool,
        xml: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let separator = layout
            .separator
            .as_ref()
            .map_or(String::new(), |separator| separator.text.clone());
        write_encoded(
            &std::mem::replace(&mut self.owed, separator),
            self.charset,
            self.out,
        )?;
        let writer = Writer::new(
            Form {
                layout,
                charset: self.charset,
                sample: self.sample,
            },
            self.out,
        );
        let limit = self.scanner.limits().value;
        let assembler = Assembler {
            layout,
            writer,
            defaults,
            limit,
            field: None,
            value: String::new(),
            stray: false,
            error: None,
        };
        self.scanner.reset();
        let mut pipe = Pipe {
            scanner: &mut self.scanner,
            assembler,
        };
        let written = xml(&mut pipe);
        let finished = pipe.scanner.finish(&mut pipe.assembler);
        pipe.assembler
            .error
            .map_or(written.and(finished.map_err(Error::from)), Err)
    }
}

/// The text for a sample document, whose values are cut to fit their fields.
pub(crate) fn sample_text(layout: &Layout, xml: &str) -> Result<Vec<u8>, Error> {
    let (mut text, charset) = (Vec::new(), layout.options.charset.unwrap_or_default());
    let mut out = FlatOutput {
        sample: true,
        ..FlatOutput::new(&mut text, charset, false, Limits::default())
    };
    out.part(layout, true, |pipe| Ok(pipe.write_all(xml.as_bytes())?))?;
    Ok(text)
}

/// Scans what is written to it.
struct Pipe<'s, 'a> {
    scanner: &'s mut Scanner,
    assembler: Assembler<'a>,
}

impl Write for Pipe<'_, '_> {
    fn write(&mut self, xml: &[u8]) -> io::Result<usize> {
        match self.scanner.push(xml, &mut self.assembler) {
            Ok(Flow::Continue) => return Ok(xml.len()),
            Ok(Flow::Stop) => {}
            Err(error) => self.assembler.error = Some(error.into()),
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Assembler<'a> {
    layout: &'a Layout,
    writer: Writer<'a>,
    defaults: bool,
    limit: usize,
    /// The field whose element is open, and its text so far.
    field: Option<NodeId>,
    value: String,
    /// Whether there has been text outside a field.
    stray: bool,
    error: Option<Error>,
}

impl Assembler<'_> {
    fn open(&mut self, tag: &StartTag<'_>) -> Result<(), Error> {
        let layout = self.layout;
        let is = |id: NodeId, namespace: &[u8], local: &[u8]| {
            layout[id].name.as_bytes() == local && layout[id].namespace.as_bytes() == namespace
        };
        let is_element =
            |id: NodeId| is(id, tag.namespace(), tag.local()) && !layout[id].is_attribute();
        let id = match (self.field, self.writer.place()) {
            (Some(field), _) => {
                return Err(self.unknown(field, "element", tag.namespace(), tag.local()));
            }
            (_, None) if is_element(Layout::ROOT) => Layout::ROOT,
            (_, None) => {
                let (root, wanted) = (
                    expanded(tag.namespace(), tag.local()),
                    layout.message_type(),
                );
                return Err(Error::new(
                    ErrorKind::UnknownType,
                    format!(
                        "the message is of type {root}, but the flat-file schema is for {wanted}"
                    ),
                ));
            }
            (_, Some((record, latest))) => self
                .member(record, latest, is_element)
                .ok_or_else(|| self.unknown(record, "element", tag.namespace(), tag.local()))?,
        };
        match layout[id].kind {
            Kind::Field(_) => self.field = Some(id),
            _ => self.writer.open(id)?,
        }
        for attribute in tag
            .attributes()
            .filter(|attribute| attribute.namespace() != XSI)
        {
            let (namespace, local) = (attribute.namespace(), attribute.local());
            let field = layout[id]
                .children
                .iter()
                .find(|&&field| layout[field].is_attribute() && is(field, namespace, local));
            let &field = field.ok_or_else(|| self.unknown(id, "attribute", namespace, local))?;
            self.put(field, attribute.value(&mut String::new()).as_str())?;
        }
        Ok(())
    }

    /// The member of `record` that an element stands for. Of several with its name, it is the first
    /// that can follow the `latest`.
    fn member(
        &self,
        record: NodeId,
        latest: Option<NodeId>,
        is_element: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let layout = self.layout;
        let is_member =
            |id: &NodeId| is_element(*id) && layout.owner(*id) == record && !layout[*id].is_group();
        let mut onward = (latest.unwrap_or(record + 1)..layout.end_of(record)).filter(is_member);
        let follows = |&id: &NodeId| match latest {
            Some(latest) if latest == id => layout[id].occurs.repeats(),
            Some(latest) => !layout
                .ancestors(id)
                .take_while(|&group| group != record)
                .any(|group| {
                    matches!(layout[group].kind, Kind::Choice)
                        && layout[group]
                            .children
                            .iter()
                            .any(|&way| way > latest && way <= id)
                        && group < latest
                }),
            None => true,
        };
        onward
            .find(follows)
            .or_else(|| (record + 1..layout.end_of(record)).find(is_member))
    }

    fn put(&mut self, field: NodeId, value: &str) -> Result<(), Error> {
        let default = self
            .layout
            .field(field)
            .default
            .as_deref()
            .filter(|_| self.defaults && value.is_empty());
        self.writer.field(field, default.unwrap_or(value))
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(field) = self.field.take() else {
            return self.writer.close();
        };
        if self.value.len() > self.limit {
            let (name, limit) = (report::name(self.layout, field), self.limit);
            return Err(Error::new(
                ErrorKind::Limit,
                format!(
                    "{name} is over the limit of {limit} bytes; raise `limits.value` to allow it"
                ),
            ));
        }
        let mut value = std::mem::take(&mut self.value);
        self.put(field, &value)?;
        value.clear();
        self.value = value;
        Ok(())
    }

    fn check_stray(&self) -> Result<(), Error> {
        match self.writer.place().filter(|_| self.stray) {
            Some((record, _)) => {
                let name = report::name(self.layout, record);
                Err(Error::new(
                    ErrorKind::BadValue,
                    format!(
                        "{name} has text outside its fields, for which a flat file has no place"
                    ),
                ))
            }
            None => Ok(()),
        }
    }

    fn unknown(&self, id: NodeId, what: &str, namespace: &[u8], local: &[u8]) -> Error {
        let layout = self.layout;
        let alike = layout
            .members(id)
            .into_iter()
            .find(|&member| layout[member].name.as_bytes() == local);
        let hint = alike
            .filter(|&member| layout[member].namespace.as_bytes() != namespace)
            .map(|member| {
                format!(
                    "; it has `{}` in the namespace `{}`",
                    layout[member].name, layout[member].namespace
                )
            });
        let (name, found) = (report::name(layout, id), expanded(namespace, local));
        Error::new(
            ErrorKind::BadValue,
            format!(
                "{name} has no {what} `{found}` in its flat-file schema{}",
                hint.unwrap_or_default()
            ),
        )
    }
}

fn expanded(namespace: &[u8], local: &[u8]) -> String {
    let mut name = Vec::new();
    crate::catalog::type_name(namespace, local, &mut name);
    checked_str(&name).to_owned()
}

impl Visitor for Assembler<'_> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.error = self
            .check_stray()
            .and_then(|()| self.open(tag))
            .err()
            .map(|error| error.at(tag.position()));
        if self.error.is_some() {
            Want::STOP
        } else {
            Want::TEXT | Want::CHILDREN
        }
    }

    fn text(&mut self, text: Text<'_>) {
        match self.field {
            Some(_) if self.value.len() <= self.limit => self.value.push_str(text.as_str()),
            Some(_) => {}
            None => self.stray |= !text.bytes().trim_ascii().is_empty(),
        }
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        self.error = self
            .check_stray()
            .and_then(|()| self.close())
            .err()
            .map(|error| error.at(tag.position()));
        if self.error.is_some() {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }
}

/// The XML of a header or trailer, with nothing in its fields. An optional node is there if it has a
/// default or is `wanted`.
pub(crate) fn blank_document(layout: &Layout, wanted: &[NodeId]) -> Vec<u8> {
    fn add(layout: &Layout, id: NodeId, wanted: &[NodeId], markup: &Markup, xml: &mut Xml) {
        let has_value = |id: NodeId| {
            (id..layout.end_of(id)).any(|id| {
                wanted.contains(&id)
                    || layout[id]
                        .field()
                        .is_some_and(|field| field.default.is_some())
            })
        };
        let node = &layout[id];
        for _ in 0..node.occurs.min.max(has_value(id).into()) {
            match node.kind {
                Kind::Field(_) => xml.field(markup, id, b""),
                Kind::Choice => {
                    let chosen = node.children.iter().find(|&&child| has_value(child));
                    add(
                        layout,
                        *chosen.unwrap_or(&node.children[0]),
                        wanted,
                        markup,
                        xml,
                    );
                }
                Kind::Sequence => node
                    .children
                    .iter()
                    .for_each(|&child| add(layout, child, wanted, markup, xml)),
                Kind::Record(_) => {
                    xml.open(markup, id);
                    node.children
                        .iter()
                        .for_each(|&child| add(layout, child, wanted, markup, xml));
                    xml.close(markup, id);
                }
            }
        }
    }
    let (markup, mut xml) = (Markup::new(layout), Xml::default());
    add(layout, Layout::ROOT, wanted, &markup, &mut xml);
    xml.take(&markup).to_vec()
}
