//! The predicate index: finds the subscriptions that a context matches.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ahash::AHashMap;

use crate::context::{Context, PropertyId, Schema};
use crate::filter::{Compare, Constant, Expr, Filter, Op, Test};

/// Names one subscription. Ids rise in order of subscription and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(u64);

impl fmt::Display for SubscriptionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Subscriptions, each a filter and a payload. Clones share them.
pub struct Index<T>(Arc<Shared<T>>);

struct Shared<T> {
    schema: Schema,
    /// Counts the changes, so that a matcher can tell that its version is current.
    changes: AtomicU64,
    next_id: AtomicU64,
    current: Mutex<Arc<Version<T>>>,
}

type All<T> = BTreeMap<SubscriptionId, Arc<(Filter, T)>>;

struct Version<T> {
    all: All<T>,
    keyed: AHashMap<PropertyId, AHashMap<Box<str>, Vec<SubscriptionId>>>,
    rest: Vec<SubscriptionId>,
}

impl<T> Version<T> {
    fn new(all: All<T>) -> Self {
        let mut keyed: AHashMap<_, AHashMap<_, Vec<_>>> = AHashMap::new();
        let mut rest = Vec::new();
        for (&id, entry) in &all {
            match key(&entry.0.expr).filter(|_| entry.0.compare == Compare::Exact) {
                Some((property, text)) => {
                    let values = keyed.entry(property).or_default();
                    values.entry(text.into()).or_default().push(id);
                }
                None => rest.push(id),
            }
        }
        Version { all, keyed, rest }
    }
}

/// A string that some property must equal for `expr` to hold.
fn key(expr: &Expr) -> Option<(PropertyId, &str)> {
    match expr {
        Expr::Test(Test {
            property,
            op: Op::Equal(Constant::Text(text)),
        }) => Some((*property, text)),
        Expr::And(parts) => parts.iter().rev().find_map(key),
        _ => None,
    }
}

impl<T> Index<T> {
    /// An empty index, for filters and contexts of `schema`.
    pub fn new(schema: &Schema) -> Self {
        Index(Arc::new(Shared {
            schema: schema.clone(),
            changes: AtomicU64::new(0),
            next_id: AtomicU64::new(0),
            current: Mutex::new(Arc::new(Version::new(All::new()))),
        }))
    }

    /// The schema of the index's filters.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// Adds a subscription.
    pub fn subscribe(&self, filter: Filter, payload: T) -> SubscriptionId {
        self.batch(|batch| batch.subscribe(filter, payload))
    }

    /// Removes a subscription, and says whether it was there.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.batch(|batch| batch.unsubscribe(id))
    }

    /// Adds many subscriptions as one change.
    pub fn load(&self, all: impl IntoIterator<Item = (Filter, T)>) -> Vec<SubscriptionId> {
        self.batch(|batch| {
            let all = all.into_iter();
            all.map(|(filter, payload)| batch.subscribe(filter, payload))
                .collect()
        })
    }

    /// Makes several changes, of which a message sees all or none.
    pub fn batch<R>(&self, change: impl FnOnce(&mut Batch<'_, T>) -> R) -> R {
        let mut current = self.0.current.lock().expect("no change panicked");
        let mut batch = Batch {
            all: current.all.clone(),
            next_id: &self.0.next_id,
        };
        let result = change(&mut batch);
        *current = Arc::new(Version::new(batch.all));
        self.0.changes.fetch_add(1, Ordering::SeqCst);
        result
    }

    /// Visits every subscription, in order.
    pub fn for_each(&self, mut visit: impl FnMut(SubscriptionId, &Filter, &T)) {
        for (&id, entry) in &self.version().all {
            visit(id, &entry.0, &entry.1);
        }
    }

    /// How many subscriptions there are.
    pub fn len(&self) -> usize {
        self.version().all.len()
    }

    /// Whether there are no subscriptions.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One thread's means of matching.
    pub fn matcher(&self) -> Matcher<T> {
        Matcher {
            changes: self.0.changes.load(Ordering::SeqCst),
            version: self.version(),
            index: self.clone(),
            candidates: Vec::new(),
        }
    }

    fn version(&self) -> Arc<Version<T>> {
        self.0.current.lock().expect("no change panicked").clone()
    }
}

impl<T> Clone for Index<T> {
    fn clone(&self) -> Self {
        Index(self.0.clone())
    }
}

/// Changes that take effect together.
pub struct Batch<'a, T> {
    all: All<T>,
    next_id: &'a AtomicU64,
}

impl<T> Batch<'_, T> {
    /// Adds a subscription.
    pub fn subscribe(&mut self, filter: Filter, payload: T) -> SubscriptionId {
        let id = SubscriptionId(self.next_id.fetch_add(1, Ordering::Relaxed));
        self.all.insert(id, Arc::new((filter, payload)));
        id
    }

    /// Removes a subscription, and says whether it was there.
    pub fn unsubscribe(&mut self, id: SubscriptionId) -> bool {
        self.all.remove(&id).is_some()
    }
}

/// One thread's scratch space for matching.
pub struct Matcher<T> {
    index: Index<T>,
    changes: u64,
    version: Arc<Version<T>>,
    candidates: Vec<SubscriptionId>,
}

impl<T> Matcher<T> {
    /// Reports each subscription that `context` matches, once, in order of subscription.
    pub fn for_each_match(
        &mut self,
        context: &Context<'_>,
        mut visit: impl FnMut(SubscriptionId, &T),
    ) {
        let changes = self.index.0.changes.load(Ordering::SeqCst);
        if changes != self.changes {
            (self.changes, self.version) = (changes, self.index.version());
        }
        let Version { all, keyed, rest } = &*self.version;
        self.candidates.clone_from(rest);
        for (property, value) in context.promoted() {
            let bucket = || keyed.get(&property)?.get(value.as_str()?);
            self.candidates.extend(bucket().into_iter().flatten());
        }
        self.candidates.sort_unstable();
        self.candidates.dedup();
        for id in &self.candidates {
            let (filter, payload) = &*all[id];
            if filter.matches(context) {
                visit(*id, payload);
            }
        }
    }
}
