//! Changes to a router while it routes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Compiled, Router};
use crate::filter::{Compare, FilterError};
use crate::index::SubscriptionId;

/// Who a subscription delivers to.
#[derive(Debug)]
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
    current: Mutex<Arc<Compiled>>,
}

impl Shared {
    pub fn new(app: Compiled) -> Shared {
        Shared {
            generation: AtomicU64::new(0),
            current: Mutex::new(Arc::new(app)),
        }
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn current(&self) -> (u64, Arc<Compiled>) {
        let current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        (self.generation(), Arc::clone(&current))
    }
}

impl Router {
    /// Adds a subscription, from any thread, while others route.
    pub fn subscribe(&self, name: &str, filter: &str) -> Result<SubscriptionId, FilterError> {
        let app = self.compiled();
        Ok(app.index.subscribe(
            app.parse_filter(filter, Compare::Exact)?,
            Target::Added(name.into()),
        ))
    }

    /// Removes a subscription, and says whether it was there.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.compiled().index.unsubscribe(id)
    }
}
