//! What an operator can see and do.

use std::fmt;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::Error;
use super::lane::TERMINATE;
use super::routing::Offer;
use super::store::{self, Access, Delivery, Queue, State, Step, Store, Stored, View};
use crate::filter::{Compare, Filter};
use crate::router::Explanation;
use crate::{App, Body, Context, Message, Router};

/// Lists, resumes and terminates suspended messages, and tracks any, whether a host runs or not.
///
/// ```no_run
/// use sortyard::host::{Console, Selection};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let console = Console::open(sortyard::App::load("orders")?).await?;
/// let tally = console.resume(&Selection::all().port("west").filter("Total > 100")).await?;
/// println!("{} resumed", tally.changed);
/// # Ok(())
/// # }
/// ```
pub struct Console {
    store: Arc<dyn Store>,
    router: Router,
}

/// Which messages. Each condition narrows it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    ids: Vec<String>,
    port: Option<String>,
    kind: Option<String>,
    filter: Option<String>,
    since: Option<Timestamp>,
    force: bool,
}

impl Selection {
    /// Every message.
    pub fn all() -> Selection {
        Selection::default()
    }

    /// Those whose id starts with this text. Several calls add up.
    pub fn id(mut self, id: impl fmt::Display) -> Selection {
        self.ids.push(id.to_string().to_ascii_lowercase());
        self
    }

    /// Those at this port, convoy or orchestration.
    pub fn port(self, name: impl Into<String>) -> Selection {
        Selection {
            port: Some(name.into()),
            ..self
        }
    }

    /// Those whose failure is of this kind, such as `no-subscriber`.
    pub fn kind(self, kind: impl Into<String>) -> Selection {
        Selection {
            kind: Some(kind.into()),
            ..self
        }
    }

    /// Those whose promoted properties match this filter.
    pub fn filter(self, filter: impl Into<String>) -> Selection {
        Selection {
            filter: Some(filter.into()),
            ..self
        }
    }

    /// Those stored at or after this time.
    pub fn since(self, time: Timestamp) -> Selection {
        Selection {
            since: Some(time),
            ..self
        }
    }

    /// Lets [`Console::resume`] take even those that are not resumable.
    pub fn force(self) -> Selection {
        Selection {
            force: true,
            ..self
        }
    }
}

/// A message and what became of its copies. Serialising it leaves out sensitive values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tracked {
    #[serde(skip)]
    key: u64,
    /// The message's id.
    pub id: Uuid,
    /// When it was stored.
    pub published: Timestamp,
    /// Its context. Once all copies are delivered, only what was promoted and the source are kept.
    #[serde(flatten)]
    pub context: Context<'static>,
    /// Its copies. In a list of suspended messages, just the one that is.
    pub legs: Vec<Leg>,
}

/// Where one copy of a message is, or went.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Leg {
    /// `receive`, `send`, `orchestration`, `reply`, or `publish` for a response or what an
    /// orchestration sent.
    pub stage: &'static str,
    /// The port or orchestration.
    pub port: String,
    /// How far it has come.
    pub state: State,
    /// Since when.
    pub time: Timestamp,
    /// How many tries have failed.
    pub attempts: u32,
    /// The class of its failure, if it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Where it was delivered, or why it failed.
    pub note: String,
    /// Whether it can be resumed without force, should it be suspended.
    pub resumable: bool,
}

/// What resuming or terminating did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many copies were resumed or terminated.
    pub changed: u64,
    /// How many were left because they are not resumable.
    pub skipped: u64,
}

impl Console {
    /// Opens the store of an app that has been run.
    pub async fn open(app: App) -> Result<Console, Error> {
        let router = Router::new(super::setup::enlisted(app))?;
        Ok(Console::over(
            store::open(&router.app(), Access::Operator).await?,
            router,
        ))
    }

    pub(super) fn over(store: Arc<dyn Store>, router: Router) -> Console {
        Console { store, router }
    }

    /// Gives `each` the suspended copies, port by port and oldest first.
    pub async fn suspended(
        &self,
        selection: &Selection,
        mut each: impl FnMut(Tracked) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.change_suspended(selection, |_, tracked| each(tracked).map(|()| None))
            .await
            .map(drop)
    }

    /// Queues suspended copies again. A host takes them up under the app that it has then.
    pub async fn resume(&self, selection: &Selection) -> Result<Tally, Error> {
        let mut skipped = 0;
        let resume = |delivery: &Delivery, _| {
            if !delivery.resumable && !selection.force {
                skipped += 1;
                return Ok(None);
            }
            // A send starts again at its first address; an input goes on after what it has given.
            let progress = if matches!(delivery.queue, Queue::Send(_)) {
                0
            } else {
                delivery.progress
            };
            Ok(Some(Delivery {
                attempts: 0,
                progress,
                resumable: true,
                ..delivery.to(State::Waiting, "")
            }))
        };
        let changed = self.change_suspended(selection, resume).await?;
        Ok(Tally { changed, skipped })
    }

