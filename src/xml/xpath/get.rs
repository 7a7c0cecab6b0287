//! Streams what one path selects, in document order.

use std::io;
use std::ops::Range;

use super::spill::{Spill, read_u64};
use crate::xml::select::Cursor;
use crate::xml::{EndTag, Flow, StartTag, Text, Trie, Visitor, Want};

/// Takes values in pieces, which may cut a character in two.
pub(super) trait Printer {
    fn piece(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn end_value(&mut self) -> io::Result<()>;
}

pub(super) struct Getter<'a, P> {
    trie: &'a Trie,
    cursor: Cursor,
    printer: &'a mut P,
    /// How many nodes to print; the rest are only counted.
    most: u64,
    pub(super) count: u64,
    /// The depth of the element whose text is going to the printer.
    printing: Option<usize>,
    in_text_node: bool,
    nested: Nested,
    scratch: String,
    pub(super) error: Option<io::Error>,
}

/// Selected elements inside the one being printed. They come after it, so they must wait.
#[derive(Default)]
struct Nested {
    text: Spill,
    /// For each, where its text starts and ends.
    bounds: Spill,
    /// The depth of each that is still open, and where in `bounds` its end goes.
    open: Vec<(usize, u64)>,
}

impl<'a, P: Printer> Getter<'a, P> {
    pub(super) fn new(trie: &'a Trie, most: u64, printer: &'a mut P) -> Self {
        Getter {
            trie,
            cursor: Cursor::default(),
            printer,
            most,
            count: 0,
            printing: None,
            in_text_node: false,
            nested: Nested::default(),
            scratch: String::new(),
            error: None,
        }
    }

    /// Ends any value that is under way, so that later output does not run into it.
    pub(super) fn break_off(&mut self) {
        let ended = match self.printing {
            Some(_) => self.printer.end_value(),
            None => self.end_text_node(),
        };
        self.keep(ended);
    }

    #[inline]
    fn open(&mut self, tag: &StartTag<'_>) -> io::Result<Want> {
        self.end_text_node()?;
        let want = self.cursor.enter(self.trie, tag);
        let mut printed = Ok(());
        self.cursor.attributes(self.trie, tag, |attribute, _| {
            self.count += 1;
            if self.count <= self.most && printed.is_ok() {
                let value = attribute.value(&mut self.scratch).bytes();
                printed = (self.printer.piece(value)).and_then(|()| self.printer.end_value());
            }
        });
        printed?;
        if self.cursor.element_paths(self.trie).next().is_some() {
            self.count += 1;
            match self.printing {
                _ if self.count > self.most => {}
                None => self.printing = Some(tag.depth()),
                Some(_) => self.nested.open(tag.depth())?,
            }
        }
        Ok(match self.printing {
            Some(_) => want | Want::TEXT | Want::CHILDREN,
            None => want,
        })
    }

    #[inline]
    fn piece(&mut self, text: &[u8]) -> io::Result<()> {
        if self.printing.is_none() {
            self.count += u64::from(!self.in_text_node);
            self.in_text_node = true;
            if self.count > self.most {
                return Ok(());
            }
        } else if !self.nested.open.is_empty() {
            self.nested.text.append(text)?;
        }
        self.printer.piece(text)
    }

    #[inline]
    fn close(&mut self, depth: usize) -> io::Result<()> {
        self.end_text_node()?;
        self.cursor.leave(depth);
        if self.printing != Some(depth) {
            return self.nested.close(depth);
        }
        self.printing = None;
        self.printer.end_value()?;
        self.nested.print(self.printer)
    }

    #[inline]
    fn end_text_node(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.in_text_node) && self.count <= self.most {
            return self.printer.end_value();
        }
        Ok(())
    }

    /// Keeps the first error, and says whether there has been none.
    #[inline]
    fn keep<T>(&mut self, result: io::Result<T>) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        result.map_err(|error| self.error = Some(error)).ok()
    }
}

impl Nested {
    fn open(&mut self, depth: usize) -> io::Result<()> {
        let start = self.text.len().to_le_bytes();
        self.open.push((depth, self.bounds.len() + 8));
        self.bounds.append([start, start].as_flattened())
    }

    #[inline]
    fn close(&mut self, depth: usize) -> io::Result<()> {
        match self.open.pop_if(|open| open.0 == depth) {
            Some((_, at)) => self.bounds.patch(at, &self.text.len().to_le_bytes()),
            None => Ok(()),
        }
    }

    #[inline]
    fn print(&mut self, printer: &mut impl Printer) -> io::Result<()> {
        let count = self.bounds.len() / 16;
        if count == 0 {
            return Ok(());
        }
        let (mut bounds, mut text) = (self.bounds.replay()?, self.text.replay()?);
        let mut at = 0;
        for _ in 0..count {
            let (start, end) = (read_u64(&mut bounds)?, read_u64(&mut bounds)?);
            text.seek_relative(start as i64 - at as i64)?;
            at = start;
            while at < end {
                let piece = text.fill_buf()?;
                let length = (end - at).min(piece.len() as u64) as usize;
                if length == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                printer.piece(&piece[..length])?;
                text.consume(length);
                at += length as u64;
            }
            printer.end_value()?;
        }
        drop((bounds, text));
        self.bounds.clear();
        self.text.clear();
        Ok(())
    }
}

impl<P: Printer> Visitor for Getter<'_, P> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        let want = self.open(tag);
        self.keep(want).unwrap_or(Want::STOP)
    }

    fn text(&mut self, text: Text<'_>) {
        let printed = self.piece(text.bytes());
        self.keep(printed);
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        let closed = self.close(tag.depth());
        self.keep(closed).map_or(Flow::Stop, |()| Flow::Continue)
    }

    fn aside(&mut self, _: Range<u64>) {
        let ended = self.end_text_node();
        self.keep(ended);
    }
}
