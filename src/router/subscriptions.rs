//! Changes to a router while it routes: subscriptions, and the whole app.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::decisions::{Classes, Decisions};
use super::outcome::Matched;
use super::{Compiled, Router};
use crate::app::{App, LoadError, Origin, Problem, Severity};
use crate::context::{Context, Span};
use crate::filter::{Compare, FilterError};
use crate::index::{Batch, Matcher, SubscriptionId};
use crate::os::lock;

/// The most subscriptions that a refused reload names.
const NAMED: usize = 20;

/// Who a subscription delivers to.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// The app's subscriber at this place, through its own filter or that of the group at `group`.
    App { subscriber: u32, group: Option<u32> },
    /// One added at run time, by its name.
    Added(Box<str>),
}

/// What all clones of a router share.
pub(super) struct Shared {
    /// Counts the apps that have been current, so that a worker can tell if its own still is.
    generation: AtomicU64,
    /// Held only to copy or replace the pointer, and taken by a worker only after a reload.
    current: Mutex<Arc<Compiled>>,
    /// Held through a change or a reload, so that no change goes to an app on its way out.
    changing: Mutex<()>,
}

impl Shared {
    pub fn new(mut app: Compiled) -> Shared {
        app.classes = Classes::new(&app.index).map(Arc::new);
        Shared {
            generation: AtomicU64::new(0),
            current: Mutex::new(Arc::new(app)),
            changing: Mutex::new(()),
        }
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn current(&self) -> (u64, Arc<Compiled>) {
        let current = lock(&self.current);
        (self.generation(), Arc::clone(&current))
    }

    fn replace(&self, mut app: Compiled) -> Arc<Compiled> {
        app.classes = Classes::new(&app.index).map(Arc::new);
        let mut current = lock(&self.current);
        self.generation.fetch_add(1, Ordering::Release);
        std::mem::replace(&mut current, Arc::new(app))
    }
}

impl Router {
    /// Adds a subscription, from any thread, while others route. Every message that is matched after
    /// this returns sees it. `name` is what [`Subscriber::name`](super::Subscriber::name) gives.
    pub fn subscribe(&self, name: &str, filter: &str) -> Result<SubscriptionId, FilterError> {
        self.change(|changes| changes.subscribe(name, filter))
    }

    /// Removes a subscription, and says whether it was there. No message that is matched after this
    /// returns goes to it, even if its input had begun.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        let _turn = lock(&self.shared.changing);
        self.compiled().index.unsubscribe(id)
    }

    /// Makes several changes, of which a message sees all or none. If `change` fails, none is made.
    ///
    /// Routing goes on meanwhile, but other changes wait, so `change` should do nothing else.
    ///
    /// ```
    /// # use sortyard::app::{App, MessageType};
    /// # let app = App::new().message(MessageType::new("Order").promote("State", "State"));
    /// # let router = sortyard::Router::new(app)?;
    /// let west = router.subscribe("west", "State == 'WA'")?;
    /// // No message falls between the old filter and the new.
    /// let west = router.change(|changes| {
    ///     changes.unsubscribe(west);
    ///     changes.subscribe("west", "State in ('WA', 'OR')")
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn change<R, E>(
        &self,
        change: impl FnOnce(&mut Changes<'_, '_>) -> Result<R, E>,
    ) -> Result<R, E> {
        let _turn = lock(&self.shared.changing);
        let app = self.compiled();
        app.index
            .try_batch(|batch| change(&mut Changes { app: &app, batch }))
    }

    /// Replaces the whole app, from any thread, while others route.
    ///
    /// An input that has begun ends under the old app, and a worker lets go of that app when it
    /// starts its next. Subscriptions added at run time carry over with their ids. If the app is
    /// bad, or one of those does not fit its properties, nothing changes and the error says why.
    ///
    /// ```no_run
    /// # let router = sortyard::Router::load("sortyard.toml")?;
    /// router.reload(sortyard::App::load("sortyard.toml")?)?;
    /// # Ok::<(), sortyard::LoadError>(())
    /// ```
    pub fn reload(&self, app: App) -> Result<(), LoadError> {
        let mut next = Compiled::new(app)?;
        let schema = &next.catalog.schema;
        let _turn = lock(&self.shared.changing);

        let (mut carried, mut problems) = (Vec::new(), Vec::new());
        let index = self.compiled().index.migrate(schema, |id, filter, target| {
            let Target::Added(name) = target else {
                return None;
            };
            carried.push(id);
            let converted = filter.to_schema(schema);
            if let (Err(error), ..NAMED) = (&converted, problems.len()) {
                let message = format!(
                    "the subscription {name} (id {id}), added at run time as `{filter}`, does not \
                     fit the new app, so unsubscribe it first or mend the app: {}",
                    error.message()
                );
                problems.push(Problem::new(Severity::Error, message, Origin::default()));
            }
            Some((converted.ok()?, target.clone()))
        });
        LoadError::unless_empty(problems)?;
        index.batch(|batch| {
            next.index.for_each(|_, filter, target| {
                batch.subscribe(filter.clone(), target.clone());
            });
        });
        next.index = index;

        // Workers now look for these in the new index, so an idle one need not keep them alive.
        self.shared.replace(next).index.batch(|batch| {
            for id in carried {
                batch.unsubscribe(id);
            }
        });
        Ok(())
    }
}

