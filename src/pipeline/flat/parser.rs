//! Reads a file's header, documents and trailer, and reports their records and fields.

use std::cell::Cell;
use std::ops::Range;

use super::grammar::{Grammar, Part, Restart, boundary};
use super::machine::{Event, Machine, Register, Spare, State};
use super::marks::WINDOW;
use super::report;
use super::rows::{Line, Rows};
use super::text::{self, Halt, LOOK_AHEAD, Miss, Raw, Text, Why};
use crate::catalog::layout::{Column, Layout, NodeId, Row};
use crate::xml::{BOM, Charset, Cursor, Level, Position, Vectors, legal_len};
use crate::{Error, ErrorKind};

/// Hears what a [`Parser`] reads. An error that it returns fails the document.
pub(super) trait Sink {
    /// With `at_once`, it will also end before the parser returns.
    fn begin(&mut self, part: Part, at_once: bool);
    /// Whether, in a document of one line this long, it needs only the fields that are not plain strings.
    fn checks_only(&self, _length: usize) -> bool {
        false
    }
    fn open(&mut self, record: NodeId);
    fn close(&mut self, record: NodeId);
    /// `value` is UTF-8 that XML can hold. `offset` is where those very bytes stand in the input,
    /// if they do and hold no CR.
    fn field(&mut self, field: NodeId, value: &[u8], offset: Option<u64>) -> Result<(), Error>;
    fn end(&mut self, range: Range<u64>) -> Result<(), Error>;
    /// In recoverable mode, the document that began last has failed.
    fn failed(&mut self, _range: Range<u64>, _error: Error) {}
}

/// Reads one input after another, as UTF-8. Its events and errors are the same however much of the
/// input it is shown at a time.
pub(super) struct Parser {
    core: Core,
    rows: Option<Rows>,
    limit: usize,
    charset: Charset,
}

#[derive(Default)]
struct Core {
    recoverable: bool,
    stage: Stage,
    part: Part,
    state: State,
    spare: Spare,
    /// The offset that the state's place counts from.
    base: u64,
    /// Where the current part began.
    start: u64,
    /// Where the search for the next document would begin, if this one failed.
    anchor: u64,
    /// The first thing wrong with the current document.
    fault: Option<Error>,
    has_document: bool,
    /// Lines are counted only when an error needs them or their bytes are about to go.
    cursor: Cursor,
    vectors: Option<Vectors>,
    decoded: Vec<u8>,
    dated: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Start,
    Between,
    Inside,
    /// Looking for the end of a failed document; `true` just after a boundary.
    Skipping(bool),
    Finished,
}

/// Why reading stops.
enum Stop {
    Halt(Halt),
    Fatal(Error),
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Stop {
        Stop::Halt(halt)
    }
}

impl Parser {
    /// A parser that refuses a field of more than `limit` bytes.
    pub fn new(limit: usize, level: Level) -> Parser {
        let vectors = Vectors::new(level);
        let rows = vectors.filter(|_| limit >= WINDOW).map(Rows::new);
        Parser {
            core: Core {
                vectors,
                ..Core::default()
            },
            rows,
            limit,
            charset: Charset::UTF_8,
        }
    }

    /// Starts on an input that came in `charset`.
    #[inline]
    pub fn reset(&mut self, charset: Charset, recoverable: bool) {
        let core = &mut self.core;
        (core.stage, core.recoverable, core.has_document, core.fault) =
            (Stage::Start, recoverable, false, None);
        (core.base, core.state.place.at, core.cursor) = (0, 0, Cursor::default());
        self.charset = charset;
        if let Some(rows) = &mut self.rows {
            rows.forget();
        }
    }

    /// Reads on in a `text` that is all in memory, for about `size` more bytes than the `shown` so
    /// far, and says whether any are left.
    #[inline]
    pub fn read_piece(
        &mut self,
        grammar: &Grammar,
        (text, last): (&[u8], bool),
        shown: &mut usize,
        size: usize,
        sink: &mut impl Sink,
    ) -> Result<bool, Error> {
        // One long field is not read anew for each piece.
        *shown = text
            .len()
            .min(*shown + size.max(*shown - self.core.state.place.at));
        self.read(grammar, &text[..*shown], last && *shown == text.len(), sink)?;
        Ok(*shown < text.len())
    }

