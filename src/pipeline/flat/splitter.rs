//! Follows the parser through a flat file: collects the values of its header and documents, and
//! takes the same notes as for an envelope and its messages.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::format::{FlatFormat, FlatFormats, Promotions};
use super::grammar::Part;
use super::markup::Xml;
use super::parser::{Feed, Parser, Sink};
use super::render::Renderer;
use crate::catalog::layout::NodeId;
use crate::catalog::{Catalog, MessageType, TypeId};
use crate::context::{Body, Render, Role, Schema, Slot, Source, Stored, system};
use crate::pipeline::collector::{Collected, Collector};
use crate::pipeline::notes::{Notes, Place, Typing};
use crate::xml::{
    self, Charset, EndTag, Flow, Found, Level, Limits, Scanner, StartTag, Text, Visitor, Walk, Want,
};
use crate::{Error, ErrorKind};

/// So much text is read at a time, that its notes stay in the processor's cache.
const PIECE: usize = 32 << 10;

/// What is kept between chunks, and reused between inputs.
pub(crate) struct FlatSplitter {
    parser: Parser,
    feed: Feed,
    findings: Findings,
    /// Which of the pipeline's formats the input has.
    format: usize,
    recoverable: bool,
    in_memory: bool,
    pass: Pass,
    /// How much of an input in memory the parser has been shown.
    shown: usize,
    piece: Vec<u8>,
    /// Renders its documents, and is the same for the next input of its kind.
    renderer: Option<(Arc<Renderer>, Arc<dyn Render>)>,
}

struct Findings {
    collector: Collector,
    part: Part,
    /// For paths that only XML can answer, and for a preserved header.
    xml: Xml,
    scanner: Scanner,
    walk: Walk,
    preserved: String,
}

impl FlatSplitter {
    pub fn new(limits: Limits, level: Level) -> FlatSplitter {
        let findings = Findings {
            collector: Collector::default(),
            part: Part::Document,
            xml: Xml::default(),
            scanner: Scanner::with_level(limits, level),
            walk: Walk::new(limits.value),
            preserved: String::new(),
        };
        FlatSplitter {
            parser: Parser::new(limits.value, level),
            feed: Feed::default(),
            findings,
            format: 0,
            recoverable: false,
            in_memory: false,
            pass: Pass::Only,
            shown: 0,
            piece: Vec::new(),
            renderer: None,
        }
    }

    /// Starts on an input that begins with `head`, and gives its type and character set unless it is XML.
    pub fn begin(
        &mut self,
        formats: &FlatFormats,
        head: &[u8],
        recoverable: bool,
    ) -> Result<Option<(TypeId, Charset)>, Error> {
        let Some(index) = formats.choose(&mut self.parser, head, recoverable)? else {
            return Ok(None);
        };
        let format = &formats.formats[index];
        let charset = format.charset(head);
        let fits = |renderer: &Renderer| {
            renderer.charset == charset && renderer.is_for(&format.grammar.document)
        };
        if !self
            .renderer
            .as_ref()
            .is_some_and(|(renderer, _)| fits(renderer))
        {
            let own = fits(&format.renderer).then(|| Arc::clone(&format.renderer));
            let renderer =
                own.unwrap_or_else(|| Arc::new(Renderer::new(&format.grammar.document, charset)));
            self.renderer = Some((Arc::clone(&renderer), renderer));
        }
        (self.format, self.recoverable, self.in_memory) = (index, recoverable, false);
        (self.pass, self.shown) = (Pass::Only, 0);
        self.parser.reset(charset, recoverable);
        self.feed.reset();
        Ok(Some((format.document.id, charset)))
    }

    /// What makes the XML of the input's documents.
    #[inline]
    pub fn renderer(&self) -> Option<&Arc<dyn Render>> {
        self.renderer.as_ref().map(|(_, renderer)| renderer)
    }

