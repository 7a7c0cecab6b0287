//! What a record holds after its program: where it is filed, so that it can be withdrawn without a
//! search, and for `compare = "sql"` the filter as it was written.

use super::bucket::{EVERYTHING, Row};
use super::plan::Filing;
use super::program::{self, Program};
use crate::context::Schema;
use crate::filter::{Compare, Filter};

/// Somewhere that a subscription is filed.
pub(super) enum Place {
    /// A row's key, its range, and whether its link starts later.
    Row(Option<u64>, (u64, u64), bool),
    Hub(u64),
}

// Each note is a key with its kind in the low bits, which the table does not look at.
const KIND: u64 = 7;
const LATER: u64 = 8;
const ROW: u64 = 0;
/// The row's range follows.
const RANGED_ROW: u64 = 1;
const UNKEYED_ROW: u64 = 2;
const HUB: u64 = 3;
/// Comes first, with a length in place of the key. A program with unfolded strings follows.
const ORIGINAL: u64 = 4;

pub(super) fn write(words: &mut Vec<u64>, filter: &Filter, filings: &[Filing]) {
    if filter.compare == Compare::Sql {
        let start = words.len();
        words.push(0);
        program::compile(words, &filter.expr, &filter.schema, Compare::Exact);
        words[start] = ((words.len() - start - 1) as u64) << 3 | ORIGINAL;
    }
    let note = |key: u64, kind| key & !(KIND | LATER) | kind;
    for filing in filings {
        match *filing {
            Filing::Hub { key, .. } => words.push(note(key, HUB)),
            Filing::Row(key, Row { record, range, .. }) => {
                let later = if record.starts_later() { LATER } else { 0 };
                match key {
                    None => words.push(UNKEYED_ROW | later),
                    Some(key) if range == EVERYTHING => words.push(note(key, ROW | later)),
                    Some(key) => words.extend([note(key, RANGED_ROW | later), range.0, range.1]),
                }
            }
        }
    }
}

fn split(notes: &[u64]) -> (Option<Program<'_>>, &[u64]) {
    match notes {
        [first, rest @ ..] if first & KIND == ORIGINAL => {
            let (original, places) = rest.split_at((first >> 3) as usize);
            (Some(Program(original)), places)
        }
        _ => (None, notes),
    }
}

pub(super) fn places(notes: &[u64]) -> impl Iterator<Item = Place> {
    let mut words = split(notes).1.iter().copied();
    std::iter::from_fn(move || {
        let key = words.next()?;
        let is_later = key & LATER != 0;
        Some(match key & KIND {
            ROW => Place::Row(Some(key), EVERYTHING, is_later),
            RANGED_ROW => Place::Row(Some(key), (words.next()?, words.next()?), is_later),
            UNKEYED_ROW => Place::Row(None, EVERYTHING, is_later),
            _ => Place::Hub(key),
        })
    })
}

/// The filter of a record with this program and these notes.
pub(super) fn filter(program: Program<'_>, notes: &[u64], schema: &Schema) -> Filter {
    let original = split(notes).0;
    Filter {
        schema: schema.clone(),
        compare: original.map_or(Compare::Exact, |_| Compare::Sql),
        expr: original.unwrap_or(program).decompile(schema),
    }
}