    /// Reads on in `bytes`, which is the text that it was last shown and more.
    #[inline]
    pub fn read(
        &mut self,
        grammar: &Grammar,
        bytes: &[u8],
        last: bool,
        sink: &mut impl Sink,
    ) -> Result<(), Error> {
        let (core, limit, charset) = (&mut self.core, self.limit, self.charset);
        let text = &Text {
            bytes,
            base: core.base,
            last,
            exact: grammar.exact,
            tabs_delimit: grammar.tabs_delimit,
            limit,
            charset,
            blanks: Cell::default(),
        };
        let mut rows = self
            .rows
            .as_mut()
            .filter(|_| !(grammar.document.options.by_byte && charset.is_utf16()));
        loop {
            let stop = match core.stage {
                Stage::Start => core.start(grammar, text, sink),
                Stage::Between => core.between(grammar, text, rows.as_deref_mut(), sink),
                Stage::Inside => core.inside(grammar, text, rows.as_deref_mut(), sink),
                Stage::Skipping(at_boundary) => core.skip(grammar, text, at_boundary, sink),
                Stage::Finished => return Ok(()),
            };
            let stop = match stop {
                Err(Stop::Halt(Halt::Miss(miss))) => core.missed(grammar, text, miss),
                other => other,
            };
            match stop {
                Ok(()) => {}
                Err(Stop::Halt(_)) => return Ok(()),
                Err(Stop::Fatal(error)) => {
                    core.stage = Stage::Finished;
                    return Err(error);
                }
            }
        }
    }
}

impl Core {
    fn offset(&self, at: usize) -> u64 {
        self.base + at as u64
    }

    fn spent(&self) -> usize {
        let at = self.state.place.at;
        // One byte more is kept, to tell the start of a line.
        let needed = match self.stage {
            Stage::Inside => (self.anchor.saturating_sub(self.base) as usize)
                .clamp(at.saturating_sub(LOOK_AHEAD), at),
            _ => at,
        };
        needed.saturating_sub(1)
    }

    fn count_lines(&mut self, text: &[u8], to: usize) {
        let from = (self.cursor.position.offset - self.base) as usize;
        self.cursor
            .advance(text.get(from..to).unwrap_or_default(), self.vectors);
    }

    #[cold]
    fn position(&mut self, text: &[u8], at: usize) -> Position {
        self.count_lines(text, self.spent().min(at));
        let mut cursor = self.cursor;
        cursor.advance(
            &text[(cursor.position.offset - self.base) as usize..at],
            self.vectors,
        );
        cursor.position
    }

    fn start(&mut self, grammar: &Grammar, text: &Text, sink: &mut impl Sink) -> Result<(), Stop> {
        if grammar.exact {
            self.stage = Stage::Between;
            return Ok(());
        }
        if self.offset(self.state.place.at) == 0
            && let Some(end) = text.literal(0, BOM)?
        {
            (self.state.place.at, self.cursor.position.offset) = (end, end as u64);
        }
        match &grammar.header {
            Some(header) => {
                if !header.can_be_blank(Layout::ROOT) {
                    self.skip_blank_lines(text)?;
                }
                self.begin(grammar, Part::Header, sink);
            }
            None => self.stage = Stage::Between,
        }
        Ok(())
    }

    fn skip_blank_lines(&mut self, text: &Text) -> Result<(), Halt> {
        while let Some(end) = text.blank_line(self.state.place.at)? {
            self.state.place.at = end;
        }
        Ok(())
    }

    fn begin(&mut self, grammar: &Grammar, part: Part, sink: &mut impl Sink) {
        let at = self.state.place.at;
        self.state.start(grammar.layout(part), at);
        self.spare.plan.clear();
        (self.stage, self.part, self.has_document) = (Stage::Inside, part, true);
        (self.start, self.anchor) = (self.offset(at), self.offset(at));
        sink.begin(part, false);
    }

