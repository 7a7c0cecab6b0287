//! Commits steps.

use std::fs;
use std::io;
use std::path::Path;

use ahash::{AHashMap, AHashSet};
use jiff::Timestamp;
use rusqlite::{CachedStatement, Connection, OptionalExtension, params};
use tempfile::TempPath;
use uuid::Uuid;

use super::database::{Database, Result, count, state_number};
use crate::Body;
use crate::host::file::sync_folder;
use crate::host::spool::LARGE;
use crate::host::store::{Committed, Delivery, Entry, InstanceChange, Queue, State, Step, Stored};

/// About how many new deliveries stay in memory until they are taken, and the most bytes in each.
const FRESH_COUNT: usize = 1024;
const FRESH_SIZE: u64 = 8 << 10;

/// One caller's steps, and the files that hold their large bodies.
pub(super) struct Batch {
    steps: Vec<Step>,
    /// By the places of the step and its entry. Each is removed again unless the commit keeps it.
    files: AHashMap<(usize, usize), BodyFile>,
}

/// A large body's name in the store, and the guard that removes its file.
type BodyFile = (String, std::cell::Cell<Option<TempPath>>);

fn kept_bytes(entry: &Entry) -> Option<&Body<'static>> {
    let open = entry
        .deliveries
        .iter()
        .any(|delivery| delivery.state.is_open());
    entry.record.content.as_ref().filter(|_| open)
}

impl Batch {
    pub fn new(steps: Vec<Step>) -> Batch {
        Batch {
            steps,
            files: AHashMap::new(),
        }
    }

    /// Whether it has a body that is large or not in memory.
    pub fn needs_disk(&self) -> bool {
        let entries = self.steps.iter().flat_map(|step| &step.entries);
        entries
            .filter_map(kept_bytes)
            .any(|body| body.len() > LARGE || body.is_in_file())
    }

    /// Streams large bodies to durable files and reads small ones, so the store's thread need not.
    pub fn load(&mut self, bodies: &Path) -> io::Result<()> {
        for (step_at, step) in self.steps.iter_mut().enumerate() {
            for (entry_at, entry) in step.entries.iter_mut().enumerate() {
                match kept_bytes(entry) {
                    Some(body) if body.len() > LARGE => {
                        let name = Uuid::new_v4().to_string();
                        let mut builder = tempfile::Builder::new();
                        let mut file = builder.prefix(&name).rand_bytes(0).tempfile_in(bodies)?;
                        body.write_to(file.as_file_mut())?;
                        file.as_file().sync_all()?;
                        let path = Some(file.into_temp_path());
                        self.files.insert((step_at, entry_at), (name, path.into()));
                    }
                    Some(body) => entry.record.content = Some(body.bytes()?.into_owned().into()),
                    None => {}
                }
            }
        }
        if self.files.is_empty() {
            Ok(())
        } else {
            sync_folder(bodies)
        }
    }
}

/// One transaction's statements, and what must follow if it commits.
struct Writer<'a> {
    connection: &'a Connection,
    published: Timestamp,
    now: i64,
    add_message: CachedStatement<'a>,
    add_content: CachedStatement<'a>,
    add_delivery: CachedStatement<'a>,
    set_delivery: CachedStatement<'a>,
    find_spent: CachedStatement<'a>,
    drop_content: CachedStatement<'a>,
    counts: AHashMap<(Queue, State), i64>,
    spent_files: Vec<String>,
    fresh: Vec<Stored>,
}

impl Database {
    /// Commits all the batches at once, or if that fails each alone: on a full disk, one that only
    /// finishes deliveries may still fit.
    pub fn commit_group(&mut self, batches: &[Batch]) -> Vec<Result<Vec<Committed>>> {
        if batches.is_empty() {
            return Vec::new();
        }
        match self.commit(batches) {
            Ok(all) => all.into_iter().map(Ok).collect(),
            Err(fault) => {
                // Writing the log back lets it start again from its beginning.
                let _ = self
                    .connection
                    .execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
                match batches {
                    [_] => vec![Err(fault)],
                    _ => batches
                        .chunks(1)
                        .map(|one| Ok(self.commit(one)?.remove(0)))
                        .collect(),
                }
            }
        }
    }

