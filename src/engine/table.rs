//! The instances in memory, and the turns that threads take on them.
//!
//! A step first locks every key that its message could find or start an instance under, whether or
//! not there is one. So two first messages cannot both find nothing, and a second message waits for
//! the first one's step. A thread waits only while it has no key locked, so there is no deadlock.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;
use crossbeam::utils::CachePadded;
use jiff::Timestamp;
use uuid::Uuid;

use crate::Message;
use crate::context::Kept;
use crate::orchestration::{CorrelationKey, Instance};
use crate::os::lock;

/// A shard's mutex is held only to read or change a slot, never during a step, so no code of the
/// user's can poison it.
const SHARDS: usize = 64;

/// A held body up to this size is copied out of its file, which would otherwise have to stay open.
const SMALL_BODY: u64 = 64 << 10;

/// A shard, and what tells waiting threads that one of its slots is free.
type Guarded = CachePadded<(Mutex<Shard>, Condvar)>;

pub(super) struct Table {
    shards: Box<[Guarded]>,
    /// Counts the messages that have been held, which gives them one order.
    arrivals: CachePadded<AtomicU64>,
}

#[derive(Default)]
pub(super) struct Shard {
    slots: AHashMap<CorrelationKey, Slot>,
    /// A timer stays when its deadline changes, and is checked against the instance when it is due.
    timers: BinaryHeap<Reverse<Timer>>,
    /// What each instance has sent that is not yet published. One thread at a time empties each.
    outboxes: AHashMap<Uuid, VecDeque<Message<'static>>>,
    waiting_threads: usize,
}

/// A deadline in microseconds, and the home of the instance that set it.
pub(super) type Timer = (i64, CorrelationKey);

#[derive(Default)]
pub(super) struct Slot {
    pub content: Content,
    pub held: Vec<Held>,
    is_locked: bool,
}

/// A message's number among all that were held, and the message.
pub(super) type Held = (u64, Kept);

#[derive(Clone, Default)]
pub(super) enum Content {
    /// Only while the slot is locked.
    #[default]
    Empty,
    /// An instance lives under its first key, or under its id if it started with none.
    Home(Instance),
    /// Its other keys lead there.
    Alias(CorrelationKey),
}

/// A key that leads to `instance`.
pub(super) fn address(instance: &Instance) -> CorrelationKey {
    let by_id = || CorrelationKey::from_bytes(instance.id().into_bytes());
    instance.keys().next().unwrap_or_else(by_id)
}

impl Table {
    pub fn new() -> Table {
        Table {
            shards: (0..SHARDS).map(|_| CachePadded::default()).collect(),
            arrivals: CachePadded::default(),
        }
    }

    /// Locks `key` and gives what it holds, or if another thread has it, gives that as an error.
    #[inline]
    pub fn try_lock(&self, key: CorrelationKey) -> Result<Content, Content> {
        let mut shard = self.shard(key.to_bytes());
        let slot = shard.slots.entry(key).or_default();
        match std::mem::replace(&mut slot.is_locked, true) {
            false => Ok(slot.content.clone()),
            true => Err(slot.content.clone()),
        }
    }

    /// Returns once `key` has been seen unlocked.
    pub fn wait_for(&self, key: CorrelationKey) {
        let mut shard = self.shard(key.to_bytes());
        while shard.slots.get(&key).is_some_and(|slot| slot.is_locked) {
            shard.waiting_threads += 1;
            let woken = self.pair(key.to_bytes()).1.wait(shard);
            shard = woken.unwrap_or_else(PoisonError::into_inner);
            shard.waiting_threads -= 1;
        }
    }

    /// Makes a last change to the slot of `key` and unlocks it. The change may set a timer.
    #[inline]
    pub fn unlock(&self, key: CorrelationKey, change: impl FnOnce(&mut Slot) -> Option<Timestamp>) {
        let mut shard = self.shard(key.to_bytes());
        let deadline = shard.change(key, |slot| {
            slot.is_locked = false;
            change(slot)
        });
        if let Some(deadline) = deadline {
            shard.set_timer((deadline.as_microsecond(), key));
        }
        if shard.waiting_threads > 0 {
            self.pair(key.to_bytes()).1.notify_all();
        }
    }

    /// Reads or changes the slot of `key`, leaving its lock alone.
    pub fn change<T>(&self, key: CorrelationKey, change: impl FnOnce(&mut Slot) -> T) -> T {
        self.shard(key.to_bytes()).change(key, change)
    }