    #[inline]
    fn between(
        &mut self,
        grammar: &Grammar,
        text: &Text,
        rows: Option<&mut Rows>,
        sink: &mut impl Sink,
    ) -> Result<(), Stop> {
        self.part = Part::Document;
        if let (Some(rows), Some(row @ Row { branch: None, .. }), Some(plan)) =
            (rows, &grammar.document.row, &grammar.rows)
        {
            let mut fatal = None;
            rows.read(
                grammar,
                row,
                plan,
                text,
                self.state.place.at,
                #[inline(always)]
                |line| {
                    let offset = text.base + line.origin as u64;
                    let range = offset + line.range.start as u64
                        ..offset
                            + if row.postfix {
                                line.next
                            } else {
                                line.range.end
                            } as u64;
                    sink.begin(Part::Document, true);
                    let columns = if sink.checks_only(line.range.len()) {
                        &plan.typed
                    } else {
                        &plan.columns
                    };
                    if row.record != Layout::ROOT {
                        sink.open(Layout::ROOT);
                    }
                    self.row(grammar, text, (row, columns), line, sink);
                    if row.record != Layout::ROOT {
                        sink.close(Layout::ROOT);
                    }
                    self.has_document = true;
                    fatal = self.conclude(text, range, sink).err();
                    self.state.place.at = line.origin + line.next;
                    fatal.is_none()
                },
            );
            fatal.map_or(Ok(()), Err)?;
        }
        if grammar.exact
            && self.has_document
            && text.last
            && self.state.place.at == text.bytes.len()
        {
            self.stage = Stage::Finished;
            return Ok(());
        }
        if grammar.skips_blanks {
            self.skip_blank_lines(text)?;
        }
        let at = self.state.place.at;
        let part = if !text.is_over(at)? {
            let is_trailer = Machine::new(grammar, Part::Document, text).is_trailer(
                at,
                true,
                &mut self.spare,
            )?;
            if is_trailer {
                Part::Trailer
            } else {
                Part::Document
            }
        } else if grammar.exact && !self.has_document {
            Part::Document
        } else {
            let (missing, layout) = match &grammar.trailer {
                _ if !self.has_document => ("the record", &grammar.document),
                Some(trailer) => ("the trailer", trailer),
                None => {
                    self.stage = Stage::Finished;
                    return Ok(());
                }
            };
            let message = format!(
                "expected {missing} `{}`, found the end of the input",
                layout[Layout::ROOT].name
            );
            return Err(Stop::Fatal(
                Error::new(ErrorKind::IllFormed, message).at(self.position(text.bytes, at)),
            ));
        };
        self.begin(grammar, part, sink);
        Ok(())
    }

    #[inline(always)]
    fn row(
        &mut self,
        grammar: &Grammar,
        text: &Text,
        (row, columns): (&Row, &[Column]),
        line: &Line,
        sink: &mut impl Sink,
    ) {
        sink.open(row.record);
        for column in columns {
            let (value, doubled) = line.value(column);
            let at = value.as_ptr().addr() - text.bytes.as_ptr().addr();
            if column.plain && !doubled {
                if let Err(error) = sink.field(column.field, value, Some(text.base + at as u64)) {
                    self.note(text, at, error);
                }
            } else {
                let range = at..at + value.len();
                let raw = Raw {
                    range,
                    end: 0,
                    wrapped: true,
                    encoded: doubled,
                    unusual: false,
                };
                self.field(&grammar.document, text, column.field, &raw, None, sink);
            }
        }
        sink.close(row.record);
    }

    /// Takes the rows at the end of a document, from their branch.
    fn further_rows(
        &mut self,
        grammar: &Grammar,
        text: &Text,
        rows: &mut Rows,
        index: usize,
        sink: &mut impl Sink,
    ) -> Result<(), Halt> {
        let layout = &*grammar.document;
        let (Some(row), Some(plan)) = (
            layout.row.as_ref().filter(|row| row.branch == Some(index)),
            &grammar.rows,
        ) else {
            return Ok(());
        };
        let (at, count) = (
            self.state.place.at,
            layout.program.branches[index]
                .count
                .expect("the row repeats"),
        );
        let start = match row.postfix {
            true => Some(at),
            false if self.state.registers[count].count > 0 => text.line_end(at)?,
            false => None,
        };
        let Some(start) = start else { return Ok(()) };
        rows.read(
            grammar,
            row,
            plan,
            text,
            start,
            #[inline(always)]
            |line| {
                self.row(grammar, text, (row, &plan.columns), line, sink);
                self.state.place.at = line.origin
                    + if row.postfix {
                        line.next
                    } else {
                        line.range.end
                    };
                self.recoverable || self.fault.is_none()
            },
        );
        if self.state.place.at != at {
            self.anchor = self.offset(self.state.place.at) - u64::from(row.postfix);
            self.state.registers[count] = Register {
                count: 1,
                reached: self.offset(self.state.place.at),
            };
            self.state.place.step = layout.program.branches[index].top;
            self.spare.plan.clear();
        }
        Ok(())
    }

