//! Changes the index in place while readers match.
//!
//! A new subscription is filed at once, but belongs only to versions not yet published. One that
//! ends goes in three steps: it leaves the next version; once no reader has an older version, its
//! rows are withdrawn; once no reader can be among those rows, it is freed.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attribute::{self, Attribute};
use super::bucket::{self, Editor};
use super::memory::{Hub, Kind, Link, Orphan, Record};
use super::notes::{self, Place};
use super::plan::{Filing, Planner};
use super::program::{self, Program};
use super::sync::Ordering;
use super::table::{Loads, OldShard};
use super::{Shared, SubscriptionId};
use crate::filter::Filter;

/// A long batch frees what it has replaced each time that this many nodes have gathered.
const SWEEP: usize = 64;
/// So many ended subscriptions are worth a short wait for the readers to move on.
const BACKLOG: usize = 1024;
const PATIENCE: Duration = Duration::from_millis(2);

enum Garbage {
    Node(Link),
    Shard(OldShard),
}

/// The one writer of a [`Shared`]. Every link that it holds or finds there is live.
pub(super) struct Writer<T> {
    shared: Arc<Shared>,
    /// The version that the changes so far add up to.
    clock: u64,
    /// The record of each current subscription, by slot.
    records: Vec<Link>,
    vacant: Vec<u32>,
    /// How many steps of filed programs name each attribute.
    uses: Vec<usize>,
    /// The changes since the last version, oldest first.
    added: Vec<Link>,
    removed: Vec<Link>,
    // These three are in order of their epoch stamps.
    ended: VecDeque<(u64, Link)>,
    withdrawn: VecDeque<(u64, Link)>,
    garbage: VecDeque<(u64, Garbage)>,
    next_sweep: usize,
    loads: Loads,
    planner: Planner,
    editor: Editor,
    words: Vec<u64>,
    payloads: PhantomData<T>,
}

impl<T> Writer<T> {
    /// # Safety
    /// `shared` is new, and gets no other writer. Its readers take its records to hold a `T`, and
    /// are gone before the writer is dropped.
    pub unsafe fn new(shared: Arc<Shared>) -> Self {
        Writer {
            clock: 0,
            records: Vec::new(),
            vacant: Vec::new(),
            uses: vec![0; shared.wants.len()],
            added: Vec::new(),
            removed: Vec::new(),
            ended: VecDeque::new(),
            withdrawn: VecDeque::new(),
            garbage: VecDeque::new(),
            next_sweep: SWEEP,
            loads: Loads::default(),
            planner: Planner::new(shared.wants.len()),
            editor: Editor::default(),
            words: Vec::new(),
            payloads: PhantomData,
            shared,
        }
    }

    pub fn len(&self) -> usize {
        self.records.len() - self.vacant.len()
    }