    /// The text that the strings and bodies of the notes on the page may point into, and its offset in
    /// the input, unless the whole input is in memory.
    #[inline]
    pub fn held(&self) -> Option<(&[u8], u64)> {
        (!self.in_memory).then(|| self.feed.held())
    }

    /// Reads an input that stays in memory, as UTF-8. Unless it is `whole`, more was meant to follow.
    pub fn whole(
        &mut self,
        pipeline: (&Catalog, &FlatFormats),
        notes: &mut Notes,
        text: &[u8],
        whole: bool,
    ) -> Result<(), Error> {
        self.in_memory = true;
        if self.recoverable && whole {
            self.pass = Pass::Last;
            return Ok(());
        }
        while self.read_piece(pipeline, notes, (text, whole))? {
            self.stop_noting_if_full(notes);
        }
        Ok(())
    }

    fn read_piece(
        &mut self,
        (catalog, formats): (&Catalog, &FlatFormats),
        notes: &mut Notes,
        text: (&[u8], bool),
    ) -> Result<bool, Error> {
        let format = &formats.formats[self.format];
        let mut sink = Noting::new(
            catalog,
            format,
            &mut self.findings,
            notes,
            self.pass,
            Lend::Everything,
        );
        self.parser
            .read_piece(&format.grammar, text, &mut self.shown, PIECE, &mut sink)
    }

    /// Reads the next chunk of UTF-8.
    pub fn push(
        &mut self,
        (catalog, formats): (&Catalog, &FlatFormats),
        notes: &mut Notes,
        chunk: &[u8],
        last: bool,
    ) -> Result<(), Error> {
        // Notes that are handed out at once can point into the text, which then stays as long as they do.
        let lends = self.recoverable || self.pass == Pass::Last;
        if !lends || notes.page.notes.is_empty() {
            self.feed.drop_spent(&mut self.parser);
        }
        let format = &formats.formats[self.format];
        let lend = if lends {
            Lend::Rows(self.feed.held().1)
        } else {
            Lend::Nothing
        };
        let mut sink = Noting::new(catalog, format, &mut self.findings, notes, self.pass, lend);
        self.feed
            .push(&mut self.parser, &format.grammar, chunk, last, &mut sink)
    }

    /// Reads all that has been pushed, although no more will come.
    pub fn cut_off(
        &mut self,
        pipeline: (&Catalog, &FlatFormats),
        notes: &mut Notes,
    ) -> Result<(), Error> {
        self.feed.stop_waiting();
        self.push(pipeline, notes, &[], false)
    }

    /// For an input that can be read again. Its notes would be larger than its text and slower to keep,
    /// so past a budget the rest is only checked.
    pub fn stop_noting_if_full(&mut self, notes: &mut Notes) {
        if !self.recoverable && notes.is_full() {
            notes.reset();
            self.pass = Pass::Check;
        }
    }

    /// Once an input has been checked and its notes have been handed out, takes those of its next
    /// piece. Says whether there was one.
    pub fn read_again(
        &mut self,
        pipeline: (&Catalog, &FlatFormats),
        notes: &mut Notes,
        source: Source<'_>,
        length: u64,
    ) -> Result<bool, Error> {
        match (self.pass, &self.renderer) {
            (Pass::Check, Some((renderer, _))) => {
                self.parser.reset(renderer.charset, false);
                self.feed.reset();
                (self.pass, self.shown) = (Pass::Last, 0);
            }
            (Pass::Last, _) => {}
            _ => return Ok(false),
        }
        notes.drop_read();
        let more = match source.as_slice().filter(|_| self.in_memory) {
            Some(text) => self.read_piece(pipeline, notes, (&text[..length as usize], true))?,
            None => {
                let (held, base) = self.feed.held();
                let start = base + held.len() as u64;
                let end = length.min(start + PIECE as u64);
                let mut piece = std::mem::take(&mut self.piece);
                piece.resize((end - start) as usize, 0);
                Body::new(source, start..end)
                    .reader()
                    .read_exact(&mut piece)?;
                self.push(pipeline, notes, &piece, end == length)?;
                self.piece = piece;
                end < length
            }
        };
        if !more {
            self.pass = Pass::Only;
        }
        Ok(true)
    }
}

