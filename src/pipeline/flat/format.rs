//! A compiled flat-file disassembler, and the choice between several.

use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::grammar::{Grammar, Need, Part};
use super::markup::Markup;
use super::parser::{Parser, Sink};
use super::render::Renderer;
use super::text::LOOK_AHEAD;
use crate::catalog::layout::{Layout, NodeId};
use crate::catalog::{Catalog, TypeId};
use crate::context::Type;
use crate::xml::{BOM, Charset, Decoder};
use crate::{Error, ErrorKind};

/// A message type that has a flat form.
#[derive(Clone, Debug)]
pub(crate) struct FlatType {
    pub id: TypeId,
    pub layout: Arc<Layout>,
}

/// How one kind of flat file is read.
#[derive(Debug)]
pub(crate) struct FlatFormat {
    pub(super) grammar: Grammar,
    pub(super) header: Option<Promotions>,
    pub(super) document: Promotions,
    pub(super) preserve_header: bool,
    /// For files with no byte order mark.
    pub(super) renderer: Arc<Renderer>,
}

/// How one part of a file gives its message type's bindings their values.
#[derive(Debug)]
pub(super) struct Promotions {
    pub id: TypeId,
    /// For each field, the bindings that select it.
    pub by_field: Vec<Vec<usize>>,
    /// Whether some path has a predicate or selects a record. All values are then taken from the XML.
    pub by_xml: bool,
    /// Whether no binding selects two fields.
    distinct: bool,
    pub markup: Markup,
}

impl Promotions {
    fn need(&self, catalog: &Catalog, field: NodeId) -> Need {
        let need = |&binding: &usize| match catalog[self.id].bindings[binding].kind {
            Type::String if self.distinct => Need::Text,
            _ => Need::Typed,
        };
        self.by_field[field]
            .iter()
            .map(need)
            .max()
            .unwrap_or(if self.by_xml {
                Need::Typed
            } else {
                Need::Nothing
            })
    }

    fn new(catalog: &Catalog, FlatType { id, layout }: &FlatType) -> Promotions {
        let kind = &catalog[*id];
        let selected: Option<Vec<_>> = kind.bindings[..kind.read]
            .iter()
            .map(|binding| layout.select(&binding.path))
            .collect();
        let mut by_field = vec![Vec::new(); layout.nodes.len()];
        for (binding, fields) in selected.iter().flatten().enumerate() {
            fields
                .iter()
                .for_each(|&field| by_field[field].push(binding));
        }
        Promotions {
            id: *id,
            by_field,
            by_xml: selected.is_none(),
            distinct: selected.iter().flatten().all(|fields| fields.len() < 2),
            markup: Markup::new(layout),
        }
    }
}

impl FlatFormat {
    /// `charset` takes the place of the document schema's code page.
    pub fn new(
        catalog: &Catalog,
        (header, document, trailer): (Option<FlatType>, FlatType, Option<FlatType>),
        preserve_header: bool,
        charset: Option<Charset>,
    ) -> FlatFormat {
        let promotions = Promotions::new(catalog, &document);
        let charset = charset.or(document.layout.options.charset).or(header
            .as_ref()
            .and_then(|header| header.layout.options.charset));
        FlatFormat {
            renderer: Arc::new(Renderer::new(&document.layout, charset.unwrap_or_default())),
            header: header
                .as_ref()
                .map(|header| Promotions::new(catalog, header)),
            grammar: Grammar::new(
                header.map(|header| header.layout),
                document.layout,
                trailer.map(|trailer| trailer.layout),
                |field| promotions.need(catalog, field),
            ),
            document: promotions,
            preserve_header,
        }
    }

    /// The character set of a file that begins with `head`: that of its byte order mark, else the format's.
    pub(super) fn charset(&self, head: &[u8]) -> Charset {
        Encoding::for_bom(head)
            .and_then(|(encoding, _)| Charset::of(encoding))
            .unwrap_or(self.renderer.charset)
    }

    /// Reads the header and the first document, as far as `head` has them.
    fn recognise(&self, parser: &mut Parser, head: &[u8], last: bool) -> Result<(), Error> {
        let (charset, mut decoder, mut sink) =
            (self.charset(head), Decoder::new(), FirstDocument::default());
        decoder.reset_to(charset.encoding());
        parser.reset(charset, false);
        let read = parser.read(&self.grammar, decoder.push(head)?, last, &mut sink);
        if sink.ended { Ok(()) } else { read }
    }
}

/// The disassemblers of a pipeline that takes flat files, in the order that they are tried.
#[derive(Debug, Default)]
pub(crate) struct FlatFormats {
    pub formats: Vec<FlatFormat>,
    /// Where an XML disassembler stands among them, if one does.
    pub xml: Option<usize>,
}

impl FlatFormats {
    pub fn documents(&self) -> impl Iterator<Item = TypeId> {
        self.formats.iter().map(|format| format.document.id)
    }

    pub fn headers(&self) -> impl Iterator<Item = TypeId> {
        self.formats
            .iter()
            .filter_map(|format| Some(format.header.as_ref()?.id))
    }

    /// How many bytes of an input it takes to choose.
    pub fn head_length(&self) -> usize {
        if self.formats.len() > 1 || self.xml.is_some() {
            LOOK_AHEAD
        } else {
            BOM.len()
        }
    }

    /// The first format that recognises an input which begins with `head`; `None` is XML.
    pub(super) fn choose(
        &self,
        parser: &mut Parser,
        head: &[u8],
        recoverable: bool,
    ) -> Result<Option<usize>, Error> {
        if self.head_length() < LOOK_AHEAD {
            return Ok(Some(0));
        }
        let (head, last) = (&head[..head.len().min(LOOK_AHEAD)], head.len() < LOOK_AHEAD);
        let mut errors = Vec::new();
        for index in 0..=self.formats.len() {
            if self.xml == Some(index)
                && encoding_rs::UTF_8
                    .decode(head)
                    .0
                    .trim_start()
                    .starts_with('<')
            {
                return Ok(None);
            }
            match self
                .formats
                .get(index)
                .map(|format| format.recognise(parser, head, last))
            {
                Some(Ok(())) => return Ok(Some(index)),
                Some(Err(error)) => errors.push(error),
                None => {}
            }
        }
        let reach = |index: &usize| errors[*index].position().map(|position| position.offset);
        let nearest = (0..errors.len()).rev().max_by_key(reach).unwrap_or(0);
        if recoverable {
            // Only its first record may be at fault.
            return Ok(Some(nearest));
        }
        let reasons = self.formats.iter().zip(&errors).map(|(format, error)| {
            format!("as {}, {error}", format.grammar.document.message_type())
        });
        let message = format!(
            "no disassembler of this port recognises the input: {}",
            reasons.collect::<Vec<_>>().join("; ")
        );
        let position = errors
            .get(nearest)
            .and_then(Error::position)
            .unwrap_or_default();
        Err(Error::new(ErrorKind::UnknownType, message).at(position))
    }
}

#[derive(Default)]
struct FirstDocument {
    part: Part,
    ended: bool,
}

impl Sink for FirstDocument {
    fn begin(&mut self, part: Part, _: bool) {
        self.part = part;
    }

    fn open(&mut self, _: NodeId) {}

    fn close(&mut self, _: NodeId) {}

    fn field(&mut self, _: NodeId, _: &[u8], _: Option<u64>) -> Result<(), Error> {
        Ok(())
    }

    fn end(&mut self, _: Range<u64>) -> Result<(), Error> {
        self.ended |= self.part == Part::Document;
        Ok(())
    }
}
