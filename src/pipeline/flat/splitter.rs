//! Follows the parser through a flat file: collects the values of its header and documents, and
//! takes the same notes as for an envelope and its messages.

use std::ops::Range;
use std::sync::Arc;

use super::format::{FlatFormat, FlatFormats, Promotions};
use super::grammar::Part;
use super::markup::Xml;
use super::parser::{Feed, Parser, Sink};
use super::render::Renderer;
use crate::catalog::layout::NodeId;
use crate::catalog::{Catalog, MessageType, TypeId};
use crate::context::{Render, Role, Schema, Slot, Stored, system};
use crate::pipeline::collector::{Collected, Collector};
use crate::pipeline::notes::{Notes, Place, Typing};
use crate::xml::{
    self, Charset, EndTag, Flow, Found, Level, Limits, Scanner, StartTag, Text, Visitor, Walk, Want,
};
use crate::{Error, ErrorKind};

/// What is kept between chunks, and reused between inputs.
pub(crate) struct FlatSplitter {
    parser: Parser,
    feed: Feed,
    findings: Findings,
    /// Which of the pipeline's formats the input has.
    format: usize,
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
        self.format = index;
        self.parser.reset(charset, recoverable);
        self.feed.reset();
        Ok(Some((format.document.id, charset)))
    }

    /// What makes the XML of the input's documents.
    #[inline]
    pub fn renderer(&self) -> Option<&Arc<dyn Render>> {
        self.renderer.as_ref().map(|(_, renderer)| renderer)
    }

    /// Reads an input that stays in memory, as UTF-8.
    pub fn whole(
        &mut self,
        pipeline: (&Catalog, &FlatFormats),
        notes: &mut Notes,
        text: &[u8],
        last: bool,
    ) -> Result<(), Error> {
        let format = &pipeline.1.formats[self.format];
        let mut sink = Noting::new(pipeline.0, format, &mut self.findings, notes, true);
        self.parser.read(&format.grammar, text, last, &mut sink)
    }

    /// Reads the next chunk of UTF-8.
    pub fn push(
        &mut self,
        pipeline: (&Catalog, &FlatFormats),
        notes: &mut Notes,
        chunk: &[u8],
        last: bool,
    ) -> Result<(), Error> {
        let format = &pipeline.1.formats[self.format];
        let mut sink = Noting::new(pipeline.0, format, &mut self.findings, notes, false);
        self.feed
            .push(&mut self.parser, chunk, last, |parser, text| {
                parser.read(&format.grammar, text, last, &mut sink)
            })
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
}

/// The splitter at work on one chunk.
struct Noting<'a> {
    catalog: &'a Catalog,
    format: &'a FlatFormat,
    findings: &'a mut Findings,
    notes: &'a mut Notes,
    /// Whether the input stays in memory, so that values can point into it.
    borrow: bool,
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
        borrow: bool,
    ) -> Self {
        let (promotions, kind) = (&format.document, &catalog[format.document.id]);
        let mut noting = Noting {
            catalog,
            format,
            findings,
            notes,
            borrow,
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
    fn begin(&mut self, part: Part) {
        if part != self.findings.part {
            self.turn_to(part);
        }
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
        let offset = offset.filter(|_| self.borrow).map(|offset| offset as usize);
        for &binding in &self.promotions.by_field[field] {
            self.findings.collector.add(
                &self.catalog.schema,
                self.kind,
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
            Part::Document => self.notes.message(
                Place::new(Typing::Flat(self.promotions.id), range),
                collector,
            ),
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