    fn commit(&mut self, batches: &[Batch]) -> Result<Vec<Vec<Committed>>> {
        let transaction = self.connection.unchecked_transaction()?;
        let mut writer = Writer::new(&self.connection)?;
        let mut results = Vec::with_capacity(batches.len());
        for batch in batches {
            let steps = (0..batch.steps.len()).map(|at| writer.step(batch, at));
            results.push(steps.collect::<Result<Vec<_>>>()?);
        }
        transaction.commit()?;

        if self.fresh.len() > FRESH_COUNT {
            self.fresh.clear();
        }
        // Only its own lane changes a waiting delivery, after taking it, so none of these goes stale.
        let fresh = writer.fresh.drain(..).take(FRESH_COUNT);
        self.fresh
            .extend(fresh.map(|it| ((it.delivery.queue.clone(), it.key), it)));

        let mut woken = AHashSet::new();
        for (batch, results) in batches.iter().zip(&results) {
            for (&(step, _), (_, path)) in &batch.files {
                if let (Committed::Done, Some(mut path)) = (&results[step], path.take()) {
                    path.disable_cleanup(true);
                }
            }
            let updates = batch.steps.iter().flat_map(|step| &step.updates);
            for update in updates.filter(|update| !update.keep_lease) {
                let queue = &update.delivery.queue;
                if let Some(leases) = self.leases.get_mut(queue) {
                    leases.remove(&update.key);
                }
                if update.delivery.state == State::Waiting {
                    woken.insert(queue);
                }
            }
        }
        for (&(ref queue, state), &change) in &writer.counts {
            count(&mut self.depths, queue, state, change);
            if state == State::Waiting {
                woken.insert(queue);
            }
        }
        for name in &writer.spent_files {
            // One that stays is removed when a host next starts.
            let _ = fs::remove_file(self.bodies.join(name));
        }
        self.announce(woken);
        Ok(results)
    }
}

