//! How messages leave and enter by some protocol.

use std::sync::Mutex;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use uuid::Uuid;

use super::hub::Hub;
use super::store::{Delivery, Stored, Update};
use super::{BoxError, Inbox, derive_id, lock};
use crate::app::{Destination, SendPort};
use crate::{Body, Message};

/// Sends to, and may listen at, the addresses of one scheme.
///
/// ```
/// use sortyard::host::{Outgoing, Response, SendError, Transport, async_trait};
///
/// struct Print;
///
/// #[async_trait]
/// impl Transport for Print {
///     async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError> {
///         outgoing.body().write_to(&mut std::io::stdout())?;
///         Ok(None)
///     }
/// }
/// let builder = sortyard::host::Host::builder(sortyard::App::new()).transport("print", Print);
/// ```
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Makes one try. Return `Ok` only once the destination answers for the message. A response is
    /// published if the port is two-way.
    async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Option<Response>, SendError>;

    /// Takes input at `address` and gives it to `inbox`, until the future is dropped.
    ///
    /// Acknowledge an input to its source only after the inbox has. After an error this is called again.
    async fn listen(&self, address: &str, inbox: Inbox) -> Result<(), BoxError> {
        let _ = (address, inbox);
        Err("this transport only sends".into())
    }

    /// Refuses a malformed address when the app is loaded.
    fn check(&self, address: &str) -> Result<(), BoxError> {
        let _ = address;
        Ok(())
    }
}

/// One try at sending one message.
pub struct Outgoing<'a> {
    pub(super) hub: &'a Hub,
    pub(super) stored: &'a Stored,
    pub(super) delivery: Mutex<Delivery>,
    pub(super) message: &'a Message<'static>,
    pub(super) body: &'a Body<'static>,
    pub(super) address: &'a str,
    pub(super) port: &'a SendPort,
    pub(super) destination: &'a Destination,
}

impl Outgoing<'_> {
    /// The message as it was published. Its id is the same on every try.
    pub fn message(&self) -> &Message<'static> {
        self.message
    }

    /// The bytes to send, which the port's pipeline wrote.
    pub fn body(&self) -> &Body<'static> {
        self.body
    }

    /// Where to, with its scheme, and with the environment's variables filled in.
    pub fn address(&self) -> &str {
        self.address
    }

    /// The send port.
    pub fn port(&self) -> &SendPort {
        self.port
    }

    /// The settings of the port's address, or of its backup if that is being tried.
    pub fn destination(&self) -> &Destination {
        self.destination
    }

    /// An id of this port's copy, the same on every try, by which a destination can drop repeats.
    pub fn key(&self) -> Uuid {
        // One message can fail on several ports, and each failed message keeps its id.
        let failed_at = self
            .message
            .context()
            .get(crate::context::system::ERROR_SEND_PORT_NAME);
        let failed_at = failed_at.and_then(|port| port.as_str()).unwrap_or_default();
        derive_id(&[
            self.message.id().as_bytes(),
            self.port.name.as_bytes(),
            failed_at.as_bytes(),
        ])
    }

    /// Stores a note for later tries, even those after a crash. With it a transport can find out
    /// how far an earlier try came, and so avoid a repeat.
    pub async fn checkpoint(&self, note: String) -> io::Result<()> {
        let delivery = Delivery {
            mark: note,
            ..lock(&self.delivery).clone()
        };
        let update = Update {
            keep_lease: true,
            ..self.stored.update(delivery.clone())
        };
        self.hub.commit(vec![update.into()]).await?;
        *lock(&self.delivery) = delivery;
        Ok(())
    }

    /// The latest checkpoint's note, or nothing.
    pub fn last_checkpoint(&self) -> String {
        lock(&self.delivery).mark.clone()
    }
}

impl fmt::Debug for Outgoing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outgoing")
            .field("message", self.message)
            .finish_non_exhaustive()
    }
}

/// What a destination answered.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Response {
    /// Its bytes.
    pub body: Body<'static>,
    /// The value of `HTTP.ContentType`.
    pub content_type: Option<String>,
    /// The value of `HTTP.ResponseStatusCode`.
    pub status: Option<u16>,
}

impl Response {
    /// A response with just these bytes.
    pub fn new(body: impl Into<Body<'static>>) -> Response {
        Response {
            body: body.into(),
            ..Response::default()
        }
    }
}

/// Why a try failed. Operators see the reason, so it must hold no secret.
#[derive(Clone, Debug)]
pub struct SendError {
    pub(super) reason: String,
    pub(super) permanent: bool,
    pub(super) wait: Option<Duration>,
}

impl SendError {
    /// A failure that another try may not meet.
    pub fn passing(reason: impl fmt::Display) -> SendError {
        SendError {
            reason: reason.to_string(),
            permanent: false,
            wait: None,
        }
    }

    /// A refusal of this message, which is not tried there again.
    pub fn permanent(reason: impl fmt::Display) -> SendError {
        SendError {
            permanent: true,
            ..SendError::passing(reason)
        }
    }

    /// Leaves the destination alone for this long, up to an hour.
    pub fn retry_after(self, wait: Duration) -> SendError {
        SendError {
            wait: Some(wait.min(Duration::from_secs(3600))),
            ..self
        }
    }
}

impl From<io::Error> for SendError {
    fn from(error: io::Error) -> SendError {
        SendError::passing(error)
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for SendError {}
