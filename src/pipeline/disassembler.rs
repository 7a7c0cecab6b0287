//! The first phase of receiving: checks an input, keeps its bytes and takes notes.

use std::io;
use std::ops::Range;

use super::collector::Collector;
use super::flat::{FlatFormats, FlatSplitter};
use super::notes::{Note, Notes, Page, Place, Typing};
use super::receiver::{Format, Mode, Receiver};
use super::splitter::{Pass, Rules, Splitter};
use super::spool::Spool;
use crate::catalog::{Catalog, TypeId};
use crate::context::{Body, Source};
use crate::xml::{self, Decoder, Flow, Level, Limits, Scanner};
use crate::{Error, ErrorKind};

/// A long chunk is taken in pieces of this size, so that notes and decoded text stay small.
const PIECE: usize = 64 << 10;

/// Which bytes of a stream must be kept for its bodies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Keep {
    #[default]
    Nothing,
    /// The caller can read the input again, and wants no bodies.
    Given,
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
    /// The first bytes of a stream, while they are too few to tell its syntax.
    head: Vec<u8>,
    /// How many bytes the input has as UTF-8.
    length: u64,
    finished: bool,
}

/// How the current input is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Syntax {
    Xml,
    Opaque,
    Flat(TypeId),
    /// Flat, or for a pipeline with several disassemblers perhaps XML.
    Undecided,
}

/// The part that takes UTF-8 and gives notes.
struct Reader {
    scanner: Scanner,
    splitter: Splitter,
    /// Made when the first flat file comes.
    flat: Option<Box<FlatSplitter>>,
    level: Level,
    syntax: Syntax,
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

    /// Reads an input that stays in memory. Unless it is `whole`, bytes that could not be decoded follow.
    #[inline]
    fn read_whole(&mut self, pipeline: (&Catalog, &Receiver), text: &[u8], whole: bool) {
        match self.syntax {
            Syntax::Flat(_) => self.step_flat(pipeline, |flat, formats, notes| {
                flat.whole(formats, notes, text, whole)
            }),
            _ if whole => self.step(pipeline, true, |scanner, pass| {
                scanner.scan(text, pass).map(|()| Flow::Stop)
            }),
            _ => self.step(pipeline, true, |scanner, pass| scanner.push(text, pass)),
        }
    }

    fn read_chunk(&mut self, pipeline: (&Catalog, &Receiver), text: &[u8]) {
        match self.syntax {
            Syntax::Flat(_) => self.step_flat(pipeline, |flat, formats, notes| {
                flat.push(formats, notes, text, false)
            }),
            _ => self.step(pipeline, false, |scanner, pass| scanner.push(text, pass)),
        }
    }

    fn read_end(&mut self, pipeline: (&Catalog, &Receiver)) {
        match self.syntax {
            Syntax::Flat(_) => self.step_flat(pipeline, |flat, formats, notes| {
                flat.push(formats, notes, &[], true)
            }),
            Syntax::Xml => self.step(pipeline, false, |scanner, pass| {
                scanner.finish(pass).map(|()| Flow::Stop)
            }),
            Syntax::Opaque | Syntax::Undecided => {}
        }
    }

    /// As [`Reader::step`], if the input is a flat file.
    fn step_flat(
        &mut self,
        (catalog, receiver): (&Catalog, &Receiver),
        step: impl FnOnce(&mut FlatSplitter, (&Catalog, &FlatFormats), &mut Notes) -> Result<(), Error>,
    ) {
        if let (false, Syntax::Flat(_), Some(flat), Format::Flat(formats)) =
            (self.stopped, self.syntax, &mut self.flat, &receiver.format)
            && let Err(error) = step(flat, (catalog, formats), &mut self.notes)
        {
            self.fail(error);
        }
    }

