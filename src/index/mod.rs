//! The predicate index: finds the subscriptions that a context matches, among millions, while other
//! threads change them. It knows nothing of XML.
//!
//! ```
//! use sortyard::context::{Context, Property, Schema, Type};
//! use sortyard::filter::{Compare, Filter};
//! use sortyard::index::Index;
//!
//! let schema = Schema::new([Property::new("Total", Type::Decimal)])?;
//! let index = Index::new(&schema);
//! index.subscribe(Filter::parse("Total > 1000", &schema, Compare::Exact)?, "big");
//! index.subscribe(Filter::parse("Total < 10", &schema, Compare::Exact)?, "small");
//!
//! let mut context = Context::new(&schema);
//! context.promote("Total", 2500)?;
//! let mut names = Vec::new();
//! index.matcher().for_each_match(&context, |_, name| names.push(*name));
//! assert_eq!(names, ["big"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// `docs/index.md` explains the design. A filter is compiled to a `program`, which alone decides a
// match; everything else only narrows down which programs run.

mod attribute;
#[allow(unsafe_code)]
mod bucket;
mod condition;
mod datum;
mod epoch;
mod estimate;
mod event;
mod like;
#[allow(unsafe_code)]
mod matcher;
#[allow(unsafe_code)]
mod memory;
mod notes;
#[allow(unsafe_code)]
mod plan;
mod program;
#[allow(unsafe_code)]
mod screen;
#[allow(unsafe_code)]
mod search;
mod sync;
#[allow(unsafe_code)]
mod table;
#[cfg(test)]
mod tests;
mod token;
#[allow(unsafe_code)]
mod writer;

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crossbeam::utils::CachePadded;

use self::attribute::{Attribute, Wants};
use self::epoch::Epochs;
use self::memory::{Link, Record};
use self::sync::{AtomicU64, Mutex, MutexGuard, lock};
use self::table::Table;
use self::token::Tokens;
use self::writer::Writer;
use crate::context::Schema;
use crate::filter::Filter;

pub use matcher::Matcher;

/// Names one subscription. Ids rise in order of subscription and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId {
    serial: u64,
    /// Where the writer keeps the record, which spares it a hash table.
    slot: u32,
}

impl fmt::Display for SubscriptionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serial.fmt(f)
    }
}

/// Subscriptions, each a filter and a payload. Clones share them.
///
/// Any thread may change the index; changes take turns, and never hold up a [`Matcher`]. The payload
/// of a subscription that ends is dropped at once, or by a later change if a match is under way.
pub struct Index<T>(Arc<Inner<T>>);

struct Inner<T> {
    shared: Arc<Shared>,
    writer: CachePadded<Mutex<Writer<T>>>,
    /// Readers share the payloads, so an index crosses threads only if they are `Sync` too.
    payloads: PhantomData<T>,
}

/// What readers read.
struct Shared {
    schema: Schema,
    tokens: Tokens,
    wants: Box<[Wants]>,
    table: Table,
    /// The bucket of groups that need no token, which every event visits.
    unkeyed: AtomicU64,
    version: CachePadded<AtomicU64>,
    epochs: Epochs,
}

impl<T> Index<T> {
    /// An empty index, for filters of `schema`.
    pub fn new(schema: &Schema) -> Self {
        Index::with_tokens(schema, Tokens::new())
    }

    #[allow(unsafe_code)]
    fn with_tokens(schema: &Schema, tokens: Tokens) -> Self {
        let shared = Arc::new(Shared {
            schema: schema.clone(),
            tokens,
            wants: (0..Attribute::count(schema))
                .map(|_| Wants::default())
                .collect(),
            table: Table::new(),
            unkeyed: AtomicU64::new(0),
            version: CachePadded::default(),
            epochs: Epochs::default(),
        });
        // SAFETY: `shared` is new, and its readers reach it only through the writer's owner.
        let writer = unsafe { Writer::new(shared.clone()) };
        Index(Arc::new(Inner {
            shared,
            writer: CachePadded::new(Mutex::new(writer)),
            payloads: PhantomData,
        }))
    }

    /// The schema of the index's filters.
    pub fn schema(&self) -> &Schema {
        &self.shared().schema
    }

    /// One thread's means of matching.
    pub fn matcher(&self) -> Matcher<T> {
        Matcher::new(self)
    }

    /// Adds a subscription, which every match that starts later sees.
    ///
    /// # Panics
    /// If the filter has another schema than the index. [`Filter::to_schema`] converts it.
    pub fn subscribe(&self, filter: Filter, payload: T) -> SubscriptionId {
        self.batch(|batch| batch.subscribe(filter, payload))
    }

    /// As [`Index::subscribe`], for a subscription that ends when it is [claimed](Index::claim),
    /// such as that of an instance waiting for a reply.
    pub fn subscribe_once(&self, filter: Filter, payload: T) -> SubscriptionId {
        self.batch(|batch| batch.subscribe_once(filter, payload))
    }