    fn inside(
        &mut self,
        grammar: &Grammar,
        text: &Text,
        rows: Option<&mut Rows>,
        sink: &mut impl Sink,
    ) -> Result<(), Stop> {
        let machine = Machine::new(grammar, self.part, text);
        let layout = machine.layout;
        let mut rows = rows.filter(|_| self.part == Part::Document);
        loop {
            match machine.step(&mut self.state)? {
                Event::Nothing | Event::Tag(_) => continue,
                Event::Done(index, _) => {
                    if let Some(row) = layout.row.as_ref().filter(|row| row.branch == Some(index)) {
                        self.anchor = self
                            .offset(self.state.place.at)
                            .saturating_sub(row.postfix.into());
                    }
                }
                Event::Open(id) => sink.open(id),
                Event::Close(id) => sink.close(id),
                Event::Field(id, raw, escape) => {
                    // A line inside a field is not the start of a document.
                    if raw.unusual && text.bytes[raw.range.clone()].contains(&b'\n') {
                        self.anchor = self.offset(raw.end);
                    }
                    self.field(layout, text, id, &raw, escape, sink);
                }
                Event::Empty(id) => {
                    let at = self.state.place.at;
                    let raw = Raw {
                        range: at..at,
                        end: at,
                        wrapped: false,
                        encoded: false,
                        unusual: false,
                    };
                    self.field(layout, text, id, &raw, None, sink);
                }
                Event::Branch(index) => {
                    let before = self.state.place.at;
                    if let Some(rows) = &mut rows {
                        self.further_rows(grammar, text, rows, index, sink)?;
                    }
                    if self.state.place.at == before {
                        self.state.place.step =
                            machine.choose(&self.state, index, &mut self.spare)?;
                    }
                }
                Event::End => return self.end(machine, sink),
            }
            if let Some(error) = self
                .fault
                .take_if(|_| !self.recoverable || self.part != Part::Document)
            {
                return Err(Stop::Fatal(error));
            }
        }
    }

    fn end(&mut self, machine: Machine, sink: &mut impl Sink) -> Result<(), Stop> {
        let (at, text) = (self.state.place.at, machine.text);
        let next = machine.past_separator(at)?;
        if self.offset(next) == self.start && self.part == Part::Document && !text.exact {
            return Err(Halt::Miss(Miss {
                at,
                node: Layout::ROOT,
                why: Why::Surplus,
            })
            .into());
        }
        self.conclude(text, self.start..self.offset(at), sink)?;
        self.state.place.at = next;
        self.stage = if self.part == Part::Trailer {
            Stage::Finished
        } else {
            Stage::Between
        };
        Ok(())
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        text: &Text,
        range: Range<u64>,
        sink: &mut impl Sink,
    ) -> Result<(), Stop> {
        if self.fault.is_none()
            && let Err(error) = sink.end(range.clone())
        {
            self.note(text, (range.end - self.base) as usize, error);
        }
        if self.fault.is_none() {
            return Ok(());
        }
        match self.fault.take() {
            None => {}
            Some(error) if self.recoverable && self.part == Part::Document => {
                sink.failed(range, error)
            }
            Some(error) => return Err(Stop::Fatal(error)),
        }
        Ok(())
    }

    /// Turns the text of a field into its value.
    #[inline]
    fn field(
        &mut self,
        layout: &Layout,
        text: &Text,
        id: NodeId,
        raw: &Raw,
        escape: Option<char>,
        sink: &mut impl Sink,
    ) {
        let (field, bytes) = (layout.field(id), &text.bytes[raw.range.clone()]);
        let mut value = text::trim(bytes, field, raw.wrapped);
        let mut at = value.as_ptr().addr() - text.bytes.as_ptr().addr();
        let mut offset = Some(self.offset(at)).filter(|_| !raw.unusual || !value.contains(&b'\r'));
        if raw.encoded {
            self.decoded.clear();
            text::decode(bytes, field, raw.wrapped, escape, &mut self.decoded);
            (value, offset) = (&self.decoded, None);
        }
        let legal = if raw.unusual {
            legal_len(value)
        } else {
            value.len()
        };
        self.dated.clear();
        let outcome = match &field.date {
            _ if legal < value.len() => {
                at += if raw.encoded { 0 } else { legal };
                Err(report::illegal(layout, id, &value[legal..]))
            }
            Some(date)
                if field.pads_date_with_digit()
                    && (value.len()..=bytes.len()).rev().any(|length| {
                        date.read(field.padding.keep(bytes, length), &mut self.dated)
                            .is_some()
                    }) =>
            {
                sink.field(id, &self.dated, None)
            }
            _ if value.is_empty() && field.omit_empty => Ok(()),
            Some(date) if !value.is_empty() => match date.read(value.trim_ascii(), &mut self.dated)
            {
                Some(()) => sink.field(id, &self.dated, None),
                None => Err(report::bad_date(layout, id, value, &date.pattern)),
            },
            _ => sink.field(id, value, offset),
        };
        if let Err(error) = outcome {
            self.note(text, at, error);
        }
    }