    /// Picks the disassembler and the encoding for an input that begins with `head`.
    fn decide(&mut self, formats: &FlatFormats, head: &[u8], decoder: &mut Decoder) {
        let flat = self
            .flat
            .get_or_insert_with(|| Box::new(FlatSplitter::new(*self.scanner.limits(), self.level)));
        self.syntax = Syntax::Xml;
        match flat.begin(formats, head, self.mode.recoverable) {
            Ok(Some((id, charset))) => {
                self.syntax = Syntax::Flat(id);
                decoder.reset_to(charset.encoding());
            }
            Ok(None) => {}
            Err(error) => self.fail(error),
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
                flat: None,
                level,
                syntax: Syntax::Xml,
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
            head: Vec::new(),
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
        reader.syntax = match receiver.format {
            Format::Xml => Syntax::Xml,
            Format::PassThrough => Syntax::Opaque,
            Format::Flat(_) => Syntax::Undecided,
        };
        if let Some(reason) = &receiver.unsupported {
            reader.fail(Error::new(ErrorKind::Unsupported, reason));
        }
        self.decoder.reset();
        self.converted.clear();
        self.head.clear();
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
        if let Format::Flat(formats) = &pipeline.1.format {
            self.reader.decide(formats, input, &mut self.decoder);
        }
        if self.reader.syntax != Syntax::Opaque {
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
            self.reader.read_whole(pipeline, text, bad_bytes.is_none());
            if let Some(error) = bad_bytes {
                self.reader.fail(error.into());
            }
        }
        self.conclude();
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
        self.reader.read_end(pipeline);
        self.conclude();
        self.reader.notes.rewind()
    }

    /// Decodes and scans a piece, or with none what the decoder has held back.
    fn decode(&mut self, pipeline: (&Catalog, &Receiver), piece: Option<&[u8]>) -> io::Result<()> {
        if self.reader.error.is_some() || self.reader.syntax == Syntax::Opaque {
            return Ok(());
        }
        if let (Syntax::Undecided, Format::Flat(formats)) = (self.reader.syntax, &pipeline.1.format)
        {
            self.head.extend_from_slice(piece.unwrap_or_default());
            if piece.is_some() && self.head.len() < formats.head_length() {
                return Ok(());
            }
            let head = std::mem::take(&mut self.head);
            self.reader.decide(formats, &head, &mut self.decoder);
            self.decode(pipeline, Some(&head))?;
            self.head = head;
            if piece.is_some() || self.reader.error.is_some() {
                return Ok(());
            }
        }
        // The output borrows the decoder, so whether it is rewritten can be asked only afterwards.
        // Until then it is kept in case.
        let undecided = self.length == 0;
        let keep = self.keep > Keep::Given && (undecided || self.decoder.is_rewritten());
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
                self.reader.read_chunk(pipeline, text);
            }
            Err(error) => {
                self.reader.step_flat(pipeline, FlatSplitter::cut_off);
                self.reader.fail(error.into());
            }
        }
        if self.keep > Keep::Given || (self.keep == Keep::Given && !self.decoder.is_rewritten()) {
            self.reader.step_flat(pipeline, |flat, _, notes| {
                flat.stop_noting_if_full(notes);
                Ok(())
            });
        }
        if self.reader.mode.recoverable {
            Ok(())
        } else {
            self.reader.notes.spill_if_full()
        }
    }

    #[inline]
    fn conclude(&mut self) {
        self.finished = true;
        let Reader {
            splitter,
            notes,
            syntax,
            error: None,
            ..
        } = &mut self.reader
        else {
            return;
        };
        match syntax {
            Syntax::Xml => splitter.finish(notes, self.length),
            Syntax::Flat(_) | Syntax::Undecided => {}
            Syntax::Opaque => {
                notes.message(
                    Place::new(Typing::Untyped, 0..self.raw_length),
                    &Collector::default(),
                );
            }
        }
    }

    /// Takes further notes of an input that is known to be whole, if they were put off. Says whether
    /// there may be any.
    #[inline]
    pub fn read_again(&mut self, pipeline: (&Catalog, &Receiver), given: &Source<'_>) -> bool {
        if !self.finished || !self.is_flat() {
            return false;
        }
        let source = match (self.decoder.is_rewritten(), self.keep) {
            _ if !self.converted.is_empty() => Source::Slice(&self.converted),
            (true, _) => self.rewritten.source(),
            (false, Keep::Everything) => self.raw.source(),
            (false, _) => given.clone(),
        };
        let (length, mut more) = (self.length, false);
        self.reader.step_flat(pipeline, |flat, formats, notes| {
            // The notes taken before an error are still handed out.
            more = true;
            more = flat.read_again(formats, notes, source, length)?;
            Ok(())
        });
        more
    }

    /// The next note that may be handed out now.
    #[inline(always)]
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

    /// The type of the input's root, if the scan got that far.
    pub fn root_type(&self) -> Option<TypeId> {
        match self.reader.syntax {
            Syntax::Flat(id) => Some(id),
            _ => self.reader.splitter.root_type(),
        }
    }

    /// Whether the input is being read as a flat file.
    #[inline(always)]
    pub fn is_flat(&self) -> bool {
        matches!(self.reader.syntax, Syntax::Flat(_))
    }

    /// The input's own encoding, if it had to be converted.
    #[inline]
    pub fn source_charset(&self) -> Option<&'static str> {
        self.decoder.is_rewritten().then(|| self.decoder.encoding())
    }

    /// The input as it came and its length. `given` is the caller's own hold on it.
    #[inline(always)]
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

    /// What the strings of a whole `input`, or of a flat file's rows, point into.
    #[inline]
    pub fn text<'a>(&'a self, input: &'a [u8]) -> &'a [u8] {
        match self.held() {
            Some((held, _)) => held,
            None if self.converted.is_empty() => input,
            None => &self.converted,
        }
    }

    #[inline]
    fn held(&self) -> Option<(&[u8], u64)> {
        self.reader.flat.as_ref().filter(|_| self.is_flat())?.held()
    }

    /// The body of a message.
    #[inline(always)]
    pub fn body<'a>(&'a self, place: &Place, given: &Source<'a>) -> Body<'a> {
        let Range { start, end } = place.range;
        let (Typing::Flat(_), Some(flat)) = (place.typing, &self.reader.flat) else {
            return Body::new(self.source(given), start..end)
                .with_addition(place.seam, &self.page().text[place.addition.range()]);
        };
        let in_file = self.keep > Keep::Given && given.as_slice().is_none();
        match (given, flat.held()) {
            (Source::Slice(text), None) if self.converted.is_empty() => {
                Body::rendered(Source::Slice(text), start..end, flat.renderer())
            }
            // A line that is still in memory is not read from its file again.
            (_, Some((held, base)))
                if in_file
                    && start >= base
                    && end <= base + held.len() as u64
                    && end - start < PIECE as u64 =>
            {
                Body::rendered(
                    Source::Slice(held),
                    start - base..end - base,
                    flat.renderer(),
                )
            }
            _ => Body::rendered(self.source(given), start..end, flat.renderer()),
        }
    }

    /// What the notes' ranges refer to: the input as UTF-8.
    #[inline(always)]
    fn source<'a>(&'a self, given: &Source<'a>) -> Source<'a> {
        match (self.decoder.is_rewritten(), self.keep) {
            (false, _) => self.raw(given).0,
            _ if !self.converted.is_empty() => Source::Slice(&self.converted),
            (true, Keep::Nothing | Keep::Given) => Source::Discarded,
            (true, _) => self.rewritten.source(),
        }
    }
}
