//! The first phase of receiving: checks an input, keeps its bytes and takes notes.

use std::io;

use super::collector::Collector;
use super::notes::{Note, Notes, Page, Place, Typing};
use super::receiver::{Format, Mode, Receiver};
use super::splitter::{Pass, Rules, Splitter};
use super::spool::Spool;
use crate::catalog::{Catalog, TypeId};
use crate::context::Source;
use crate::xml::{self, Decoder, Flow, Level, Limits, Scanner};
use crate::{Error, ErrorKind};

/// A long chunk is taken in pieces of this size, so that notes and decoded text stay small.
const PIECE: usize = 64 << 10;

/// Which bytes of a stream must be kept for its bodies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Keep {
    #[default]
    Nothing,
    /// The caller can read the input again, so only a conversion to UTF-8 is kept.
    Rewritten,
    Everything,
}

/// One worker's receive pipeline.
pub(crate) struct Disassembler {
    decoder: Decoder,
    reader: Reader,
    keep: Keep,
    raw: Spool,
    raw_length: u64,
    rewritten: Spool,
    /// A whole input's conversion to UTF-8.
    converted: Vec<u8>,
    /// How many bytes the input has as UTF-8.
    length: u64,
    finished: bool,
}

/// The part that takes UTF-8 and gives notes.
struct Reader {
    scanner: Scanner,
    splitter: Splitter,
    notes: Notes,
    mode: Mode,
    /// Whether the rest of the input goes unread: it has failed, or it is trusted.
    stopped: bool,
    error: Option<Error>,
}

