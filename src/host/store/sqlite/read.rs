//! Reads deliveries and instances.

use std::fs::File;
use std::io;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};
use uuid::Uuid;

use super::database::{Database, Result, damaged, numbered_state};
use crate::Body;
use crate::host::spool::Spool;
use crate::host::store::{Delivery, Instances, Queue, Record, Stored, View};

/// How many deliveries, messages or instances make a page.
const PAGE: i64 = 500;

/// A query for what [`Database::stored`] reads. `$content` gives the file and the bytes.
macro_rules! select {
    ($content:literal, $rest:literal) => {
        concat!(
            "SELECT d.*, m.id, m.published, m.tracked, c.rest, ",
            $content,
            " FROM delivery d CROSS JOIN message m ON m.key = d.message
              LEFT JOIN content c ON c.message = d.message ",
            $rest
        )
    };
}

impl Database {
    /// Leases what is due. If that is nothing, also says when the next retry is.
    pub fn take(&mut self, queue: &Queue, budget: u32) -> Result<(Vec<Stored>, Option<Timestamp>)> {
        // One read transaction, so that SQLite takes its locks once.
        self.connection.prepare_cached("BEGIN")?.execute([])?;
        let found = self.due(queue, budget);
        self.connection.prepare_cached("COMMIT")?.execute([])?;
        let (taken, next) = found?;
        let leases = self.leases.entry(queue.clone()).or_default();
        leases.extend(taken.iter().map(|stored| stored.key));
        Ok((taken, next))
    }

    fn due(&mut self, queue: &Queue, budget: u32) -> Result<(Vec<Stored>, Option<Timestamp>)> {
        let (name, now) = (queue.to_string(), Timestamp::now().as_microsecond());
        let leases = self.leases.get(queue);
        let mut keys = self.connection.prepare_cached(
            "SELECT message, due FROM delivery INDEXED BY delivery_open
             WHERE state < 3 AND state = 0 AND queue = ?1 AND due BETWEEN ?2 AND ?3
             ORDER BY due, message",
        )?;
        let mut one = self.connection.prepare_cached(select!(
            "c.file, c.bytes",
            "WHERE d.message = ?1 AND d.queue = ?2"
        ))?;
        let (mut taken, mut weight, mut next) = (Vec::new(), 0, None);
        for (from, to) in [(1, i64::MAX), (0, 0)] {
            let mut rows = keys.query(params![name, from, to])?;
            while weight < budget
                && let Some(row) = rows.next()?
            {
                let (key, due): (i64, i64) = (row.get(0)?, row.get(1)?);
                if due > now {
                    next = Some(time(due)?);
                    break;
                }
                if !leases.is_some_and(|leases| leases.contains(&(key as u64))) {
                    let stored = match self.fresh.remove(&(queue.clone(), key as u64)) {
                        Some(stored) => stored,
                        None => self
                            .stored(one.query(params![key, name])?.next()?.ok_or_else(damaged)?)?,
                    };
                    weight += stored.weight();
                    taken.push(stored);
                }
            }
        }
        Ok((taken, next))
    }

    pub fn browse(&self, view: &View) -> Result<Vec<Stored>> {
        match view {
            View::Suspended { queue, after } => self.all(
                select!(
                    "NULL, NULL",
                    "WHERE d.state < 3 AND d.state = 2 AND d.queue = ?1 AND d.due = 0
                     AND d.message > ?2 ORDER BY d.message LIMIT ?3"
                ),
                params![queue.to_string(), *after as i64, PAGE],
            ),
            View::Tracked { after } => self.all(
                select!(
                    "NULL, NULL",
                    "WHERE d.message IN (SELECT key FROM message WHERE key > ?1 ORDER BY key LIMIT ?2)
                     ORDER BY d.message, d.queue"
                ),
                [*after as i64, PAGE],
            ),
            View::Held(instance) => self.held(instance),
            View::Message(key) => {
                self.all(select!("c.file, c.bytes", "WHERE d.message = ?1"), [*key as i64])
            }
        }
    }

