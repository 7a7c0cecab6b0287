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
    /// A short document with room after it, so that any value can be copied as a whole block.
    padded: Vec<u8>,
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
                padded: Vec::new(),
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
        let Scratch {
            parser,
            xml,
            padded,
        } = &mut *scratch;
        let mut special = 0;
        padded.clear();
        if text.len() < PIECE {
            padded.extend_from_slice(text);
            padded.extend_from_slice(&[0; 32]);
            special = memchr::memchr3(b'&', b'<', b'>', text).unwrap_or(text.len());
        }
        let mut shown = 0;
        loop {
            let mut sink = Writing {
                markup: &self.markup,
                padded,
                special,
                xml,
            };
            let more = parser
                .read_piece(&self.grammar, (text, true), &mut shown, PIECE, &mut sink)
                .map_err(changed)?;
            out(xml.take(&self.markup))?;
            if !more {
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
            let (Scratch { parser, xml, .. }, mut piece) =
                (&mut **scratch, std::mem::take(&mut self.ready).into_inner());
            piece.clear();
            let last = text.take(PIECE as u64).read_to_end(&mut piece)? < PIECE;
            self.feed.drop_spent(parser);
            self.feed
                .push(
                    parser,
                    grammar,
                    &piece,
                    last,
                    &mut Writing {
                        markup,
                        xml,
                        padded: &[],
                        special: 0,
                    },
                )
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
    padded: &'a [u8],
    /// No `&`, `<` or `>` stands between the latest field and here.
    special: usize,
}

impl Sink for Writing<'_> {
    fn begin(&mut self, _: Part, _: bool) {}

    #[inline]
    fn open(&mut self, record: NodeId) {
        self.xml.open(self.markup, record);
    }

    #[inline]
    fn close(&mut self, record: NodeId) {
        self.xml.close(self.markup, record);
    }

    #[inline(always)]
    fn field(&mut self, field: NodeId, value: &[u8], offset: Option<u64>) -> Result<(), Error> {
        if let Some((at, text)) =
            offset.and_then(|at| Some((at as usize, self.padded.get(at as usize..)?)))
        {
            if at > self.special {
                self.special = at + memchr::memchr3(b'&', b'<', b'>', text).unwrap_or(text.len());
            }
            if at + value.len() <= self.special
                && self
                    .xml
                    .plain_element(self.markup, field, text, value.len())
            {
                return Ok(());
            }
        }
        self.xml.field(self.markup, field, value);
        Ok(())
    }

    fn end(&mut self, _: Range<u64>) -> Result<(), Error> {
        Ok(())
    }
}
