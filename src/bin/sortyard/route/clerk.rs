//! Deals with each outcome: writes its files, counts it and words its line.

use std::io::Write;

use sortyard::{Error, Message, Outcome};

use super::outbox::Outbox;
use crate::report::{Record, Status, Tally};

/// A sheet is sent on once it has this many bytes.
const SHEET_BYTES: u64 = 64 << 10;

/// The form of each message's line.
#[derive(Clone, Copy, PartialEq)]
pub enum Lines {
    None,
    Text,
    Json,
}

/// A stretch of the report.
#[derive(Default)]
pub struct Sheet {
    pub lines: Vec<u8>,
    /// For standard error.
    pub notes: Vec<String>,
    pub tally: Tally,
    pub deferred: Vec<Deferred>,
    deferred_bytes: u64,
}

/// A message that a convoy may want, which must wait its turn.
pub struct Deferred {
    /// Where among the sheet's lines its own go.
    pub place: usize,
    pub source: String,
    pub outcome: Outcome<'static>,
}

impl Sheet {
    pub fn is_empty(&self) -> bool {
        self.tally.messages == 0 && self.notes.is_empty() && self.deferred.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() as u64 + self.deferred_bytes >= SHEET_BYTES
    }
}

/// Whether a convoy is among the subscribers of `outcome`.
pub fn is_for_convoy(outcome: &Outcome<'_>) -> bool {
    let mut subscribers = outcome
        .delivery()
        .into_iter()
        .flat_map(|it| it.subscribers());
    subscribers.any(|subscriber| subscriber.is_orchestration())
}

pub struct Clerk<'a> {
    pub lines: Lines,
    pub outbox: Option<&'a Outbox<'a>>,
    pub has_convoys: bool,
}

impl Clerk<'_> {
    /// Whether an outcome takes so long that it pays to copy it to another thread.
    pub fn is_slow(&self) -> bool {
        self.outbox.is_some() || self.lines == Lines::Json
    }

    pub fn outcome(&self, source: &str, outcome: &Outcome<'_>, sheet: &mut Sheet) {
        if self.has_convoys && is_for_convoy(outcome) {
            sheet.deferred_bytes += outcome.message().body().len() + size_of::<Deferred>() as u64;
            sheet.deferred.push(Deferred {
                place: sheet.lines.len(),
                source: source.into(),
                outcome: outcome.to_static(),
            });
        } else {
            self.deliver(Record::new(source, outcome), outcome, sheet);
        }
    }

    /// Writes the files of an outcome whose subscribers are settled, and reports it.
    pub fn deliver(&self, record: Record<'_>, outcome: &Outcome<'_>, sheet: &mut Sheet) -> Status {
        let written = self
            .outbox
            .map(|outbox| outbox.write(record.source, outcome));
        let record = record.with_error(written.as_ref().and_then(|it| it.as_ref().err()));
        self.record(&record, sheet);
        record.status
    }

    /// Reports a message again, now that a convoy has given up on it. If it is `counted` as routed,
    /// that is put right. `None` means that it has been suspended before.
    pub fn suspend(
        &self,
        record: Record<'_>,
        message: &Message<'_>,
        counted: Option<Status>,
        sheet: &mut Sheet,
    ) {
        let outbox = self.outbox.filter(|_| counted.is_some());
        let written = outbox.map(|outbox| outbox.suspend(record.source, message, false));
        let record = record.with_error(written.as_ref().and_then(|it| it.as_ref().err()));
        if counted == Some(Status::Routed) {
            sheet.tally.recount(&record);
        }
        self.write(&record, sheet);
    }

    pub fn error(&self, source: &str, error: &Error, sheet: &mut Sheet) {
        self.record(&Record::failed(source, error), sheet);
    }

    fn record(&self, record: &Record<'_>, sheet: &mut Sheet) {
        sheet.tally.count(record);
        self.write(record, sheet);
    }

    fn write(&self, record: &Record<'_>, sheet: &mut Sheet) {
        let written = match self.lines {
            Lines::None => return,
            Lines::Text => write!(sheet.lines, "{record}"),
            Lines::Json => serde_json::to_writer(&mut sheet.lines, record).map_err(Into::into),
        };
        written.expect("a record can always be written to memory");
        sheet.lines.push(b'\n');
    }
}