impl Reader {
    /// Runs one step of the scanner and takes in its verdict.
    #[inline]
    fn step(
        &mut self,
        (catalog, receiver): (&Catalog, &Receiver),
        borrow: bool,
        step: impl FnOnce(&mut Scanner, &mut Pass<'_>) -> Result<Flow, xml::Error>,
    ) {
        if self.stopped {
            return;
        }
        let rules = Rules {
            catalog,
            receiver,
            mode: self.mode,
            borrow,
        };
        match step(
            &mut self.scanner,
            &mut Pass::new(&mut self.splitter, &mut self.notes, rules),
        ) {
            Ok(flow) => self.stopped = flow == Flow::Stop,
            Err(error) => self.fail(error.into()),
        }
        if let Some(error) = self.splitter.error.take() {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.stopped = true;
        if !self.mode.recoverable {
            self.notes.reset();
        }
        self.error.get_or_insert(error);
    }
}

impl Disassembler {
    pub fn new(limits: Limits, level: Level) -> Disassembler {
        Disassembler {
            decoder: Decoder::new(),
            reader: Reader {
                scanner: Scanner::with_level(limits, level),
                splitter: Splitter::new(limits),
                notes: Notes::default(),
                mode: Mode::default(),
                stopped: false,
                error: None,
            },
            keep: Keep::Nothing,
            raw: Spool::default(),
            raw_length: 0,
            rewritten: Spool::default(),
            converted: Vec::new(),
            length: 0,
            finished: false,
        }
    }

    /// Starts on a new input.
    #[inline]
    pub fn begin(&mut self, receiver: &Receiver, mode: Mode, keep: Keep) {
        self.release();
        let reader = &mut self.reader;
        reader.scanner.reset();
        reader.splitter.reset();
        (reader.mode, reader.stopped, reader.error) = (mode, false, None);
        if let Some(reason) = &receiver.unsupported {
            reader.fail(Error::new(ErrorKind::Unsupported, reason));
        }
        self.decoder.reset();
        self.converted.clear();
        (self.keep, self.raw_length, self.length, self.finished) = (keep, 0, 0, false);
    }

    /// Lets go of the input's notes and temporary files.
    #[inline]
    pub fn release(&mut self) {
        self.reader.notes.reset();
        self.raw.reset();
        self.rewritten.reset();
    }

    /// Takes a whole input that stays in memory until its messages have been handed out.
    #[inline]
    pub fn whole(&mut self, pipeline: (&Catalog, &Receiver), input: &[u8]) {
        self.raw_length = input.len() as u64;
        if let Format::Xml = pipeline.1.format {
            let (text, bad_bytes) = match self.decoder.push(input) {
                Ok(text) if std::ptr::eq(text, input) => (input, None),
                first => {
                    let first = first.map(|text| self.converted.extend_from_slice(text));
                    let rest = first.and_then(|()| self.decoder.finish());
                    let bad_bytes = rest
                        .map(|text| self.converted.extend_from_slice(text))
                        .err();
                    (&self.converted[..], bad_bytes)
                }
            };
            self.length = text.len() as u64;
            match bad_bytes {
                None => self.reader.step(pipeline, true, |scanner, pass| {
                    scanner.scan(text, pass).map(|()| Flow::Stop)
                }),
                Some(error) => {
                    self.reader
                        .step(pipeline, true, |scanner, pass| scanner.push(text, pass));
                    self.reader.fail(error.into());
                }
            }
        }
        self.conclude(pipeline.1);
    }

    /// Takes the next chunk of a stream. An error here is the machine's, not the input's.
    pub fn push(&mut self, pipeline: (&Catalog, &Receiver), chunk: &[u8]) -> io::Result<()> {
        if self.reader.mode.recoverable {
            self.reader.notes.drop_read();
        }
        for piece in chunk.chunks(PIECE) {
            self.raw_length += piece.len() as u64;
            if self.keep == Keep::Everything {
                self.raw.push(piece)?;
            }
            self.decode(pipeline, Some(piece))?;
        }
        Ok(())
    }

    /// Ends a stream.
    pub fn finish(&mut self, pipeline: (&Catalog, &Receiver)) -> io::Result<()> {
        self.decode(pipeline, None)?;
        if let Format::Xml = pipeline.1.format {
            self.reader.step(pipeline, false, |scanner, pass| {
                scanner.finish(pass).map(|()| Flow::Stop)
            });
        }
        self.conclude(pipeline.1);
        self.reader.notes.rewind()
    }

    /// Decodes and scans a piece, or with none what the decoder has held back.
    fn decode(&mut self, pipeline: (&Catalog, &Receiver), piece: Option<&[u8]>) -> io::Result<()> {
        if self.reader.error.is_some() || !matches!(pipeline.1.format, Format::Xml) {
            return Ok(());
        }
        // The output borrows the decoder, so whether it is rewritten can be asked only afterwards.
        // Until then it is kept in case.
        let undecided = self.length == 0;
        let keep = self.keep != Keep::Nothing && (undecided || self.decoder.is_rewritten());
        let decoded = match piece {
            Some(piece) => self.decoder.push(piece),
            None => self.decoder.finish(),
        };
        match decoded {
            Ok(text) => {
                self.length += text.len() as u64;
                if keep && !piece.is_some_and(|piece| undecided && std::ptr::eq(piece, text)) {
                    self.rewritten.push(text)?;
                }
                self.reader
                    .step(pipeline, false, |scanner, pass| scanner.push(text, pass));
            }
            Err(error) => self.reader.fail(error.into()),
        }
        if self.reader.mode.recoverable {
            Ok(())
        } else {
            self.reader.notes.spill_if_full()
        }
    }

    #[inline]
    fn conclude(&mut self, receiver: &Receiver) {
        self.finished = true;
        let Reader {
            splitter,
            notes,
            error: None,
            ..
        } = &mut self.reader
        else {
            return;
        };
        match receiver.format {
            Format::Xml => splitter.finish(notes, self.length),
            Format::PassThrough => {
                notes.message(
                    Place::new(Typing::Untyped, 0..self.raw_length),
                    &Collector::default(),
                );
            }
        }
    }

    /// The next note that may be handed out now.
    #[inline]
    pub fn next(&mut self) -> io::Result<Option<Note>> {
        if !self.finished && !self.reader.mode.recoverable {
            return Ok(None);
        }
        let note = self.reader.notes.next()?;
        if note.is_some() || self.finished {
            self.raw.flush()?;
            self.rewritten.flush()?;
        }
        Ok(note)
    }

    /// What the latest note refers to.
    #[inline]
    pub fn page(&self) -> &Page {
        &self.reader.notes.page
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// What has failed the input as a whole.
    #[inline]
    pub fn error(&self) -> Option<&Error> {
        self.reader.error.as_ref()
    }

    /// How many messages have been noted.
    pub fn messages(&self) -> u64 {
        self.reader.notes.messages
    }

    /// The type of the input's root, if the scan got that far.
    pub fn root_type(&self) -> Option<TypeId> {
        self.reader.splitter.root_type()
    }

    /// The input's own encoding, if it had to be converted.
    #[inline]
    pub fn source_charset(&self) -> Option<&'static str> {
        self.decoder.is_rewritten().then(|| self.decoder.encoding())
    }

    /// The input as it came and its length. `given` is the caller's own hold on it.
    #[inline]
    pub fn raw<'a>(&'a self, given: &Source<'a>) -> (Source<'a>, u64) {
        (
            if self.keep == Keep::Everything {
                self.raw.source()
            } else {
                given.clone()
            },
            self.raw_length,
        )
    }

    /// What the strings of a whole `input` point into.
    #[inline]
    pub fn text<'a>(&'a self, input: &'a [u8]) -> &'a [u8] {
        if self.converted.is_empty() {
            input
        } else {
            &self.converted
        }
    }

    /// What the notes' ranges refer to: the input as UTF-8.
    #[inline]
    pub fn source<'a>(&'a self, given: &Source<'a>) -> Source<'a> {
        match (self.decoder.is_rewritten(), self.keep) {
            (false, _) => self.raw(given).0,
            _ if !self.converted.is_empty() => Source::Slice(&self.converted),
            (true, Keep::Nothing) => Source::Discarded,
            (true, _) => self.rewritten.source(),
        }
    }
}
