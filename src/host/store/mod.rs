//! The seam between the host and its message box.
//!
//! A store keeps records, and for each record its [`Delivery`] on one or more queues. It knows
//! nothing of apps or contexts, and the only transaction that it offers is one [`Step`].

mod record;
mod sqlite;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use crate::app::App;
pub(super) use record::Record;

/// A message box.
#[async_trait]
pub(super) trait Store: Send + Sync {
    /// Makes each step durable, wholly or not at all, in the order given.
    async fn commit(&self, steps: Vec<Step>) -> io::Result<Vec<Committed>>;

    /// Leases waiting deliveries that are due: retries first, then the rest in the order stored.
    ///
    /// It stops once their [`Stored::weight`]s reach `budget`, and gives none after `wait`. A lease
    /// ends with an [`Update`], with [`Store::release`] or with the process.
    async fn take(&self, queue: &Queue, budget: u32, wait: Duration) -> io::Result<Vec<Stored>>;

    /// Ends this host's leases on a queue.
    async fn release(&self, queue: &Queue) -> io::Result<()>;

    /// How many deliveries are open on each queue that has any, as last known.
    fn depths(&self) -> Arc<Depths>;

    /// Brings the depths up to date with what other processes have done.
    async fn recount(&self) -> io::Result<()>;

    /// A page of deliveries, without leasing them. An empty page is the last.
    async fn browse(&self, view: View) -> io::Result<Vec<Stored>>;

    /// The states of orchestration instances.
    async fn instances(&self, which: Instances) -> io::Result<Vec<Vec<u8>>>;

    /// Forgets some expired receipts, and finished messages that were stored before `before` or are
    /// not among the latest `keep`, and gives their space back. Says whether more is left to do.
    async fn tidy(&self, before: Timestamp, keep: u64) -> io::Result<bool>;

    /// Finishes what was asked of it and lets go of the message box.
    async fn close(&self);
}

/// Who opens a store.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Makes the store if there is none.
    Host,
    /// Works beside a host, or without one.
    Operator,
}

/// Opens the store that an app names.
pub(super) async fn open(app: &App, access: Access) -> Result<Arc<dyn Store>, super::Error> {
    let folder = folder(app)?;
    let store = super::blocking(move || sqlite::Sqlite::open(&folder, access)).await?;
    Ok(Arc::new(store))
}

/// The folder of an app's store.
pub(super) fn folder(app: &App) -> Result<PathBuf, crate::app::Problem> {
    let Some(store) = &app.hosting.store else {
        return Ok(app.folder.join(".sortyard"));
    };
    let path = super::address::expand(store)?;
    if path.contains("://") {
        return Err(store.error("`store` is the path of a folder"));
    }
    Ok(app.folder.join(Path::new(&path)))
}

/// A line of deliveries with one consumer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Queue {
    /// Copies for a send port.
    Send(Arc<str>),
    /// Input that is yet to go through a receive port's pipeline: a large batch, or what failed there.
    Receive(Arc<str>),
    /// What a two-way send port or an orchestration gave, and is yet to find its subscribers.
    Publish(Arc<str>),
    /// Messages that orchestrations may want.
    Orchestrations,
    /// Responses for callers that wait.
    Reply,
}

impl Queue {
    /// What kind of queue it is, and whose.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Queue::Send(name) => ("send", name),
            Queue::Receive(name) => ("receive", name),
            Queue::Publish(name) => ("publish", name),
            Queue::Orchestrations => ("orchestration", ""),
            Queue::Reply => ("reply", ""),
        }
    }

    /// Reads what it displays as.
    pub fn parse(text: &str) -> Option<Queue> {
        Some(match text.split_once('/')? {
            ("send", name) => Queue::Send(name.into()),
            ("receive", name) => Queue::Receive(name.into()),
            ("publish", name) => Queue::Publish(name.into()),
            ("orchestration", "") => Queue::Orchestrations,
            ("reply", "") => Queue::Reply,
            _ => return None,
        })
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        write!(f, "{kind}/{name}")
    }
}

/// How far one copy of a message has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It is queued, on its way, or waiting for another try.
    Waiting,
    /// An orchestration instance keeps it.
    Held,
    /// It failed, and waits for an operator.
    Suspended,
    /// It has arrived.
    Delivered,
    /// An operator gave it up.
    Terminated,
    /// It failed, and was published as a failed message.
    Reported,
    /// It was routed afresh, and what came of that is tracked on its own.
    Routed,
}

