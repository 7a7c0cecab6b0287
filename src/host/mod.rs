//! The durable host: a message box, and the ports around it.
//!
//! A message is acknowledged only once it is on disk. From then on it reaches each subscriber at
//! least once, or is suspended until an operator resumes or terminates it.
//!
//! ```
//! use sortyard::app::{App, MessageType, ReceivePort, SendPort};
//! use sortyard::host::Host;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let mut app = App::new()
//!     .message(MessageType::new("Order").promote("State", "@state"))
//!     .receive(ReceivePort::new("orders"))
//!     .send(SendPort::new("west").filter("State == 'WA'").to("file:west/%MessageID%.xml"));
//! app.folder = folder.path().into();
//!
//! let host = Host::builder(app).start().await?;
//! let accepted = host.inbox("orders").publish("<Order state='WA'/>").await?;
//! host.idle().await;
//! host.stop().await;
//! assert!(folder.path().join(format!("west/{}.xml", accepted.ids[0])).exists());
//! # Ok(())
//! # }
//! ```

mod address;
mod builder;
mod console;
mod file;
mod http;
mod hub;
mod inbox;
mod lane;
mod metrics;
mod pace;
mod reload;
mod routing;
mod setup;
mod spool;
mod store;
mod supervisor;
mod transport;

use std::net::SocketAddr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use jiff::Timestamp;
use uuid::Uuid;

use crate::app::{App, LoadError, Problem};
use crate::os::lock;
pub use crate::router::BoxError;
pub use async_trait::async_trait;
pub use builder::HostBuilder;
pub use console::{Console, Leg, Selection, Tally, Tracked};
pub use inbox::{Accepted, Inbox, Input, Refusal};
pub use store::State;
use supervisor::Supervisor;
pub use transport::{Outgoing, Response, SendError, Transport};

/// A running host. It works on the Tokio runtime that started it.
///
/// [`Host::stop`] ends it in good order. Dropping it ends it at once, which loses nothing either,
/// but may repeat the sends that were under way.
pub struct Host {
    supervisor: Arc<Supervisor>,
}

impl Host {
    /// Sets up a host for an app.
    pub fn builder(app: App) -> HostBuilder {
        HostBuilder::new(app)
    }

    /// A way to publish through a receive port from code.
    pub fn inbox(&self, port: &str) -> Inbox {
        Inbox::new(Arc::clone(&self.supervisor.hub), port, None)
    }

    /// What operators can see and do, under the current app.
    pub fn console(&self) -> Console {
        let hub = &self.supervisor.hub;
        Console::over(Arc::clone(&hub.store), hub.setup().router.clone())
    }

    /// Replaces the app, keeping all messages and instances. After an error the old app stays.
    pub async fn reload(&self, app: App) -> Result<(), Error> {
        self.supervisor.reload(app).await
    }

    /// The socket of a receive port's first HTTP location, which tells what a `:0` became.
    pub async fn address(&self, port: &str) -> Option<SocketAddr> {
        self.supervisor.address(Some(port)).await
    }

    /// The socket that serves `/metrics` and `/health`.
    pub async fn metrics_address(&self) -> Option<SocketAddr> {
        self.supervisor.address(None).await
    }

    /// How many messages have been suspended since it started.
    pub fn suspensions(&self) -> u64 {
        self.supervisor.hub.metrics.suspensions()
    }

    /// Waits until no file is left to take and no delivery to make or try again.
    ///
    /// It does not wait for what is suspended, held by an instance, or behind a halted port.
    pub async fn idle(&self) {
        self.supervisor.hub.idle().await;
    }

    /// Stops taking input, lets sends under way finish within the app's `grace`, and closes the store.
    pub async fn stop(self) {
        self.supervisor.stop().await;
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.supervisor.hub.stopping.cancel();
        self.supervisor.hub.abandon.cancel();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

/// Why a host or a console cannot do what it was asked.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The app is wrong, or needs what a host does not provide.
    App(LoadError),
    /// A filter given to a console is wrong.
    Filter(crate::filter::FilterError),
    /// The store cannot be opened, read or written.
    Io(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::App(error) => error.fmt(f),
            Error::Filter(error) => error.fmt(f),
            Error::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Error {
        Error::App(error)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Error {
        Error::App(problem.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Io(error)
    }
}

/// Runs work that waits for a disk, or takes long, off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// As [`blocking`] if the work is `slow`. Otherwise changing threads would cost more than the work.
async fn blocking_if<T: Send + 'static>(
    slow: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if slow { blocking(work).await } else { work() }
}

/// Runs the user's code, so that a panic fails only the message that it was given.
fn guarded<T>(code: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
    panic::catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|_| Err("the code panicked".into()))
}

/// An id that follows from `pieces`, the same in every build.
fn derive_id(pieces: &[&[u8]]) -> Uuid {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    for piece in pieces {
        digest.update(&(piece.len() as u64).to_le_bytes());
        digest.update(piece);
    }
    id_of_digest(digest)
}

fn id_of_digest(digest: ring::digest::Context) -> Uuid {
    let bytes = *digest
        .finish()
        .as_ref()
        .first_chunk()
        .expect("SHA-256 gives 32 bytes");
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

fn from_now(wait: Duration) -> Timestamp {
    Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX)
}