/// Which reading of the input this is.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// No other follows it.
    Only,
    /// It takes no notes.
    Check,
    /// It goes on a piece at a time, as messages are asked for.
    Last,
}

/// Which strings can point into the text instead of being copied.
#[derive(Clone, Copy, PartialEq)]
enum Lend {
    Nothing,
    /// Those of a document that is read at once, in text that has this offset in the input.
    Rows(u64),
    Everything,
}

/// The splitter at work on one chunk.
struct Noting<'a> {
    catalog: &'a Catalog,
    format: &'a FlatFormat,
    findings: &'a mut Findings,
    notes: &'a mut Notes,
    pass: Pass,
    lend: Lend,
    /// If the current part's strings point into the text, the text's offset in the input.
    base: Option<u64>,
    /// Where the current document's values begin on the page, if they go straight there.
    in_place: Option<usize>,
    promotions: &'a Promotions,
    kind: &'a MessageType,
    /// Whether the current part's XML is made.
    renders: bool,
}

impl<'a> Noting<'a> {
    fn new(
        catalog: &'a Catalog,
        format: &'a FlatFormat,
        findings: &'a mut Findings,
        notes: &'a mut Notes,
        pass: Pass,
        lend: Lend,
    ) -> Self {
        let (promotions, kind) = (&format.document, &catalog[format.document.id]);
        let mut noting = Noting {
            catalog,
            format,
            findings,
            notes,
            pass,
            lend,
            base: (lend == Lend::Everything).then_some(0),
            in_place: None,
            promotions,
            kind,
            renders: false,
        };
        noting.turn_to(noting.findings.part);
        noting
    }

    fn turn_to(&mut self, part: Part) {
        self.findings.part = part;
        self.promotions = self
            .format
            .header
            .as_ref()
            .filter(|_| part == Part::Header)
            .unwrap_or(&self.format.document);
        self.kind = &self.catalog[self.promotions.id];
        self.renders = part != Part::Trailer && self.promotions.by_xml || self.preserves();
    }

    fn preserves(&self) -> bool {
        self.findings.part == Part::Header && self.format.preserve_header
    }

    /// Passes on the XML so far.
    #[cold]
    fn pass_xml(&mut self, last: bool) -> Result<(), Error> {
        let preserves = self.preserves();
        let Findings {
            collector,
            xml,
            scanner,
            walk,
            preserved,
            ..
        } = &mut *self.findings;
        let xml = xml.take(&self.promotions.markup);
        if preserves {
            preserved.push_str(crate::pipeline::checked_str(xml));
            if preserved.len() > scanner.limits().value {
                let message = format!(
                    "the preserved header is over the limit of {} bytes; raise `limits.value` to allow it",
                    scanner.limits().value
                );
                return Err(Error::new(ErrorKind::Limit, message));
            }
        }
        if !self.promotions.by_xml {
            return Ok(());
        }
        let mut visitor = Walking {
            walk,
            values: Values {
                schema: &self.catalog.schema,
                kind: self.kind,
                collector,
                error: None,
            },
        };
        let pushed = scanner.push(xml, &mut visitor).map(drop);
        let scanned = if last {
            pushed.and_then(|()| scanner.finish(&mut visitor))
        } else {
            pushed
        };
        visitor
            .values
            .error
            .map_or(scanned.map_err(Error::from), Err)
    }
}