impl<'a> Writer<'a> {
    fn new(connection: &'a Connection) -> Result<Writer<'a>> {
        let prepare = |sql| connection.prepare_cached(sql);
        let published = Timestamp::now();
        Ok(Writer {
            connection,
            published,
            now: published.as_microsecond(),
            add_message: prepare(
                "INSERT INTO message (id, published, tracked) VALUES (?1, ?2, ?3)",
            )?,
            add_content: prepare("INSERT INTO content VALUES (?1, ?2, ?3, ?4)")?,
            add_delivery: prepare(
                "INSERT INTO delivery VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
            )?,
            set_delivery: prepare(
                "UPDATE delivery SET state = ?3, time = ?4, due = ?5, attempts = ?6, progress = ?7,
                     mark = ?8, kind = ?9, note = ?10, instance = ?11, resumable = ?12
                 WHERE message = ?1 AND queue = ?2 AND state = ?13",
            )?,
            find_spent: prepare(
                "SELECT file FROM content WHERE message = ?1
                 AND NOT EXISTS (SELECT 1 FROM delivery WHERE message = ?1 AND +state < 3)",
            )?,
            drop_content: prepare("DELETE FROM content WHERE message = ?1")?,
            counts: AHashMap::new(),
            spent_files: Vec::new(),
            fresh: Vec::new(),
        })
    }

    fn step(&mut self, batch: &Batch, at: usize) -> Result<Committed> {
        let step = &batch.steps[at];
        if let Some(receipt) = &step.receipt {
            let key = receipt.key.as_bytes();
            let known = self
                .connection
                .prepare_cached("SELECT value FROM receipt WHERE key = ?1 AND expires >= ?2")?
                .query_row(params![key, self.now], |row| row.get(0))
                .optional()?;
            if let Some(value) = known {
                return Ok(Committed::Repeat(value));
            }
            self.run(
                "INSERT OR REPLACE INTO receipt VALUES (?1, ?2, ?3)",
                params![key, receipt.expires.as_microsecond(), receipt.value],
            )?;
        }
        for update in &step.updates {
            let (key, delivery) = (update.key as i64, &update.delivery);
            if put(&mut self.set_delivery, key, delivery, Some(update.from))? == 0 {
                continue;
            }
            self.count(&delivery.queue, update.from, -1);
            self.count(&delivery.queue, delivery.state, 1);
            if !delivery.state.is_open()
                && let Some(file) = self
                    .find_spent
                    .query_row([key], |row| row.get::<_, Option<String>>(0))
                    .optional()?
            {
                self.drop_content.execute([key])?;
                self.spent_files.extend(file);
            }
        }
        for (entry_at, entry) in step.entries.iter().enumerate() {
            let file = batch
                .files
                .get(&(at, entry_at))
                .map(|(name, _)| name.as_str());
            self.add(entry, file)?;
        }
        step.instances
            .iter()
            .try_for_each(|change| self.change(change))?;
        for key in &step.forget {
            self.run("DELETE FROM receipt WHERE key = ?1", [key.as_bytes()])?;
        }
        Ok(Committed::Done)
    }

    fn add(&mut self, entry: &Entry, file: Option<&str>) -> Result<()> {
        let record = &entry.record;
        let key =
            self.add_message
                .insert(params![record.id.as_bytes(), self.now, record.tracked])?;
        if let Some(body) = kept_bytes(entry) {
            let bytes = file.is_none().then(|| body.bytes()).transpose()?;
            self.add_content
                .execute(params![key, file, record.rest, bytes.as_deref()])?;
        }
        for delivery in &entry.deliveries {
            put(&mut self.add_delivery, key, delivery, None)?;
            if delivery.state == State::Waiting && record.size() <= FRESH_SIZE {
                self.fresh.push(Stored {
                    key: key as u64,
                    published: self.published,
                    record: record.clone(),
                    delivery: delivery.clone(),
                });
            }
            self.count(&delivery.queue, delivery.state, 1);
        }
        Ok(())
    }

    fn change(&self, change: &InstanceChange) -> Result<()> {
        let id = change.id.as_bytes();
        match &change.state {
            Some(state) => self.run(
                "INSERT INTO instance VALUES (?1, ?2, ?3)
                 ON CONFLICT (id) DO UPDATE SET deadline = ?2, state = ?3",
                params![id, change.deadline.map(Timestamp::as_microsecond), state],
            )?,
            None => self.run("DELETE FROM instance WHERE id = ?1", [id])?,
        }
        for key in &change.freed {
            self.run("DELETE FROM correlation WHERE key = ?1", [key])?;
        }
        for key in &change.claimed {
            self.run(
                "INSERT OR REPLACE INTO correlation VALUES (?1, ?2)",
                [key, id],
            )?;
        }
        Ok(())
    }

    fn count(&mut self, queue: &Queue, state: State, change: i64) {
        if state.is_open() {
            *self.counts.entry((queue.clone(), state)).or_default() += change;
        }
    }

    fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

/// Runs a statement that takes a delivery's columns in order, and for an update its former state.
fn put(
    statement: &mut CachedStatement<'_>,
    key: i64,
    delivery: &Delivery,
    from: Option<State>,
) -> Result<usize> {
    let values = params![
        key,
        delivery.queue.to_string(),
        state_number(delivery.state),
        delivery.time.as_microsecond(),
        delivery.due.map_or(0, Timestamp::as_microsecond),
        delivery.attempts,
        delivery.progress as i64,
        delivery.mark,
        delivery.kind,
        delivery.note,
        delivery.instance.map(Uuid::into_bytes),
        delivery.resumable,
        from.map(state_number),
    ];
    Ok(statement.execute(&values[..values.len() - usize::from(from.is_none())])?)
}