    pub fn arrival(&self, message: &Message<'_>) -> Held {
        let number = self.arrivals.fetch_add(1, Ordering::Relaxed);
        let body = message.body();
        if body.as_slice().is_none()
            && body.len() <= SMALL_BODY
            && let Ok(bytes) = body.bytes()
        {
            let (context, parts) = (message.context().to_static(), message.attached().clone());
            let copy = Message::with_parts(message.id(), context, bytes.into_owned().into(), parts);
            return (number, Kept::new(&copy));
        }
        (number, Kept::new(message))
    }

    /// Adds to the outbox of `sender`, and says whether it falls to this thread to empty it.
    pub fn post(&self, sender: Uuid, messages: Vec<Message<'static>>) -> bool {
        match self.shard(sender.into_bytes()).outboxes.entry(sender) {
            Entry::Occupied(outbox) => {
                outbox.into_mut().extend(messages);
                false
            }
            Entry::Vacant(place) => {
                place.insert(messages.into());
                true
            }
        }
    }

    /// The next message of `sender` to publish. With `None`, this thread's duty is over.
    pub fn collect(&self, sender: Uuid) -> Option<Message<'static>> {
        let outboxes = &mut self.shard(sender.into_bytes()).outboxes;
        let message = outboxes.get_mut(&sender)?.pop_front();
        if message.is_none() {
            outboxes.remove(&sender);
        }
        message
    }

    /// Takes out the timers that are due, the earliest last.
    pub fn take_due(&self, now: Timestamp) -> Vec<Timer> {
        let mut due = Vec::new();
        for mut shard in self.all_shards() {
            while let Some(timer) = shard.first_timer()
                && timer.0 <= now.as_microsecond()
            {
                shard.timers.pop();
                due.push(timer);
            }
        }
        due.sort_unstable_by_key(|&timer| Reverse(timer));
        due
    }

    pub fn put_back(&self, timer: Timer) {
        self.shard(timer.1.to_bytes()).set_timer(timer);
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let firsts = self.all_shards().filter_map(|mut it| it.first_timer());
        Timestamp::from_microsecond(firsts.min()?.0).ok()
    }

    pub fn instances(&self) -> Vec<Instance> {
        let mut all = Vec::new();
        for shard in self.all_shards() {
            all.extend(
                shard
                    .slots
                    .values()
                    .filter_map(|slot| slot.content.instance().cloned()),
            );
        }
        all.sort_by_cached_key(Instance::id);
        all
    }

    fn all_shards(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|pair| lock(&pair.0))
    }

    #[inline]
    fn shard(&self, hash: [u8; 16]) -> MutexGuard<'_, Shard> {
        lock(&self.pair(hash).0)
    }

    #[inline]
    fn pair(&self, hash: [u8; 16]) -> &(Mutex<Shard>, Condvar) {
        &self.shards[usize::from(hash[0]) % SHARDS]
    }
}

impl Content {
    pub fn instance(&self) -> Option<&Instance> {
        match self {
            Content::Home(instance) => Some(instance),
            _ => None,
        }
    }
}

impl Shard {
    #[inline]
    fn change<T>(&mut self, key: CorrelationKey, change: impl FnOnce(&mut Slot) -> T) -> T {
        let Entry::Occupied(mut entry) = self.slots.entry(key) else {
            unreachable!("a key has a slot while it is locked or leads to an instance");
        };
        let slot = entry.get_mut();
        let result = change(slot);
        if !slot.is_locked && matches!(slot.content, Content::Empty) {
            entry.remove();
        }
        result
    }

    fn set_timer(&mut self, timer: Timer) {
        self.timers.push(Reverse(timer));
        // Sweeping when half are stale keeps the heap in proportion, at a constant cost for each.
        if self.timers.len() > 2 * self.slots.len() + 16 {
            let mut timers = std::mem::take(&mut self.timers).into_vec();
            timers.retain(|&Reverse(timer)| self.is_set(timer));
            timers.sort_unstable();
            timers.dedup();
            self.timers = timers.into();
        }
    }

    fn first_timer(&mut self) -> Option<Timer> {
        while !self.is_set(self.timers.peek()?.0) {
            self.timers.pop();
        }
        Some(self.timers.peek()?.0)
    }

    fn is_set(&self, (due, home): Timer) -> bool {
        let deadline = || self.slots.get(&home)?.content.instance()?.deadline();
        deadline().is_some_and(|deadline| deadline.as_microsecond() == due)
    }
}