impl Sink for Noting<'_> {
    #[inline(always)]
    fn checks_only(&self, length: usize) -> bool {
        self.pass == Pass::Check && length <= self.catalog.schema.max_promoted()
    }

    #[inline(always)]
    fn begin(&mut self, part: Part, at_once: bool) {
        if let Lend::Rows(base) = self.lend {
            self.base = at_once.then_some(base);
        }
        if part != self.findings.part {
            self.turn_to(part);
        }
        self.in_place = (at_once && self.pass != Pass::Check && !self.renders)
            .then_some(self.notes.page.values.len());
        let findings = &mut *self.findings;
        findings.collector.begin(self.kind.read);
        if self.renders {
            findings.xml.clear();
            findings.scanner.reset();
            findings.walk.reset();
            findings.preserved.clear();
        }
    }

    #[inline(always)]
    fn open(&mut self, record: NodeId) {
        if self.renders {
            self.findings.xml.open(&self.promotions.markup, record);
        }
    }

    #[inline(always)]
    fn close(&mut self, record: NodeId) {
        if self.renders {
            self.findings.xml.close(&self.promotions.markup, record);
        }
    }

    #[inline(always)]
    fn field(&mut self, field: NodeId, value: &[u8], offset: Option<u64>) -> Result<(), Error> {
        if self.findings.part == Part::Trailer {
            return Ok(());
        }
        if self.renders {
            self.findings
                .xml
                .field(&self.promotions.markup, field, value);
            if self.findings.xml.len() > 8 << 10 {
                self.pass_xml(false)?;
            }
        }
        let offset = offset
            .zip(self.base)
            .map(|(offset, base)| (offset - base) as usize);
        for &binding in &self.promotions.by_field[field] {
            self.findings.collector.add_to(
                self.in_place.map(|_| &mut self.notes.page.values),
                (&self.catalog.schema, self.kind),
                binding,
                Some(value),
                offset,
            )?;
        }
        Ok(())
    }

    #[inline(always)]
    fn end(&mut self, range: Range<u64>) -> Result<(), Error> {
        if self.renders {
            self.pass_xml(true)?;
        }
        let preserves = self.preserves();
        let Findings {
            collector,
            part,
            preserved,
            ..
        } = &mut *self.findings;
        match part {
            _ if self.pass == Pass::Check => {}
            Part::Document => {
                let place = Place::new(Typing::Flat(self.promotions.id), range);
                match self.in_place {
                    Some(start) => self.notes.message_in_place(place, start, collector),
                    None => self.notes.message(place, collector),
                }
            }
            Part::Header => {
                if preserves {
                    let value = Stored::new(preserved.as_str().into(), &mut collector.text);
                    let slot = Slot {
                        id: system::FLAT_FILE_HEADER_DOCUMENT.0,
                        role: Role::Written,
                        value,
                    };
                    collector.values.push(Collected {
                        slot,
                        fallback: false,
                    });
                }
                self.notes.open(collector);
            }
            Part::Trailer => {}
        }
        Ok(())
    }

    fn failed(&mut self, range: Range<u64>, error: Error) {
        self.notes.failed(
            Place::new(Typing::Known(self.format.document.id), range),
            error,
        );
    }
}

/// Takes rendered XML through its type's paths.
struct Walking<'a> {
    walk: &'a mut Walk,
    values: Values<'a>,
}

struct Values<'a> {
    schema: &'a Schema,
    kind: &'a MessageType,
    collector: &'a mut Collector,
    error: Option<Error>,
}

impl Visitor for Walking<'_> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.walk
            .start(&self.values.kind.trie, tag, &mut self.values)
    }

    fn text(&mut self, text: Text<'_>) {
        self.walk.text(text);
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        self.walk.end(&self.values.kind.trie, tag, &mut self.values)
    }
}

impl xml::Sink for Values<'_> {
    fn value(&mut self, path: usize, found: &Found<'_>) -> Flow {
        self.error = self
            .collector
            .add(self.schema, self.kind, path, Some(found.bytes()), None)
            .err();
        if self.error.is_some() {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }

    fn fail(&mut self, _: usize, error: xml::Error) {
        self.error = Some(error.into());
    }
}