    /// The records of the current subscriptions, in no order.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.records.iter().copied().filter(|&l| l != Link::NONE)
    }

    pub fn link(&self, id: SubscriptionId) -> Option<Link> {
        let link = *self.records.get(id.slot as usize)?;
        (link != Link::NONE && self.record(link).id() == id).then_some(link)
    }

    pub fn is_once(&self, id: SubscriptionId) -> Option<bool> {
        self.link(id).map(|link| self.record(link).is_once())
    }

    fn record(&self, link: Link) -> Record<'_, T> {
        // SAFETY: the writer's links are live, and it frees none while it is borrowed.
        unsafe { Record::at(link) }
    }

    pub fn next_id(&mut self) -> SubscriptionId {
        let slot = self
            .vacant
            .last()
            .map_or(self.records.len(), |&s| s as usize);
        SubscriptionId {
            serial: self.clock + 1,
            slot: u32::try_from(slot).expect("an index takes up to 2^32 subscriptions"),
        }
    }

    /// Adds a subscription under the id that [`Writer::next_id`] gave, or one of an older index.
    pub fn add(&mut self, id: SubscriptionId, filter: &Filter, once: bool, payload: T) {
        let shared = &*self.shared;
        self.words.clear();
        program::compile(
            &mut self.words,
            &filter.expr,
            &shared.schema,
            filter.compare,
        );
        let program = self.words.len();
        // SAFETY: this is the writer.
        unsafe { self.planner.plan(shared, Program(&self.words), once) };
        notes::write(&mut self.words, filter, &self.planner.filings);
        let record = Record::allocate(id, once, payload, &self.words, program);
        Program(&self.words[..program]).for_each_attribute(&mut |attribute: Attribute| {
            self.uses[attribute.index()] += 1;
            shared.wants[attribute.index()].name();
        });

        self.clock = self.clock.max(id.serial);
        self.vacant.pop_if(|slot| *slot == id.slot);
        if self.records.len() <= id.slot as usize {
            self.records.resize(id.slot as usize + 1, Link::NONE);
        }
        self.records[id.slot as usize] = record;
        self.added.push(record);
        for at in 0..self.planner.filings.len() {
            match self.planner.filings[at] {
                Filing::Hub { key, classes } => self.enter_hub(key, classes),
                Filing::Row(key, mut row) => {
                    row.record = record.starting_later(row.record.starts_later());
                    // SAFETY: `edit` gives the rows of a live bucket.
                    self.edit(key, |editor, rows| unsafe { editor.insert(rows, row) });
                }
            }
        }
    }

    /// After adding subscriptions of an older index: reuses the slots between theirs, and keeps
    /// new ids apart from all that it gave out.
    pub fn succeed(&mut self, older: &Writer<T>) {
        self.clock = self.clock.max(older.clock);
        let slots = (0..self.records.len() as u32).rev();
        self.vacant = slots
            .filter(|&s| self.records[s as usize] == Link::NONE)
            .collect();
    }

    pub fn remove(&mut self, id: SubscriptionId) -> bool {
        let Some(link) = self.link(id) else {
            return false;
        };
        self.clock += 1;
        self.record(link).end_at(self.clock);
        self.records[id.slot as usize] = Link::NONE;
        self.vacant.push(id.slot);
        self.removed.push(link);
        true
    }

    /// Takes back the changes since the last version.
    pub fn undo(&mut self) {
        let version = self.shared.version.load(Ordering::Relaxed);
        let removed = std::mem::take(&mut self.removed);
        for link in std::mem::take(&mut self.added) {
            self.remove(self.record(link).id());
            self.record(link).end_at(0);
        }
        for link in removed {
            let id = self.record(link).id();
            if id.serial <= version {
                self.record(link).end_at(u64::MAX);
                self.records[id.slot as usize] = link;
            } else {
                self.removed.push(link);
            }
        }
        self.vacant
            .retain(|&slot| self.records[slot as usize] == Link::NONE);
    }

    /// Publishes the changes as one version. Gives the records that nobody can reach any more, so
    /// that their payloads can be dropped outside the lock.
    pub fn commit(&mut self) -> Vec<Orphan<T>> {
        if self.shared.version.load(Ordering::Relaxed) != self.clock {
            self.shared.version.store(self.clock, Ordering::Release);
        }
        let stamp = self.shared.epochs.stamp();
        let is_large = self.removed.len() >= BACKLOG;
        self.ended
            .extend(self.removed.drain(..).map(|link| (stamp, link)));
        self.added.clear();

        let mut orphans = Vec::new();
        self.reclaim(&mut orphans);
        // What is left waits for the next change, which may never come.
        if is_large {
            let deadline = Instant::now() + PATIENCE;
            while self.ended.len() + self.withdrawn.len() > 0 && Instant::now() < deadline {
                std::thread::yield_now();
                self.reclaim(&mut orphans);
            }
        }
        self.trim();
        orphans
    }

    fn reclaim(&mut self, orphans: &mut Vec<Orphan<T>>) {
        if !self.ended.is_empty() {
            let safe = self.shared.epochs.advance();
            while let Some(link) = pop_before(&mut self.ended, safe) {
                self.withdraw(link);
            }
        }
        if !self.withdrawn.is_empty() || self.garbage.len() >= self.next_sweep {
            let safe = self.sweep();
            while let Some(link) = pop_before(&mut self.withdrawn, safe) {
                // SAFETY: its rows were withdrawn before the epoch that every reader has reached.
                orphans.push(unsafe { Orphan::new(link) });
            }
        }
    }

    /// Frees the nodes that no reader can be in, and gives the stamp below which that holds.
    fn sweep(&mut self) -> u64 {
        let safe = self.shared.epochs.advance();
        while let Some(garbage) = pop_before(&mut self.garbage, safe) {
            // SAFETY: it was withdrawn before the epoch that every reader has reached.
            unsafe { garbage.free() };
        }
        self.next_sweep = self.garbage.len() + SWEEP;
        safe
    }

    /// Gives back the room that one large change took.
    fn trim(&mut self) {
        if self.added.capacity().max(self.withdrawn.capacity()) > 4 * BACKLOG {
            self.added.shrink_to(BACKLOG);
            self.removed.shrink_to(BACKLOG);
            self.ended.shrink_to(BACKLOG.max(2 * self.ended.len()));
            self.withdrawn
                .shrink_to(BACKLOG.max(2 * self.withdrawn.len()));
        }
    }

    fn withdraw(&mut self, link: Link) {
        // SAFETY: the record is freed only after it has joined `withdrawn`, below.
        let record = unsafe { Record::<T>::at(link) };
        for place in notes::places(record.notes()) {
            match place {
                Place::Hub(key) => self.leave_hub(key),
                Place::Row(key, range, is_later) => {
                    let link = link.starting_later(is_later);
                    // SAFETY: `edit` gives the rows of a live bucket.
                    self.edit(key, |editor, rows| unsafe {
                        editor.remove(rows, range, link)
                    });
                }
            }
        }
        record.program().for_each_attribute(&mut |attribute| {
            self.uses[attribute.index()] -= 1;
            if self.uses[attribute.index()] == 0 {
                self.shared.wants[attribute.index()].reset(&mut self.planner.tenants);
            }
        });
        self.withdrawn.push_back((self.shared.epochs.stamp(), link));
    }

    /// Replaces the rows of the bucket at `key`.
    fn edit(&mut self, key: Option<u64>, change: impl FnOnce(&mut Editor, Link) -> Link) {
        let bucket = key.map_or(Link::NONE, |key| self.bucket(key));
        let cell = match key {
            // SAFETY: the writer's links are live.
            Some(_) if bucket.kind() == Kind::Hub => Ok(unsafe { &bucket.hub().rows }),
            Some(key) => Err(key),
            None => Ok(&self.shared.unkeyed),
        };
        let old = cell.map_or(bucket, |cell| Link(cell.load(Ordering::Relaxed)));
        let new = change(&mut self.editor, old);
        match cell {
            Ok(cell) => cell.store(new.0, Ordering::Release),
            Err(key) => self.set_bucket(key, new),
        }
        while let Some(node) = self.editor.replaced.pop() {
            self.retire(Garbage::Node(node));
        }
    }

    fn enter_hub(&mut self, key: u64, classes: u64) {
        let mut bucket = self.bucket(key);
        if bucket.kind() != Kind::Hub {
            bucket = Hub::allocate(bucket);
            self.set_bucket(key, bucket);
        }
        // SAFETY: the writer's links are live.
        let hub = unsafe { bucket.hub() };
        attribute::add(&hub.classes, classes);
        hub.users.fetch_add(1, Ordering::Relaxed);
    }

    fn leave_hub(&mut self, key: u64) {
        let bucket = self.bucket(key);
        assert_eq!(bucket.kind(), Kind::Hub, "a hub lasts while it has users");
        // SAFETY: the writer's links are live.
        let hub = unsafe { bucket.hub() };
        if hub.users.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.set_bucket(key, Link(hub.rows.load(Ordering::Relaxed)));
            self.retire(Garbage::Node(bucket));
        }
    }

    fn bucket(&self, key: u64) -> Link {
        // SAFETY: this is the writer.
        unsafe { self.shared.table.get(key) }
    }

    fn set_bucket(&mut self, key: u64, bucket: Link) {
        // SAFETY: this is the writer, and `loads` has counted all its changes.
        if let Some(old) = unsafe { self.shared.table.set(&mut self.loads, key, bucket) } {
            // A shard is large, so it does not wait for other garbage to gather.
            self.next_sweep = 0;
            self.retire(Garbage::Shard(old));
        }
    }

    /// Takes something that no reader who starts now can reach.
    fn retire(&mut self, garbage: Garbage) {
        self.garbage
            .push_back((self.shared.epochs.stamp(), garbage));
        if self.garbage.len() >= self.next_sweep {
            self.sweep();
        }
    }
}

fn pop_before<I>(queue: &mut VecDeque<(u64, I)>, stamp: u64) -> Option<I> {
    queue.front().filter(|front| front.0 < stamp)?;
    queue.pop_front().map(|(_, item)| item)
}

impl Garbage {
    /// # Safety
    /// No reader is in it.
    unsafe fn free(self) {
        // SAFETY: the caller's promise, and the writer withdrew it.
        unsafe {
            match self {
                Garbage::Node(link) => link.free(),
                Garbage::Shard(shard) => shard.free(),
            }
        }
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        let unkeyed = Link(self.shared.unkeyed.load(Ordering::Relaxed));
        let waiting = self.ended.iter().chain(&self.withdrawn);
        let waiting = waiting.map(|(_, link)| link).chain(&self.removed);
        let records = self.links().chain(waiting.copied());
        // SAFETY: the readers are gone, and each allocation is in just one of these places.
        unsafe {
            let buckets = self.shared.table.links().chain([unkeyed]);
            buckets.for_each(|bucket| bucket::free(bucket));
            records.for_each(|link| drop(Orphan::<T>::new(link)));
            self.garbage
                .drain(..)
                .for_each(|(_, garbage)| garbage.free());
        }
    }
}
