//! The router, its workers and the worker pool.

mod check;
mod compile;
mod decisions;
mod edit;
mod explain;
pub(crate) mod failed;
mod outcome;
mod pool;
mod receive;
mod send;
mod subscriptions;
mod tray;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::app::{App, LoadError};
use crate::context::{Body, Context, Schema};
use crate::xml::Level;
pub use check::{
    PortReport, PromotionReport, Report, SubscriberKind, SubscriptionReport, TypeReport,
};
#[cfg(feature = "host")]
pub(crate) use compile::Inlets;
pub(crate) use compile::{Compiled, Plan, SetPlan};
pub use edit::MessageBuilder;
pub use explain::{Explanation, Verdict};
pub use outcome::{Failure, Outcome, Published, Subscriber};
pub use pool::{Input, Pool, PoolBuilder, PoolReport};
pub use receive::{Outcomes, Reading, Receive, Stream};
pub use subscriptions::Changes;
use subscriptions::Shared;
pub use worker::Worker;

/// Any error of the user's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

type Hook = dyn Fn(&mut Context<'_>, &Body<'_>) -> Result<(), BoxError> + Send + Sync;

/// A compiled app and its subscriptions. Clones are cheap and share both.
///
/// ```
/// use sortyard::app::{App, MessageType, SendPort};
/// use sortyard::{Outcome, Router};
///
/// let app = App::new()
///     .message(MessageType::new("Order").promote("State", "Customer/State"))
///     .send(SendPort::new("west").filter("State in ('WA', 'OR')"));
/// let router = Router::new(app)?;
///
/// let mut worker = router.worker();
/// let mut outcomes = worker.route(b"<Order><Customer><State>WA</State></Customer></Order>")?;
/// let Some(Outcome::Routed(message)) = outcomes.next() else { panic!() };
/// assert!(message.subscribers().eq(["west"]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Router {
    shared: Arc<Shared>,
    hook: Option<Arc<Hook>>,
    level: Level,
}

impl Router {
    /// Loads an app file, a folder that holds `sortyard.toml`, or a folder of BizTalk artefacts.
    pub fn load(path: impl AsRef<Path>) -> Result<Router, LoadError> {
        Router::new(App::load(path)?)
    }

    /// Checks and compiles an app.
    pub fn new(app: App) -> Result<Router, LoadError> {
        Ok(Router {
            shared: Arc::new(Shared::new(Compiled::new(app)?)),
            hook: None,
            level: Level::best(),
        })
    }

    /// Runs `hook` on each message between extraction and matching, to write and promote values.
    ///
    /// It holds for workers made from the returned router and its clones. An error fails that one
    /// message, even in a batch, whose input has by then been accepted.
    ///
    /// ```
    /// # use sortyard::app::{App, MessageType, SendPort};
    /// # use sortyard::context::{Base, Property, Type};
    /// let app = App::new()
    ///     .property(Property::new("Size", Type::Int).base(Base::Context))
    ///     .message(MessageType::new("Ping"))
    ///     .send(SendPort::new("small").filter("Size < 100"));
    /// let router = sortyard::Router::new(app)?
    ///     .with_hook(|context, body| Ok(context.promote("Size", i64::try_from(body.len())?)?));
    /// assert!(router.worker().route(b"<Ping/>")?.all(|outcome| outcome.is_routed()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_hook(
        self,
        hook: impl Fn(&mut Context<'_>, &Body<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Router {
        Router {
            hook: Some(Arc::new(hook)),
            ..self
        }
    }

    /// Makes workers scan at this vector level instead of the best, for tests and benchmarks.
    pub fn with_level(self, level: Level) -> Router {
        Router { level, ..self }
    }

    /// One thread's scratch space. Keep it: a warm worker allocates nothing.
    pub fn worker(&self) -> Worker {
        Worker::new(self.clone())
    }

    /// Sets up a pool of worker threads.
    pub fn pool(&self) -> PoolBuilder {
        PoolBuilder::new(self.clone())
    }

    /// The description that the current app was compiled from.
    pub fn app(&self) -> Arc<App> {
        Arc::clone(&self.compiled().app)
    }

    /// The current app's properties.
    pub fn schema(&self) -> Schema {
        self.compiled().catalog.schema.clone()
    }

    /// An empty context, to start an input from.
    pub fn context(&self) -> Context<'static> {
        Context::new(&self.schema())
    }

    pub(crate) fn compiled(&self) -> Arc<Compiled> {
        self.shared.current().1
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("schema", &self.schema())
            .finish_non_exhaustive()
    }
}