    /// Fails the document, but reads on, since its end can still be found.
    #[cold]
    fn note(&mut self, text: &Text, at: usize, error: Error) {
        if self.fault.is_none() {
            self.fault = Some(error.at(self.position(text.bytes, at)));
        }
    }

    #[cold]
    fn missed(&mut self, grammar: &Grammar, text: &Text, miss: Miss) -> Result<(), Stop> {
        let error = report::explain(grammar.layout(self.part), text, miss)?;
        self.note(text, miss.at, error);
        let recovers =
            self.recoverable && self.part == Part::Document && self.stage == Stage::Inside;
        if let Some(error) = self
            .fault
            .take_if(|_| !recovers || boundary(&grammar.document).is_none())
        {
            return Err(Stop::Fatal(error));
        }
        let at = self.state.place.at;
        self.state.place.at = match grammar.restart {
            Restart::NextStart if self.offset(at) - self.anchor <= LOOK_AHEAD as u64 => {
                (self.anchor - self.base) as usize
            }
            _ => at,
        };
        self.stage = Stage::Skipping(false);
        Ok(())
    }

    /// Moves on towards the next thing that can begin after a failed document.
    fn skip(
        &mut self,
        grammar: &Grammar,
        text: &Text,
        at_boundary: bool,
        sink: &mut impl Sink,
    ) -> Result<(), Stop> {
        let machine = Machine::new(grammar, Part::Document, text);
        let at = self.state.place.at;
        let resumes = text.is_end(at)?
            || at_boundary
                && (grammar.restart == Restart::NextLine
                    || machine.is_trailer(at, true, &mut self.spare)?
                    || (grammar.restart == Restart::NextStart
                        && machine.is_document(at, &mut self.spare)?));
        if let Some(error) = self.fault.take_if(|_| resumes) {
            sink.failed(self.start..self.offset(at), error);
            self.stage = Stage::Between;
            return Ok(());
        }
        self.stage = Stage::Skipping(false);
        while let Some(delimiter) = boundary(&grammar.document)
            && !text.is_end(self.state.place.at)?
        {
            if let Some(end) = text.delimiter(self.state.place.at, delimiter)? {
                (self.state.place.at, self.stage) = (end, Stage::Skipping(true));
                break;
            }
            self.state.place.at += 1;
        }
        Ok(())
    }
}

/// Shows a parser an input that arrives in chunks, holding only what it still needs.
#[derive(Default)]
pub(super) struct Feed {
    held: Vec<u8>,
    base: u64,
    /// How much must be held before the parser tries again, so that one long item is not read anew
    /// for each small chunk.
    awaited: usize,
}

impl Feed {
    pub fn reset(&mut self) {
        self.held.clear();
        (self.base, self.awaited) = (0, 0);
    }

    /// Makes the next push read all that is held.
    pub fn stop_waiting(&mut self) {
        self.awaited = 0;
    }

    /// The text that it holds, and its offset in the input.
    #[inline]
    pub fn held(&self) -> (&[u8], u64) {
        (&self.held, self.base)
    }

    /// Lets go of what the parser will not look at again.
    pub fn drop_spent(&mut self, Parser { core, .. }: &mut Parser) {
        let spent = core.spent();
        if spent * 2 >= self.held.len() {
            core.count_lines(&self.held, spent);
            core.base += spent as u64;
            core.state.place.at -= spent;
            self.held.drain(..spent);
            (self.base, self.awaited) = (core.base, self.awaited.saturating_sub(spent));
        }
    }

    /// Takes `chunk`, and has the parser read on.
    pub fn push(
        &mut self,
        parser: &mut Parser,
        grammar: &Grammar,
        chunk: &[u8],
        last: bool,
        sink: &mut impl Sink,
    ) -> Result<(), Error> {
        self.held.extend_from_slice(chunk);
        if self.held.len() < self.awaited && !last {
            return Ok(());
        }
        parser.read(grammar, &self.held, last, sink)?;
        let unread = self.held.len() - parser.core.state.place.at;
        self.awaited = if unread > 4096 {
            self.held.len() + unread
        } else {
            0
        };
        Ok(())
    }
}