    /// Gives suspended copies up for good. An instance that failed on one ends with it.
    pub async fn terminate(&self, selection: &Selection) -> Result<Tally, Error> {
        let terminate = |delivery: &Delivery, _| {
            Ok(Some(match delivery.instance {
                // Only a host changes instances.
                Some(_) => Delivery {
                    progress: TERMINATE,
                    ..delivery.to(State::Waiting, &delivery.note)
                },
                None => Delivery {
                    kind: delivery.kind.clone(),
                    ..delivery.to(State::Terminated, &delivery.note)
                },
            }))
        };
        Ok(Tally {
            changed: self.change_suspended(selection, terminate).await?,
            skipped: 0,
        })
    }

    /// Gives `each` the messages that are still tracked, oldest first.
    pub async fn track(
        &self,
        selection: &Selection,
        mut each: impl FnMut(Tracked) -> io::Result<()>,
    ) -> Result<(), Error> {
        let (filter, mut after) = (self.filter(selection)?, 0);
        loop {
            let page = self.store.browse(View::Tracked { after }).await?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            after = last.key;
            let messages = page.chunk_by(|one, other| one.key == other.key);
            messages
                .filter_map(|copies| self.select(copies, selection, &filter))
                .try_for_each(&mut each)?;
        }
    }

    /// A message's bytes, if one of its copies is still waiting, held or suspended.
    pub async fn body(&self, message: &Tracked) -> Result<Option<Body<'static>>, Error> {
        let stored = self.store.browse(View::Message(message.key)).await?.pop();
        let message = stored
            .map(|it| it.record)
            .filter(|it| it.id == message.id && it.content.is_some());
        Ok(message.map(|record| record.salvage(&self.router.schema()).body().clone()))
    }

    /// What each subscription of the current app makes of a message.
    pub fn explain(&self, message: &Tracked) -> Option<Explanation> {
        let message = Message::shared(message.id, message.context.clone(), Body::default());
        Some(
            self.router
                .worker()
                .publish(&message)
                .ok()?
                .message()
                .explain(),
        )
    }

    /// Replaces each selected copy with what `change` gives, if anything, and counts those.
    async fn change_suspended(
        &self,
        selection: &Selection,
        mut change: impl FnMut(&Delivery, Tracked) -> io::Result<Option<Delivery>>,
    ) -> Result<u64, Error> {
        let (filter, start, mut changed) = (self.filter(selection)?, Timestamp::now(), 0);
        self.store.recount().await?;
        for (queue, _) in self
            .store
            .depths()
            .iter()
            .filter(|(_, depth)| depth.suspended > 0)
        {
            let mut after = 0;
            loop {
                let page = self
                    .store
                    .browse(View::Suspended {
                        queue: queue.clone(),
                        after,
                    })
                    .await?;
                let Some(last) = page.last() else { break };
                after = last.key;
                let mut step = Step::default();
                // What a running host has suspended again meanwhile is left, or this might never end.
                let is_new =
                    |stored: &Stored| (start..=Timestamp::now()).contains(&stored.delivery.time);
                for stored in page.iter().filter(|stored| !is_new(stored)) {
                    if let Some(tracked) =
                        self.select(std::slice::from_ref(stored), selection, &filter)
                    {
                        step.updates
                            .extend(change(&stored.delivery, tracked)?.map(|it| stored.update(it)));
                    }
                }
                if !step.updates.is_empty() {
                    changed += step.updates.len() as u64;
                    self.store.commit(vec![step]).await?;
                }
            }
        }
        Ok(changed)
    }

    fn filter(&self, selection: &Selection) -> Result<Option<Filter>, Error> {
        let parse = |text| self.router.compiled().parse_filter(text, Compare::Exact);
        selection
            .filter
            .as_deref()
            .map(parse)
            .transpose()
            .map_err(Error::Filter)
    }

    /// Describes the copies of one message, if it is selected.
    fn select(
        &self,
        copies: &[Stored],
        selection: &Selection,
        filter: &Option<Filter>,
    ) -> Option<Tracked> {
        let Stored {
            key,
            published,
            record,
            ..
        } = copies.first()?;
        let has_id = |start: &String| record.id.to_string().starts_with(start);
        if selection.since.is_some_and(|since| *published < since)
            || !(selection.ids.is_empty() || selection.ids.iter().any(has_id))
        {
            return None;
        }
        let legs: Vec<_> = copies.iter().map(|copy| Leg::new(&copy.delivery)).collect();
        let fits =
            |leg: &Leg| {
                selection.port.as_ref().is_none_or(|port| {
                    leg.port == *port || leg.port.split(", ").any(|it| it == port)
                }) && selection.kind.as_ref().is_none_or(|kind| leg.kind == *kind)
            };
        let context = legs
            .iter()
            .any(fits)
            .then(|| record.context(&self.router.schema()))?;
        let matches = filter
            .as_ref()
            .is_none_or(|filter| filter.matches(&context));
        matches.then_some(Tracked {
            key: *key,
            id: record.id,
            published: *published,
            context,
            legs,
        })
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").finish_non_exhaustive()
    }
}

impl Leg {
    fn new(delivery: &Delivery) -> Leg {
        let (stage, port) = delivery.queue.parts();
        Leg {
            stage,
            port: match delivery.queue {
                Queue::Orchestrations => Offer::of(delivery).to.join(", "),
                _ => port.into(),
            },
            state: delivery.state,
            time: delivery.time,
            attempts: delivery.attempts,
            kind: delivery.kind.clone(),
            note: delivery.note.clone(),
            resumable: delivery.resumable,
        }
    }
}