/// Changes that take effect together. See [`Router::change`].
pub struct Changes<'a, 'b> {
    app: &'a Compiled,
    batch: &'a mut Batch<'b, Target>,
}

impl Changes<'_, '_> {
    /// As [`Router::subscribe`].
    pub fn subscribe(&mut self, name: &str, filter: &str) -> Result<SubscriptionId, FilterError> {
        self.subscribe_with(name, filter, Compare::Exact)
    }

    /// As [`Router::subscribe`], with a choice of how strings compare.
    pub fn subscribe_with(
        &mut self,
        name: &str,
        filter: &str,
        compare: Compare,
    ) -> Result<SubscriptionId, FilterError> {
        let filter = self.app.parse_filter(filter, compare)?;
        Ok(self.batch.subscribe(filter, Target::Added(name.into())))
    }

    /// As [`Router::unsubscribe`].
    pub fn unsubscribe(&mut self, id: SubscriptionId) -> bool {
        self.batch.unsubscribe(id)
    }
}

/// A worker's means of matching under one app.
pub(super) struct Matching {
    shared: Arc<Shared>,
    generation: u64,
    matcher: Matcher<Target>,
    decisions: Decisions,
    /// For the rest of an input that a reload has overtaken: the same under the app that is current.
    successor: Option<Box<Matching>>,
}

impl Matching {
    pub fn new(shared: &Arc<Shared>) -> (Matching, Arc<Compiled>) {
        let (generation, app) = shared.current();
        let matching = Matching {
            shared: Arc::clone(shared),
            generation,
            matcher: app.index.matcher(),
            decisions: Decisions::new(app.classes.clone()),
            successor: None,
        };
        (matching, app)
    }

    /// Whether the app has been replaced.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.generation != self.shared.generation()
    }

    /// Appends the subscribers of `context` to `matched`, each once, and gives their range. The
    /// app's come first, in its order, and then those added at run time, oldest first.
    #[inline]
    pub fn list(
        &mut self,
        context: &Context<'_>,
        matched: &mut Vec<Matched>,
        names: &mut String,
    ) -> Range<usize> {
        let start = matched.len();
        let mut added = 0;
        let mut carried = 0;
        self.decisions
            .list(&mut self.matcher, context, matched, |matcher, matched| {
                matcher.for_each_match(context, |id, target| match *target {
                Target::App { subscriber, .. } => {
                    carried = added;
                    if !matches!(matched[start..], [.., Matched::App(last)] if last == subscriber) {
                        matched.push(Matched::App(subscriber));
                    }
                }
                Target::Added(ref name) => {
                    added += 1;
                    let name = Span::append(names, name);
                    matched.push(Matched::Added { id, name });
                }
            })
            });
        // Those carried over by a reload are older than the app's own.
        let own_end = matched.len() - (added - carried);
        if carried > 0 {
            matched[start..own_end].rotate_left(carried);
        }
        // Asked after the match: if the app is current now, it had all the changes when that began.
        if self.is_stale() {
            matched.truncate(matched.len() - added);
            self.list_added_since(context, matched, names);
        }
        start..matched.len()
    }

    /// Appends the matches among the subscriptions added at run time, which have moved on to a
    /// later app.
    #[cold]
    fn list_added_since(
        &mut self,
        context: &Context<'_>,
        matched: &mut Vec<Matched>,
        names: &mut String,
    ) {
        let start = matched.len();
        loop {
            let successor = || Box::new(Matching::new(&self.shared).0);
            let successor = self.successor.get_or_insert_with(successor);
            // If some value does not fit its new type, the matcher reads those that kept theirs.
            let converted = context.to_schema(successor.matcher.schema());
            let context = converted.as_ref().unwrap_or(context);
            successor.matcher.for_each_match(context, |id, target| {
                if let Target::Added(name) = target {
                    let name = Span::append(names, name);
                    matched.push(Matched::Added { id, name });
                }
            });
            if !successor.is_stale() {
                return;
            }
            matched.truncate(start);
            self.successor = None;
        }
    }
}