    pub fn instances(&self, which: &Instances) -> Result<Vec<Vec<u8>>> {
        let prepare = |sql| self.connection.prepare_cached(sql);
        let state = |row: &Row<'_>| row.get(0);
        let states: rusqlite::Result<_> = match which {
            Instances::Keyed(keys) => {
                let mut find = prepare(
                    "SELECT state FROM instance WHERE id = (SELECT instance FROM correlation WHERE key = ?1)",
                )?;
                let found = keys
                    .iter()
                    .map(|key| find.query_row([key], state).optional());
                found.filter_map(|found| found.transpose()).collect()
            }
            Instances::Due(until) => prepare(
                "SELECT state FROM instance WHERE deadline <= ?1 ORDER BY deadline LIMIT ?2",
            )?
            .query_map([until.as_microsecond(), PAGE], state)?
            .collect(),
            Instances::One(id) => prepare("SELECT state FROM instance WHERE id = ?1")?
                .query_map([id.as_bytes()], state)?
                .collect(),
        };
        Ok(states?)
    }

    /// A process may open only so many files, so the large bodies past the first few share a copy.
    fn held(&self, instance: &Uuid) -> Result<Vec<Stored>> {
        const MOST_FILES: usize = 32;
        let mut statement = self.connection.prepare_cached(select!(
            "c.file, c.bytes",
            "WHERE d.state = 1 AND d.instance = ?1 ORDER BY d.time, d.message"
        ))?;
        let (mut all, mut files, mut copy, mut ranges, mut end) =
            (Vec::new(), 0, Spool::default(), Vec::new(), 0);
        for stored in statement.query_and_then([instance.as_bytes()], |row| self.stored(row))? {
            let mut stored = stored?;
            files += usize::from(stored.record.content.as_ref().is_some_and(Body::is_in_file));
            if let Some(body) = stored
                .record
                .content
                .take_if(|it| it.is_in_file() && files > MOST_FILES)
            {
                body.write_to(&mut copy)?;
                ranges.push((all.len(), end..end + body.len()));
                end += body.len();
            }
            all.push(stored);
        }
        let copy = copy.finish()?;
        for (at, range) in ranges {
            all[at].record.content = copy.slice(range);
        }
        Ok(all)
    }

    fn all(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<Stored>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement
            .query_and_then(values, |row| self.stored(row))?
            .collect()
    }

    fn stored(&self, row: &Row<'_>) -> Result<Stored> {
        let content = match row.get::<_, Option<String>>(16)? {
            Some(name) => match File::open(self.bodies.join(name)) {
                // That fails this message, and not all that wait behind it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                file => Some(Body::from_file(file?)?),
            },
            None => row.get::<_, Option<Vec<u8>>>(17)?.map(Body::from),
        };
        let queue = row.get_ref(1)?.as_str().ok().and_then(Queue::parse);
        Ok(Stored {
            key: row.get::<_, i64>(0)? as u64,
            delivery: Delivery {
                queue: queue.ok_or_else(damaged)?,
                state: numbered_state(row.get(2)?)?,
                time: time(row.get(3)?)?,
                due: Some(row.get(4)?)
                    .filter(|&due| due != 0)
                    .map(time)
                    .transpose()?,
                attempts: row.get(5)?,
                progress: row.get::<_, i64>(6)? as u64,
                mark: row.get(7)?,
                kind: row.get(8)?,
                note: row.get(9)?,
                instance: row.get::<_, Option<_>>(10)?.map(Uuid::from_bytes),
                resumable: row.get(11)?,
            },
            published: time(row.get(13)?)?,
            record: Record {
                id: Uuid::from_bytes(row.get(12)?),
                tracked: row.get(14)?,
                rest: row.get::<_, Option<_>>(15)?.unwrap_or_else(|| "{}".into()),
                content,
            },
        })
    }
}

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(|_| damaged())
}
