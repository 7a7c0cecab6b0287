//! How input gets into the message box.

use std::fmt;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tracing::debug;
use uuid::Uuid;

use super::hub::Hub;
use super::routing::{Arrival, Form, Load};
use super::store::{Committed, Entry, Queue, Receipt, Record, Step};
use super::{blocking_if, derive_id, from_now, id_of_digest, lock};
use crate::context::{Context, Role, system};
use crate::{Body, Error, ErrorKind, Message};

/// How long an input waits for a large batch before it on its port.
const PATIENCE: Duration = Duration::from_secs(10);

/// Bytes to publish, and what is known about them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Input {
    body: Body<'static>,
    context: Option<Context<'static>>,
    interchange: Option<Uuid>,
    key: Option<Vec<u8>>,
    suspend_bad: bool,
}

impl Input {
    /// An input that is refused, and not stored, if it fails as a whole.
    pub fn new(body: impl Into<Body<'static>>) -> Input {
        Input {
            body: body.into(),
            context: None,
            interchange: None,
            key: None,
            suspend_bad: false,
        }
    }

    /// Gives each message these values. [`Inbox::context`] makes an empty one.
    pub fn context(self, context: Context<'static>) -> Input {
        Input {
            context: Some(context),
            ..self
        }
    }

    /// Sets the interchange id, from which the messages' ids follow.
    pub fn interchange(self, id: Uuid) -> Input {
        Input {
            interchange: Some(id),
            ..self
        }
    }

    /// Makes publishing idempotent: for as long as the app's `idempotency` says, the same key on
    /// the same port stores nothing more and is given the first answer.
    pub fn key(self, key: impl Into<Vec<u8>>) -> Input {
        Input {
            key: Some(key.into()),
            ..self
        }
    }

    /// Suspends the input if it fails as a whole, for a source that cannot be told.
    pub fn suspend_bad(self) -> Input {
        Input {
            suspend_bad: true,
            ..self
        }
    }
}

/// The proof that an input is on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accepted {
    /// The id that all its messages share.
    pub interchange: Uuid,
    /// Its messages' ids in order. A batch too large for one commit is stored whole and split
    /// afterwards, and lists none.
    pub ids: Vec<Uuid>,
    /// How many of those were suspended.
    pub suspended: u64,
    /// Whether its key was known, so that nothing was stored this time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
    /// The first reason why one of its messages reached none of its own subscribers.
    #[serde(skip)]
    pub fault: Option<Error>,
}

/// Why an input was not published, or got no response.
#[derive(Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// It fails as a whole, and would again.
    Bad(Error),
    /// Too much is waiting, or the host is stopping. Try later.
    Busy,
    /// Its key was used for other bytes.
    KeyReused,
    /// It could not be stored. Try later.
    Io(io::Error),
    /// It was published, but failed on its way to a response, for this reason.
    Failed(String),
    /// It was published, but no response came in time.
    TimedOut,
    /// It was published before under its key, and responses are not kept.
    Repeat,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Bad(error) => error.fmt(f),
            Refusal::Busy => f.write_str("the host takes no input just now; try again"),
            Refusal::KeyReused => f.write_str("this idempotency key was used for another message"),
            Refusal::Io(error) => write!(f, "the message could not be stored: {error}"),
            Refusal::Failed(reason) => write!(f, "the request failed: {reason}"),
            Refusal::TimedOut => {
                f.write_str("the request was stored, but no response came in time")
            }
            Refusal::Repeat => {
                f.write_str("this request was taken before, and its response is not kept")
            }
        }
    }
}

impl std::error::Error for Refusal {}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Refusal {
        Refusal::Io(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error.kind() {
            ErrorKind::Io => Refusal::Io(io::Error::other(error)),
            _ => Refusal::Bad(error),
        }
    }
}

/// An input that has been routed and is yet to be committed.
pub(super) struct Prepared {
    pub step: Step,
    pub accepted: Accepted,
    /// Whether it is stored whole, so that what follows on its port must wait until it is split.
    pub is_deferred: bool,
    /// Why it failed as a whole, if it did.
    pub broken: Option<Error>,
}

/// The value of an idempotency key's receipt.
#[derive(Serialize, Deserialize)]
struct Remembered {
    digest: Uuid,
    accepted: Accepted,
}