impl State {
    /// Whether the message's bytes are still needed.
    pub(super) fn is_open(self) -> bool {
        matches!(self, State::Waiting | State::Held | State::Suspended)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One copy of a message, on one queue.
#[derive(Clone, Debug)]
pub(super) struct Delivery {
    pub queue: Queue,
    pub state: State,
    /// When it last changed.
    pub time: Timestamp,
    /// When a waiting delivery may be tried again, if not at once.
    pub due: Option<Timestamp>,
    /// How many tries have failed.
    pub attempts: u32,
    /// How many messages of an input have been published.
    pub progress: u64,
    /// What the queue's consumer must know to carry on.
    pub mark: String,
    /// The class of the latest failure.
    pub kind: String,
    /// Where it was delivered, or why it failed.
    pub note: String,
    /// The orchestration instance that holds it or failed on it.
    pub instance: Option<Uuid>,
    pub resumable: bool,
}

impl Delivery {
    pub fn waiting(queue: Queue) -> Delivery {
        Delivery {
            queue,
            state: State::Waiting,
            time: Timestamp::now(),
            due: None,
            attempts: 0,
            progress: 0,
            mark: String::new(),
            kind: String::new(),
            note: String::new(),
            instance: None,
            resumable: true,
        }
    }

    /// The same copy in another state, from now on.
    pub fn to(&self, state: State, note: impl Into<String>) -> Delivery {
        Delivery {
            state,
            time: Timestamp::now(),
            due: None,
            kind: String::new(),
            note: note.into(),
            mark: self.mark.clone(),
            queue: self.queue.clone(),
            ..*self
        }
    }

    pub fn suspended(&self, kind: impl fmt::Display, reason: impl fmt::Display) -> Delivery {
        Delivery {
            kind: kind.to_string(),
            ..self.to(State::Suspended, reason.to_string())
        }
    }
}

/// A message to store. Its bytes are kept once, and only while one of its deliveries is open.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub record: Record,
    /// At most one for each queue.
    pub deliveries: Vec<Delivery>,
}

/// A delivery and its message, as read back.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    /// The store's own number for the message. With the queue, it names the delivery.
    pub key: u64,
    pub published: Timestamp,
    pub record: Record,
    pub delivery: Delivery,
}

impl Stored {
    /// The most that one delivery weighs.
    pub const MAX_WEIGHT: u32 = 17;

    /// What it costs to hold: one, and one more for each 16 KiB that may be in memory.
    pub fn weight(&self) -> u32 {
        1 + (self.record.size() >> 14).min(u64::from(Stored::MAX_WEIGHT) - 1) as u32
    }

    /// The update that replaces its delivery.
    pub fn update(&self, delivery: Delivery) -> Update {
        Update {
            key: self.key,
            id: self.record.id,
            from: self.delivery.state,
            delivery,
            keep_lease: false,
        }
    }
}

/// Replaces a delivery, unless it has meanwhile left the state `from`.
#[derive(Clone, Debug)]
pub(super) struct Update {
    pub key: u64,
    /// The message's id.
    pub id: Uuid,
    pub from: State,
    pub delivery: Delivery,
    pub keep_lease: bool,
}

/// The proof that an input was taken, by which a repeat of it is known.
#[derive(Clone, Debug)]
pub(super) struct Receipt {
    pub key: Uuid,
    /// What a repeat is told.
    pub value: Vec<u8>,
    pub expires: Timestamp,
}

/// What a step did to one orchestration instance.
#[derive(Clone, Debug)]
pub(super) struct InstanceChange {
    pub id: Uuid,
    /// `None` ends the instance.
    pub state: Option<Vec<u8>>,
    pub deadline: Option<Timestamp>,
    /// The correlation keys that lead to it from now on.
    pub claimed: Vec<[u8; 16]>,
    pub freed: Vec<[u8; 16]>,
}

/// All that one event causes.
#[derive(Clone, Debug, Default)]
pub(super) struct Step {
    /// If the store has this receipt already, nothing of the step is done.
    pub receipt: Option<Receipt>,
    pub entries: Vec<Entry>,
    pub updates: Vec<Update>,
    pub instances: Vec<InstanceChange>,
    /// Receipts whose input can no longer come again.
    pub forget: Vec<Uuid>,
}

impl From<Update> for Step {
    fn from(update: Update) -> Step {
        Step {
            updates: vec![update],
            ..Step::default()
        }
    }
}

/// What became of a step.
#[derive(Clone, Debug)]
pub(super) enum Committed {
    Done,
    /// Its receipt was there already, with this value.
    Repeat(Vec<u8>),
}

/// How many deliveries are open on one queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Depth {
    pub waiting: u64,
    pub held: u64,
    pub suspended: u64,
}

pub(super) type Depths = BTreeMap<Queue, Depth>;

/// Which deliveries to browse.
#[derive(Clone, Debug)]
pub(super) enum View {
    /// Those suspended on a queue whose keys follow `after`, without their bytes.
    Suspended { queue: Queue, after: u64 },
    /// All those of the messages whose keys follow `after`, without their bytes.
    Tracked { after: u64 },
    /// All that an instance holds, in order of arrival, with their bytes.
    Held(Uuid),
    /// Those of one message, with its bytes if they are still kept.
    Message(u64),
}

/// Which orchestration instances to read.
#[derive(Clone, Debug)]
pub(super) enum Instances {
    /// Those that these correlation keys lead to.
    Keyed(Vec<[u8; 16]>),
    /// Some of those whose deadline is this time or earlier, earliest first.
    Due(Timestamp),
    One(Uuid),
}
