//! What the first phase learns about an input, kept until the second hands it out.

use std::io;
use std::ops::Range;

use ahash::AHashMap;

use super::collector::{Collected, Collector};
use super::spill::Spill;
use crate::Error;
use crate::catalog::TypeId;
use crate::context::{Span, Stored};

/// A page that grows past this many bytes goes to a temporary file.
const BUDGET: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Note {
    /// An envelope begins. The messages up to its `Close` inherit these values.
    Open {
        values: Range<usize>,
    },
    Close,
    Message {
        place: Place,
        values: Range<usize>,
    },
    /// A record of a recoverable batch failed.
    Failed {
        place: Place,
        error: Error,
    },
}

/// What a message is and where its bytes are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub typing: Typing,
    pub range: Range<u64>,
    /// Where `addition` goes into the bytes.
    pub seam: u64,
    /// The namespace declarations that it inherits, in the page's text.
    pub addition: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Typing {
    /// The bytes were not looked at.
    Untyped,
    Known(TypeId),
    /// Its bytes are flat text, of which its body is the XML.
    Flat(TypeId),
    /// Its name is in the page's text.
    Unknown(Span),
}

impl Place {
    /// A message that inherits nothing.
    pub fn new(typing: Typing, range: Range<u64>) -> Place {
        Place {
            typing,
            seam: range.end,
            range,
            addition: Span { start: 0, end: 0 },
        }
    }
}

/// A run of notes, with the values and text that they refer to.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Page {
    pub notes: Vec<Note>,
    pub values: Vec<Collected>,
    pub text: String,
}

impl Page {
    fn clear(&mut self) {
        self.notes.clear();
        self.values.clear();
        self.text.clear();
    }

    fn size(&self) -> usize {
        size_of_val(&self.notes[..]) + size_of_val(&self.values[..]) + self.text.len()
    }

    #[inline]
    fn add_values(&mut self, values: &[Collected], text: &str) -> Range<usize> {
        let start = self.values.len();
        self.values.extend_from_slice(values);
        self.add_text(start, text)
    }

    /// Adds the `text` that the values from `start` on refer to.
    #[inline(always)]
    fn add_text(&mut self, start: usize, text: &str) -> Range<usize> {
        let shift = self.text.len();
        if text.is_empty() {
            return start..self.values.len();
        }
        self.text.push_str(text);
        for value in &mut self.values[start..] {
            if let Stored::Text(span) = &mut value.slot.value {
                *span = Span {
                    start: span.start + shift,
                    end: span.end + shift,
                };
            }
        }
        start..self.values.len()
    }
}

/// Names an `Open` note, which may since have been spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Opened {
    page: u64,
    note: usize,
}

/// The notes of one input, in flat memory.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// The page being written, or read.
    pub page: Page,
    /// How many pages came before it.
    number: u64,
    /// How many of its notes have been read.
    read: usize,
    spill: Option<Spill>,
    /// The values of envelopes that closed after their `Open` was spilled: at most one for each
    /// page and depth.
    late: AHashMap<Opened, (Vec<Collected>, String)>,
    /// The page's latest addition and its version, since siblings mostly share one.
    addition: Option<(u64, Span)>,
}

impl Notes {
    #[inline]
    pub(super) fn reset(&mut self) {
        self.turn_page();
        self.late.clear();
        (self.number, self.spill) = (0, None);
    }

    /// Notes the start of an envelope, with the values found so far.
    pub(super) fn open(&mut self, found: &Collector) -> Opened {
        let values = self.page.add_values(&found.values, &found.text);
        self.page.notes.push(Note::Open { values });
        Opened {
            page: self.number,
            note: self.page.notes.len() - 1,
        }
    }

    /// Replaces an envelope's values, when more have turned up after its messages.
    pub(super) fn amend(&mut self, opened: Opened, found: &Collector) {
        if opened.page == self.number {
            let values = self.page.add_values(&found.values, &found.text);
            self.page.notes[opened.note] = Note::Open { values };
        } else {
            self.late
                .insert(opened, (found.values.clone(), found.text.clone()));
        }
    }

    pub(super) fn close(&mut self) {
        self.page.notes.push(Note::Close);
    }

    #[inline]
    pub(super) fn message(&mut self, place: Place, found: &Collector) {
        let values = self.page.add_values(&found.values, &found.text);
        self.page.notes.push(Note::Message { place, values });
    }

    /// As [`Notes::message`], for values that were collected on the page, from `start` on.
    #[inline(always)]
    pub(super) fn message_in_place(&mut self, place: Place, start: usize, found: &Collector) {
        let values = self.page.add_text(start, &found.text);
        self.page.notes.push(Note::Message { place, values });
    }

    pub(super) fn failed(&mut self, place: Place, error: Error) {
        self.page.notes.push(Note::Failed { place, error });
    }

    /// Puts `text` on the page, unless this `version` of it is the last one there.
    #[inline]
    pub(super) fn addition(&mut self, version: u64, text: &[u8]) -> Span {
        match self.addition {
            Some((known, span)) if known == version => span,
            _ => {
                self.addition
                    .insert((
                        version,
                        Span::append(&mut self.page.text, super::checked_str(text)),
                    ))
                    .1
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.page.size() > BUDGET
    }

    /// Keeps memory flat while nothing may be handed out yet.
    pub(super) fn spill_if_full(&mut self) -> io::Result<()> {
        if self.is_full() {
            if self.spill.is_none() {
                self.spill = Some(Spill::new()?);
            }
            self.spill_page()?;
        }
        Ok(())
    }

    /// Ends the writing and goes back to the first note.
    #[inline]
    pub(super) fn rewind(&mut self) -> io::Result<()> {
        if self.spill.is_some() {
            self.spill_page()?;
            self.number = 0;
            self.spill.as_mut().map_or(Ok(()), Spill::rewind)?;
            self.read_page()?;
        }
        Ok(())
    }

    /// Forgets the page if all its notes have been read.
    pub(super) fn drop_read(&mut self) {
        if self.read == self.page.notes.len() {
            self.turn_page();
        }
    }

    /// Takes the next note. What it refers to stays on the page until the next call.
    #[inline(always)]
    pub(super) fn next(&mut self) -> io::Result<Option<Note>> {
        while self.read == self.page.notes.len() {
            if self.spill.is_none() {
                return Ok(None);
            }
            self.turn_page();
            self.read_page()?;
        }
        self.read += 1;
        Ok(Some(std::mem::replace(
            &mut self.page.notes[self.read - 1],
            Note::Close,
        )))
    }

    fn spill_page(&mut self) -> io::Result<()> {
        if let Some(spill) = &mut self.spill {
            spill.write(&self.page)?;
            self.turn_page();
        }
        Ok(())
    }

    fn read_page(&mut self) -> io::Result<()> {
        if !self
            .spill
            .as_mut()
            .map_or(Ok(false), |spill| spill.read(&mut self.page))?
        {
            self.spill = None;
        }
        for note in 0..self.page.notes.len() {
            if matches!(self.page.notes[note], Note::Open { .. })
                && let Some((values, text)) = self.late.remove(&Opened {
                    page: self.number,
                    note,
                })
            {
                self.page.notes[note] = Note::Open {
                    values: self.page.add_values(&values, &text),
                };
            }
        }
        Ok(())
    }

    #[inline]
    fn turn_page(&mut self) {
        self.page.clear();
        (self.read, self.addition) = (0, None);
        self.number += 1;
    }
}
