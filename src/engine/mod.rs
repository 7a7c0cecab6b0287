//! A router and its orchestrations together, in memory.

mod stepper;
mod table;
mod transaction;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use crate::orchestration::{Instance, Registry};
use crate::{App, Error, LoadError, Message, Outcome, Router};
use stepper::Duties;
use table::Table;
pub use worker::Worker;

/// A router whose convoys and orchestrations run, with their instances in memory. Clones are cheap
/// and share those.
///
/// It has no thread and reads no clock: each call on a [`Worker`] is given the time.
///
/// ```
/// use sortyard::app::{App, Convoy, MessageType, SendPort};
/// use sortyard::engine::{Engine, Event};
/// use sortyard::orchestration::{Registry, Timestamp};
///
/// let app = App::new()
///     .message(MessageType::new("Item").promote("Cart", "@cart"))
///     .message(MessageType::new("Pair").body("."))
///     .convoy(Convoy::new("pair", ["Cart"], "Pair").start("BTS.MessageType == 'Item'").count(2))
///     .send(SendPort::new("out").filter("BTS.MessageType == 'Pair'"));
/// let mut worker = Engine::new(app, &Registry::new())?.worker();
///
/// let mut taken_by = Vec::new();
/// for xml in ["<Item cart='1'/>", "<Item cart='2'/>", "<Item cart='1'/>"] {
///     worker.route(xml.as_bytes(), Timestamp::now(), |event| match event {
///         Event::Outcome(outcome) => {
///             taken_by.extend(outcome.message().subscribers().map(|it| it.to_string()));
///         }
///         Event::Suspended(suspension) => eprintln!("{suspension}"),
///     })?;
/// }
/// assert_eq!(taken_by, ["pair", "pair", "pair", "out"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    router: Router,
    registry: Registry,
    table: Table,
    /// What dropped workers had left to do.
    orphans: Mutex<Duties>,
}

impl Engine {
    /// Loads an app as [`Router::load`] does, to run its convoys and the registry's orchestrations.
    pub fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Engine, LoadError> {
        Engine::new(App::load(path)?, registry)
    }

    /// Checks and compiles an app together with the registry's orchestrations.
    pub fn new(app: App, registry: &Registry) -> Result<Engine, LoadError> {
        let router = Router::new(registry.declare(app))?;
        Ok(Engine::with_router(router, registry))
    }

    /// As [`Engine::new`], for a router that has a hook or other settings. The registry must have
    /// been [declared](Registry::declare) in its app.
    pub fn with_router(router: Router, registry: &Registry) -> Engine {
        Engine(Arc::new(Shared {
            registry: registry.clone(),
            router,
            table: Table::new(),
            orphans: Mutex::default(),
        }))
    }

    /// Replaces the app as [`Router::reload`] does, keeping the registry's orchestrations. Open
    /// instances go on under the new app.
    pub fn reload(&self, app: App) -> Result<(), LoadError> {
        self.0.router.reload(self.0.registry.declare(app))
    }

    /// Its router, which builds messages and assembles them for send ports.
    pub fn router(&self) -> &Router {
        &self.0.router
    }

    /// One thread's scratch space.
    pub fn worker(&self) -> Worker {
        Worker::new(Arc::clone(&self.0))
    }

    /// When [`Worker::expire`] next has something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.0.table.next_deadline()
    }

    /// The instances that are running or suspended, in order of id.
    pub fn instances(&self) -> Vec<Instance> {
        self.0.table.instances()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("registry", &self.0.registry)
            .finish_non_exhaustive()
    }
}

/// Something that has happened in an engine.
#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// What became of a message that came in or was sent. Its subscribers are the orchestrations
    /// that have taken it, and the ports that the caller is to deliver it to. If no instance waits
    /// for it and nothing else subscribes, it is unrouted, with a [refusal](crate::Published::refusal).
    Outcome(Outcome<'a>),
    /// An orchestration could not deal with a message or a time-out, or has given up on a message.
    Suspended(Suspension),
}

/// An orchestration's copy of a message, or a time-out, set aside. The engine does not keep it: the
/// caller does, for [`Worker::resume`]. It displays as its error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suspension {
    /// The name of the orchestration or convoy.
    pub orchestration: String,
    /// The message, unless this is about the instance alone.
    pub message: Option<Message<'static>>,
    /// The instance, if it is suspended too.
    pub instance: Option<Instance>,
    /// Why.
    pub error: Error,
}

impl Suspension {
    fn new(orchestration: &str, message: Option<&Message<'_>>, error: Error) -> Suspension {
        Suspension {
            orchestration: orchestration.into(),
            message: message.map(Message::to_static),
            instance: None,
            error,
        }
    }
}

impl fmt::Display for Suspension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}