    /// Removes a subscription, and says whether it was there. No match that starts later sees it.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.batch(|batch| batch.unsubscribe(id))
    }

    /// Ends the one-shot subscriptions among `ids`, all or none: if any of `ids` is gone, nothing
    /// changes and the result is `false`. Of two threads that claim one subscription, one wins; the
    /// other should match again. [`Matcher::deliver`] does all that.
    pub fn claim(&self, ids: &[SubscriptionId]) -> bool {
        self.batch(|batch| batch.claim(ids))
    }

    /// Adds many subscriptions as one change.
    pub fn load(&self, all: impl IntoIterator<Item = (Filter, T)>) -> Vec<SubscriptionId> {
        self.batch(|batch| {
            let all = all.into_iter();
            all.map(|(filter, payload)| batch.subscribe(filter, payload))
                .collect()
        })
    }

    /// Makes several changes, of which a match sees all or none. If `change` panics, none is made.
    ///
    /// Other changes wait meanwhile, so `change` must reach the index only through its argument
    /// and [`Matcher::for_each_match`], which sees it as it was before the batch.
    pub fn batch<R>(&self, change: impl FnOnce(&mut Batch<'_, T>) -> R) -> R {
        let Ok(result) = self.try_batch(|batch| Ok::<R, Infallible>(change(batch)));
        result
    }

    /// As [`Index::batch`]; if `change` fails, none of its changes is made.
    pub fn try_batch<R, E>(
        &self,
        change: impl FnOnce(&mut Batch<'_, T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let mut batch = Batch {
            schema: self.schema(),
            writer: lock(&self.0.writer),
            is_open: true,
        };
        let result = change(&mut batch);
        batch.is_open = false;
        if result.is_err() {
            batch.writer.undo();
        }
        let orphans = batch.writer.commit();
        // A payload's destructor may use the index, so the lock goes first.
        drop(batch);
        drop(orphans);
        result
    }

    /// How many subscriptions there are.
    pub fn len(&self) -> usize {
        lock(&self.0.writer).len()
    }

    /// Whether there are no subscriptions.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Visits the subscriptions of one version, in order.
    ///
    /// The index keeps filters compiled, so each is rebuilt here. It means the same as the one
    /// subscribed, but has `not` moved inwards and its lists sorted.
    pub fn for_each(&self, mut visit: impl FnMut(SubscriptionId, &Filter, &T)) {
        self.inspect(
            |writer| writer.links().collect(),
            |record, filter| visit(record.id(), &filter, record.payload()),
        );
    }

    /// Gives the filter, as [`Index::for_each`] does, and a copy of the payload of one subscription.
    pub fn get(&self, id: SubscriptionId) -> Option<(Filter, T)>
    where
        T: Clone,
    {
        let mut found = None;
        self.inspect(
            |writer| writer.link(id).into_iter().collect(),
            |record, filter| found = Some((filter, record.payload().clone())),
        );
        found
    }

    /// A new index for another schema, in which the subscriptions that `convert` keeps have the
    /// same ids. Changes to this index that are made meanwhile or later do not carry over.
    ///
    /// # Panics
    /// If `convert` gives a filter whose schema is not `schema`.
    pub fn migrate(
        &self,
        schema: &Schema,
        mut convert: impl FnMut(SubscriptionId, &Filter, &T) -> Option<(Filter, T)>,
    ) -> Index<T> {
        let next = Index::new(schema);
        next.batch(|batch| {
            let carry = |record: Record<'_, T>, filter| {
                if let Some((filter, payload)) = convert(record.id(), &filter, record.payload()) {
                    batch.add(record.id(), &filter, record.is_once(), payload);
                }
            };
            self.inspect(|writer| writer.links().collect(), carry);
            batch.writer.succeed(&lock(&self.0.writer));
        });
        next
    }

    /// Visits the chosen records in order, without the lock.
    #[allow(unsafe_code)]
    fn inspect(
        &self,
        choose: impl FnOnce(&Writer<T>) -> Vec<Link>,
        mut visit: impl FnMut(Record<'_, T>, Filter),
    ) {
        let shared = self.shared();
        let mut reader = shared.epochs.reader();
        let _pin = reader.pin(&shared.epochs);
        let mut links = choose(&lock(&self.0.writer));
        // SAFETY: the links were current after the pin began.
        let record = |link| unsafe { Record::<T>::at(link) };
        links.sort_by_cached_key(|&link| record(link).id());
        for record in links.into_iter().map(record) {
            let filter = notes::filter(record.program(), record.notes(), &shared.schema);
            visit(record, filter);
        }
    }

    #[inline]
    fn shared(&self) -> &Shared {
        &self.0.shared
    }
}

impl<T> Clone for Index<T> {
    fn clone(&self) -> Self {
        Index(self.0.clone())
    }
}

/// Changes that take effect together. See [`Index::batch`].
pub struct Batch<'a, T> {
    schema: &'a Schema,
    writer: MutexGuard<'a, Writer<T>>,
    is_open: bool,
}

impl<T> Batch<'_, T> {
    /// As [`Index::subscribe`].
    pub fn subscribe(&mut self, filter: Filter, payload: T) -> SubscriptionId {
        let id = self.writer.next_id();
        self.add(id, &filter, false, payload)
    }

    /// As [`Index::subscribe_once`].
    pub fn subscribe_once(&mut self, filter: Filter, payload: T) -> SubscriptionId {
        let id = self.writer.next_id();
        self.add(id, &filter, true, payload)
    }

    /// As [`Index::unsubscribe`].
    pub fn unsubscribe(&mut self, id: SubscriptionId) -> bool {
        self.writer.remove(id)
    }

    /// As [`Index::claim`].
    pub fn claim(&mut self, ids: &[SubscriptionId]) -> bool {
        if ids.iter().any(|&id| self.writer.is_once(id).is_none()) {
            return false;
        }
        for &id in ids {
            if self.writer.is_once(id) == Some(true) {
                self.writer.remove(id);
            }
        }
        true
    }

    fn add(
        &mut self,
        id: SubscriptionId,
        filter: &Filter,
        once: bool,
        payload: T,
    ) -> SubscriptionId {
        assert!(
            filter.schema.is(self.schema),
            "the filter has another schema than the index; convert it with `Filter::to_schema`"
        );
        self.writer.add(id, filter, once, payload);
        id
    }
}

impl<T> Drop for Batch<'_, T> {
    fn drop(&mut self) {
        if self.is_open {
            self.writer.undo();
        }
    }
}
