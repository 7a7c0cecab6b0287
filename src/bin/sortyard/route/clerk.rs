//! Deals with each outcome: writes its files, counts it and words its line.

use std::io::Write;

use sortyard::{Error, Outcome};

use super::outbox::Outbox;
use crate::report::{Record, Tally};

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
}

pub struct Clerk<'a> {
    pub lines: Lines,
    pub outbox: Option<&'a Outbox<'a>>,
}

impl Clerk<'_> {
    /// Whether an outcome takes so long that it pays to copy it to another thread.
    pub fn is_slow(&self) -> bool {
        self.outbox.is_some() || self.lines == Lines::Json
    }

    pub fn outcome(&self, source: &str, outcome: &Outcome<'_>, sheet: &mut Sheet) {
        let record = Record::new(source, outcome);
        match self.outbox.map(|outbox| outbox.write(source, outcome)) {
            Some(Err(error)) => self.record(&record.with_error(&error), sheet),
            _ => self.record(&record, sheet),
        }
    }

    pub fn error(&self, source: &str, error: &Error, sheet: &mut Sheet) {
        self.record(&Record::failed(source, error), sheet);
    }

    fn record(&self, record: &Record<'_>, sheet: &mut Sheet) {
        sheet.tally.count(record);
        let written = match self.lines {
            Lines::None => return,
            Lines::Text => write!(sheet.lines, "{record}"),
            Lines::Json => serde_json::to_writer(&mut sheet.lines, record).map_err(Into::into),
        };
        written.expect("a record can always be written to memory");
        sheet.lines.push(b'\n');
    }
}
