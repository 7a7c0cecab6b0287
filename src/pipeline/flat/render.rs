//! Makes a flat-file message's XML when its body is read, by reading its text again.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::grammar::{Grammar, Part};
use super::markup::{Markup, Xml};
use super::parser::{Feed, Parser, Sink};
use crate::Error;
use crate::catalog::layout::{Layout, NodeId};
use crate::context::Render;
use crate::xml::{Charset, Level};

/// How much text is read at a time.
const PIECE: usize = 16 << 10;

/// Renders the documents of one layout that came in one encoding.
#[derive(Debug)]
pub(super) struct Renderer {
    grammar: Grammar,
    pub markup: Markup,
    pub charset: Charset,
}

/// The text has passed the limits once already.
struct Scratch {
    parser: Parser,
    xml: Xml,
}

thread_local! {
    /// A body is read through a shared reference, on any thread, and still allocates nothing.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

impl Renderer {
    pub fn new(layout: &Arc<Layout>, charset: Charset) -> Renderer {
        Renderer {
            grammar: Grammar::alone(Arc::clone(layout)),
            markup: Markup::new(layout),
            charset,
        }
    }

    pub fn is_for(&self, layout: &Arc<Layout>) -> bool {
        Arc::ptr_eq(&self.grammar.document, layout)
    }

    #[inline]
    fn start(&self) -> Box<Scratch> {
        let new = || {
            Box::new(Scratch {
                parser: Parser::new(usize::MAX, Level::best()),
                xml: Xml::default(),
            })
        };
        let mut scratch = SCRATCH
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_else(new);
        scratch.parser.reset(self.charset, false);
        scratch.xml.clear();
        scratch
    }
}

fn changed(error: Error) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("the text of the message no longer reads as it did: {error}"),
    )
}

impl Render for Renderer {
    fn write(&self, text: &[u8], out: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut scratch = self.start();
        let Scratch { parser, xml } = &mut *scratch;
        let mut shown = 0;
        loop {
            // One long field is not read anew for each piece.
            shown = text.len().min(shown + PIECE.max(shown - parser.spent()));
            let mut sink = Writing {
                markup: &self.markup,
                xml,
            };
            parser
                .read(
                    &self.grammar,
                    &text[..shown],
                    shown == text.len(),
                    &mut sink,
                )
                .map_err(changed)?;
            out(xml.take(&self.markup))?;
            if shown == text.len() {
                // While a thread ends, there is nowhere to keep it.
                let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
                return Ok(());
            }
        }
    }

    fn reader<'a>(&'a self, text: Box<dyn Read + 'a>) -> Box<dyn Read + 'a> {
        Box::new(Reader {
            renderer: self,
            text: Some(text),
            scratch: Some(self.start()),
            feed: Feed::default(),
            ready: io::Cursor::default(),
        })
    }
}

struct Reader<'a> {
    renderer: &'a Renderer,
    /// `None` once it has ended.
    text: Option<Box<dyn Read + 'a>>,
    scratch: Option<Box<Scratch>>,
    feed: Feed,
    ready: io::Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Renderer {
            grammar, markup, ..
        } = self.renderer;
        loop {
            let count = self.ready.read(buffer)?;
            let (0, [_, ..], Some(text), Some(scratch)) =
                (count, &*buffer, &mut self.text, &mut self.scratch)
            else {
                return Ok(count);
            };
            let (Scratch { parser, xml }, mut piece) =
                (&mut **scratch, std::mem::take(&mut self.ready).into_inner());
            piece.clear();
            let last = text.take(PIECE as u64).read_to_end(&mut piece)? < PIECE;
            let read = |parser: &mut Parser, text: &[u8]| {
                parser.read(grammar, text, last, &mut Writing { markup, xml })
            };
            self.feed
                .push(parser, &piece, last, read)
                .map_err(changed)?;
            piece.clear();
            piece.extend_from_slice(xml.take(markup));
            self.ready = io::Cursor::new(piece);
            if last {
                self.text = None;
            }
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let _ = SCRATCH.try_with(|kept| kept.set(self.scratch.take()));
    }
}

struct Writing<'a> {
    markup: &'a Markup,
    xml: &'a mut Xml,
}

impl Sink for Writing<'_> {
    fn begin(&mut self, _: Part) {}

    #[inline]
    fn open(&mut self, record: NodeId) {
        self.xml.open(self.markup, record);
    }

    #[inline]
    fn close(&mut self, record: NodeId) {
        self.xml.close(self.markup, record);
    }

    #[inline]
    fn field(&mut self, field: NodeId, value: &[u8], _: Option<u64>) -> Result<(), Error> {
        self.xml.field(self.markup, field, value);
        Ok(())
    }

    fn end(&mut self, _: Range<u64>) -> Result<(), Error> {
        Ok(())
    }
}
