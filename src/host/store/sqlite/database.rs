//! The connection, and what its thread keeps beside it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ahash::{AHashMap, AHashSet};
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, params};

use super::Shared;
use crate::host::lock;
use crate::host::store::{Depth, Depths, Queue, State, Stored};

/// How many rows or pages one round of tidying deals with, so that commits never wait long.
const TIDY_ROUND: i64 = 2000;

/// Free pages that are kept for the next messages instead of being given back.
const SPARE_PAGES: i64 = 128;

/// The states in the order of their numbers in the store.
const STATES: [State; 7] = [
    State::Waiting,
    State::Held,
    State::Suspended,
    State::Delivered,
    State::Terminated,
    State::Reported,
    State::Routed,
];

pub(super) fn state_number(state: State) -> i64 {
    let number = STATES.iter().position(|&known| known == state);
    number.expect("every state is listed") as i64
}

pub(super) fn numbered_state(number: i64) -> Result<State> {
    let state = usize::try_from(number).ok().and_then(|at| STATES.get(at));
    state.copied().ok_or_else(damaged)
}

/// An I/O error that `?` also makes from SQLite's.
#[derive(Debug)]
pub(super) struct Fault(io::Error);

pub(super) type Result<T> = std::result::Result<T, Fault>;

pub(super) fn damaged() -> Fault {
    Fault(io::Error::new(
        io::ErrorKind::InvalidData,
        "the store is damaged",
    ))
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => io::ErrorKind::StorageFull,
            _ => io::ErrorKind::Other,
        };
        Fault(io::Error::new(kind, error))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault(error)
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> io::Error {
        fault.0
    }
}

/// Keeps a second host out for as long as it lives.
pub(super) struct HostLock(pub File);

impl Drop for HostLock {
    fn drop(&mut self) {
        // Closing alone would not do while a child process, between fork and exec, shares the file.
        let _ = self.0.unlock();
    }
}

/// How far tidying has come since it last began at the oldest message.
pub(super) struct Sweep {
    began: Instant,
    key: i64,
    /// Messages that were passed over because they are still open.
    spared: u32,
}

impl Sweep {
    pub fn new() -> Sweep {
        Sweep {
            began: Instant::now(),
            key: 0,
            spared: 0,
        }
    }
}

pub(super) struct Database {
    pub connection: Connection,
    pub bodies: PathBuf,
    pub shared: Arc<Shared>,
    pub leases: AHashMap<Queue, AHashSet<u64>>,
    /// Small deliveries that were just stored, so that a lane which keeps up need not read them back.
    pub fresh: AHashMap<(Queue, u64), Stored>,
    pub depths: Depths,
    /// SQLite's count of changes by other connections, when `depths` was last counted.
    pub outside_version: Option<i64>,
    pub sweep: Sweep,
    /// Last, so that it is dropped after the connection.
    pub host_lock: Option<HostLock>,
}

impl Database {
    /// Counts the open deliveries afresh, if another process has changed the store.
    pub fn notice_outside_changes(&mut self) -> Result<()> {
        let version = Some(self.number("PRAGMA data_version")?);
        if version == self.outside_version {
            return Ok(());
        }
        let mut depths = Depths::new();
        let mut statement = self.connection.prepare_cached(
            "SELECT state, queue, count(*) FROM delivery WHERE state < 3 GROUP BY state, queue",
        )?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let queue = Queue::parse(&row.get::<_, String>(1)?).ok_or_else(damaged)?;
            count(
                &mut depths,
                &queue,
                numbered_state(row.get(0)?)?,
                row.get(2)?,
            );
        }
        (self.depths, self.outside_version) = (depths, version);
        self.announce(self.depths.keys());
        Ok(())
    }

    /// Publishes the depths, and wakes those who wait on `queues`.
    pub fn announce<'a>(&self, queues: impl IntoIterator<Item = &'a Queue>) {
        *lock(&self.shared.depths) = Arc::new(self.depths.clone());
        let bells = lock(&self.shared.bells);
        for bell in queues.into_iter().filter_map(|queue| bells.get(queue)) {
            bell.notify_one();
        }
    }

    /// One round of a sweep from the oldest message to the first that is to be kept.
    pub fn tidy(&mut self, before: Timestamp, keep: u64) -> Result<bool> {
        let latest = self.number("SELECT coalesce(max(key), 0) FROM message")?;
        let surplus = latest.saturating_sub(keep.try_into().unwrap_or(i64::MAX));
        let expired: Vec<i64> = self
            .connection
            .prepare_cached(
                "SELECT key, published FROM message WHERE key > ?1 ORDER BY key LIMIT ?2",
            )?
            .query_map([self.sweep.key, TIDY_ROUND], |row| {
                Ok((row.get(0)?, row.get::<_, i64>(1)?))
            })?
            .map_while(|row| match row {
                Ok((key, time)) if key > surplus && time >= before.as_microsecond() => None,
                row => Some(row.map(|(key, _)| key)),
            })
            .collect::<rusqlite::Result<_>>()?;
        // The latest message always stays, so that no key is ever used twice.
        let last = expired
            .last()
            .map_or(self.sweep.key, |&last| last.min(latest - 1));

        let transaction = self.connection.unchecked_transaction()?;
        let mut deleted = 0;
        for (table, key) in [("delivery", "message"), ("message", "key")] {
            let sql = format!(
                "DELETE FROM {table} WHERE {key} > ?1 AND {key} <= ?2
                 AND NOT EXISTS (SELECT 1 FROM content WHERE content.message = {table}.{key})"
            );
            deleted = transaction
                .prepare_cached(&sql)?
                .execute([self.sweep.key, last])?;
        }
        let receipts = transaction
            .prepare_cached(
                "DELETE FROM receipt WHERE key IN (SELECT key FROM receipt WHERE expires < ?1 LIMIT ?2)",
            )?
            .execute(params![Timestamp::now().as_microsecond(), TIDY_ROUND])?;
        let free = self.number("PRAGMA freelist_count")? - SPARE_PAGES;
        if free > 0 {
            // The pragma frees one page for each row that is read from it.
            transaction.pragma(None, "incremental_vacuum", free.min(TIDY_ROUND), |_| Ok(()))?;
        }
        transaction.commit()?;

        let more = expired.len().max(receipts) as i64 == TIDY_ROUND || free > TIDY_ROUND;
        self.sweep.key = last;
        self.sweep.spared = self
            .sweep
            .spared
            .saturating_add(expired.len().saturating_sub(deleted) as u32);
        // The more old messages are open, the less often they are all looked at again.
        if !more && self.sweep.began.elapsed() > Duration::from_micros(100) * self.sweep.spared {
            self.sweep = Sweep::new();
        }
        if free > 0 && !more {
            // The file shrinks only when the log is written back to it.
            self.connection
                .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        Ok(more)
    }

    pub fn number(&self, sql: &str) -> Result<i64> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row([], |row| row.get(0))?)
    }
}

/// Adds `change` to the number of deliveries that are in `state` on `queue`.
pub(super) fn count(depths: &mut Depths, queue: &Queue, state: State, change: i64) {
    let depth = depths.entry(queue.clone()).or_default();
    match state {
        State::Waiting => depth.waiting = depth.waiting.saturating_add_signed(change),
        State::Held => depth.held = depth.held.saturating_add_signed(change),
        State::Suspended => depth.suspended = depth.suspended.saturating_add_signed(change),
        _ => {}
    }
    if *depth == Depth::default() {
        depths.remove(queue);
    }
}