/// Publishes through one receive port. Cheap to clone.
#[derive(Clone)]
pub struct Inbox(Arc<Door>);

struct Door {
    hub: Arc<Hub>,
    queue: Queue,
    location: Option<String>,
    received: Counter,
}

impl Inbox {
    pub(super) fn new(hub: Arc<Hub>, port: &str, location: Option<&str>) -> Inbox {
        Inbox(Arc::new(Door {
            received: hub.metrics.received(port),
            queue: Queue::Receive(port.into()),
            location: location.map(Into::into),
            hub,
        }))
    }

    /// The receive port's name.
    pub fn port(&self) -> &str {
        self.0.queue.parts().1
    }

    /// An empty context under the current app.
    pub fn context(&self) -> Context<'static> {
        self.0.hub.setup().router.context()
    }

    /// Returns once the input's messages and their deliveries are on disk. Calls that overlap share
    /// a commit.
    pub async fn publish(&self, body: impl Into<Body<'static>>) -> Result<Accepted, Refusal> {
        self.submit(Input::new(body)).await
    }

    /// As [`Inbox::publish`], with a context, a key or other options.
    pub async fn submit(&self, input: Input) -> Result<Accepted, Refusal> {
        Ok(self.store(input).await?.0)
    }

    /// Publishes a request and waits for its response: a message that has the request's
    /// `BTS.EpmRRCorrelationToken` and `BTS.RouteDirectToTP == true`, both promoted.
    pub async fn request(
        &self,
        mut input: Input,
        wait: Duration,
    ) -> Result<Message<'static>, Refusal> {
        let (hub, token) = (&*self.0.hub, Uuid::new_v4().to_string());
        let context = input.context.get_or_insert_with(|| self.context());
        context.set(
            system::EPM_RR_CORRELATION_TOKEN,
            Role::Promoted,
            (&token).into(),
        );
        let (caller, reply) = oneshot::channel();
        lock(&hub.callers).insert(token.clone(), caller);
        let _waiting = Waiting { hub, token };

        match self.store(input).await? {
            (_, Some(error)) => return Err(Refusal::Bad(error)),
            (Accepted { repeat: true, .. }, _) => return Err(Refusal::Repeat),
            (
                Accepted {
                    fault: Some(fault), ..
                },
                _,
            ) => return Err(Refusal::Failed(fault.to_string())),
            _ => {}
        }
        match hub
            .abandon
            .run_until_cancelled(tokio::time::timeout(wait, reply))
            .await
        {
            Some(Ok(Ok(reply))) => reply.map_err(Refusal::Failed),
            _ => Err(Refusal::TimedOut),
        }
    }

    /// Also gives the reason if the input was suspended as a whole.
    pub(super) async fn store(&self, input: Input) -> Result<(Accepted, Option<Error>), Refusal> {
        self.admit().await?;
        let hub = &self.0.hub;
        let slow = input.body.is_in_file()
            || input.body.len() > super::spool::LARGE
            || hub.extensions.decoders.contains_key(self.port());
        let inbox = self.clone();
        let (prepared, digest) = blocking_if(slow, move || {
            let digest = input
                .key
                .as_ref()
                .map(|_| digest(&input.body))
                .transpose()?;
            let mut prepared = inbox.prepare(&input)?;
            if let Some((key, digest)) = input.key.zip(digest) {
                let accepted = prepared.accepted.clone();
                prepared.step.receipt = Some(Receipt {
                    key: derive_id(&[b"key", inbox.port().as_bytes(), &key]),
                    value: serde_json::to_vec(&Remembered { digest, accepted })
                        .map_err(io::Error::from)?,
                    expires: from_now(inbox.0.hub.setup().app.hosting.idempotency),
                });
            }
            Ok::<_, Refusal>((prepared, digest))
        })
        .await?;

        let Prepared {
            step,
            accepted,
            broken,
            ..
        } = prepared;
        match hub.commit(vec![step]).await?.pop() {
            Some(Committed::Repeat(value)) => {
                let first: Remembered = serde_json::from_slice(&value).map_err(io::Error::from)?;
                match Some(first.digest) == digest {
                    true => Ok((
                        Accepted {
                            repeat: true,
                            ..first.accepted
                        },
                        broken,
                    )),
                    false => Err(Refusal::KeyReused),
                }
            }
            _ => {
                self.count(&accepted);
                Ok((accepted, broken))
            }
        }
    }

    pub(super) fn hub(&self) -> &Arc<Hub> {
        &self.0.hub
    }

    pub(super) fn count(&self, accepted: &Accepted) {
        self.0.received.inc();
        debug!(port = self.port(), interchange = %accepted.interchange, "received");
    }

    /// Waits until input may be taken without overtaking what is still being split on this port.
    pub(super) async fn admit(&self) -> Result<(), Refusal> {
        const CHECK: Duration = Duration::from_millis(10);
        let hub = &self.0.hub;
        for _ in 0..PATIENCE.as_millis() / CHECK.as_millis() {
            let depths = hub.store.depths();
            let backlog = || depths.values().map(|depth| depth.waiting).sum::<u64>();
            let limit = hub.setup().app.hosting.max_backlog;
            if hub.stopping.is_cancelled() || limit.is_some_and(|limit| backlog() >= limit) {
                break;
            }
            if depths
                .get(&self.0.queue)
                .is_none_or(|depth| depth.waiting == 0)
            {
                return Ok(());
            }
            tokio::time::sleep(CHECK).await;
        }
        Err(Refusal::Busy)
    }

    /// Routes an input. It reads the body, so it may take long.
    pub(super) fn prepare(&self, input: &Input) -> Result<Prepared, Refusal> {
        let Door {
            hub,
            queue,
            location,
            ..
        } = &*self.0;
        let setup = hub.setup();
        let context = input
            .context
            .clone()
            .unwrap_or_else(|| setup.router.context());
        let arrival = Arrival {
            queue,
            location: location.as_deref(),
            form: Form::Input,
            decoder: hub.extensions.decoders.get(self.port()),
            body: &input.body,
            context: &context,
            interchange: input.interchange.unwrap_or_else(Uuid::new_v4),
            skip: 0,
            former: None,
        };
        let mut accepted = Accepted {
            interchange: arrival.interchange,
            ..Accepted::default()
        };
        let (mut step, mut load) = (Step::default(), Load::default());
        let (mut is_full, mut is_deferred, mut broken) = (false, false, None);
        // Only a recoverable port can find a fault after its first message.
        let may_break_late = setup.receive_port(self.port()).is_some_and(|port| {
            let own = port
                .locations
                .iter()
                .filter_map(|location| location.pipeline.as_ref());
            own.chain([&port.pipeline])
                .any(|pipeline| pipeline.recoverable)
        });
        setup.unpack(&arrival, |routed| {
            if routed.broken && routed.is_suspended() {
                broken.clone_from(&routed.fault);
            }
            is_deferred = is_full;
            if is_deferred {
                let looks_on = may_break_late && !input.suspend_bad;
                return if looks_on {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                };
            }
            is_full = load.add(&routed.entries);
            accepted.ids.push(routed.id);
            accepted.suspended += u64::from(routed.is_suspended());
            accepted.fault = accepted.fault.take().or(routed.fault);
            step.entries.extend(routed.entries);
            ControlFlow::Continue(())
        })?;
        if let Some(error) = broken.take_if(|_| !input.suspend_bad) {
            return Err(Refusal::Bad(error));
        }
        if is_deferred {
            let record = Record::new(&arrival.whole())?;
            step.entries = vec![Entry {
                record,
                deliveries: vec![Form::Input.waiting_on(queue)],
            }];
            accepted = Accepted {
                interchange: arrival.interchange,
                ..Accepted::default()
            };
        }
        Ok(Prepared {
            step,
            accepted,
            is_deferred,
            broken,
        })
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inbox").field(&self.port()).finish()
    }
}

/// Takes a caller off the list however its wait ends.
struct Waiting<'a> {
    hub: &'a Hub,
    token: String,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.hub.callers).remove(&self.token);
    }
}

fn digest(body: &Body<'_>) -> io::Result<Uuid> {
    struct Hasher(ring::digest::Context);
    impl Write for Hasher {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut hasher = Hasher(ring::digest::Context::new(&ring::digest::SHA256));
    body.write_to(&mut hasher)?;
    Ok(id_of_digest(hasher.0))
}
