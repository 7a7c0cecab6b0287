//! Where a worker keeps finished messages until the caller has seen them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::Compiled;
use super::outcome::{Failure, Matched, Outcome, Published};
use crate::Error;
use crate::context::{Body, Context, Message, Slot, Source};
use crate::pipeline::{Disassembler, Place};

/// Messages in a form with no lifetime, so that the memory can be reused.
#[derive(Debug, Default)]
pub(super) struct Tray {
    pub rows: Vec<Row>,
    pub slots: Vec<Slot>,
    pub matched: Vec<Matched>,
    pub names: String,
}

#[derive(Debug)]
pub(super) struct Row {
    pub id: Uuid,
    /// `None` stands for the whole input as it came.
    pub place: Option<Place>,
    pub listing: Listing,
    pub error: Option<Error>,
    pub failed_message: Option<Box<Listing>>,
}

/// A context and its subscribers, as ranges of the tray.
#[derive(Debug)]
pub(super) struct Listing {
    pub slots: Range<usize>,
    pub matched: Range<usize>,
}

impl Tray {
    #[inline]
    pub fn clear(&mut self) {
        self.rows.clear();
        self.slots.clear();
        self.matched.clear();
        self.names.clear();
    }
}

/// The caller's hold on the input.
#[derive(Clone, Default)]
pub(super) struct Given<'a> {
    pub source: Source<'a>,
    /// All of it, if it is in memory.
    pub whole: &'a [u8],
}

/// Lends out the rows of a tray.
#[derive(Clone, Copy)]
pub(super) struct Lender<'a> {
    pub app: &'a Arc<Compiled>,
    pub tray: &'a Tray,
    /// The strings of the tray's contexts.
    pub text: &'a str,
    pub disassembler: &'a Disassembler,
}

impl<'a> Lender<'a> {
    #[inline(always)]
    pub fn outcome(self, row: &'a Row, given: &Given<'a>) -> Outcome<'a> {
        if row.error.is_none() && !row.listing.matched.is_empty() {
            // Built where it is returned, since it is large to move.
            return Outcome::Routed(self.published(row, &row.listing, given));
        }
        self.undelivered(row, given)
    }

    fn undelivered(self, row: &'a Row, given: &Given<'a>) -> Outcome<'a> {
        let mut message = self.published(row, &row.listing, given);
        // What is to be suspended keeps the bytes that it came as, if it is a whole document.
        let is_document = |place: &Place| place.range.start == 0 && !self.disassembler.is_flat();
        if self.disassembler.source_charset().is_some()
            && row.place.as_ref().is_some_and(is_document)
        {
            let context = self.context(row.listing.slots.clone(), given);
            message.message = Message::lent(row.id, context, self.body(None, given));
        }
        if let Some(listing) = &row.failed_message {
            message.failed_message = Some(Box::new(self.published(row, listing, given)));
        }
        match &row.error {
            Some(error) => Outcome::Failed(Failure {
                error: error.clone(),
                whole_input: row.place.is_none(),
                message,
            }),
            None => Outcome::Unrouted(message),
        }
    }

    #[inline(always)]
    pub fn context(self, slots: Range<usize>, given: &Given<'a>) -> Context<'a> {
        let input = self.disassembler.text(given.whole);
        Context::lent(
            &self.app.catalog.schema,
            &self.tray.slots[slots],
            self.text,
            input,
        )
    }

    #[inline(always)]
    pub fn body(self, place: Option<&Place>, given: &Given<'a>) -> Body<'a> {
        match place {
            Some(place) => self.disassembler.body(place, &given.source),
            None => {
                let (source, length) = self.disassembler.raw(&given.source);
                Body::new(source, 0..length)
            }
        }
    }

    #[inline(always)]
    fn published(self, row: &'a Row, listing: &Listing, given: &Given<'a>) -> Published<'a> {
        let context = self.context(listing.slots.clone(), given);
        Published {
            message: Message::lent(row.id, context, self.body(row.place.as_ref(), given)),
            app: Cow::Borrowed(self.app),
            matched: Cow::Borrowed(&self.tray.matched[listing.matched.clone()]),
            names: Cow::Borrowed(&self.tray.names),
            failed_message: None,
            refusal: None,
        }
    }
}
