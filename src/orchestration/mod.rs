//! Correlation sets, orchestrations and convoys: routes a message to the one running instance that
//! waits for it.
//!
//! Nothing here does I/O or reads a clock. An [`Engine`](crate::Engine) runs orchestrations in
//! memory; a message box calls [`Orchestrations`] and commits each step's [`Effects`].

mod codec;
mod convoy;
mod correlation;
mod effects;
mod instance;
mod next;
mod program;
mod registry;
mod send;
mod step;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Message;
pub use crate::app::{Definition, Receive};
pub use crate::router::BoxError;
pub use correlation::CorrelationKey;
pub use effects::{Change, Effects, Fate, Release, Store, unclaimed};
pub use instance::Instance;
pub use jiff::Timestamp;
pub use next::Next;
pub(crate) use program::{Offer, Program, Scratch, Turn, hops};
pub use registry::{Orchestrations, Registry};
pub use send::Sending;
pub use step::Step;

/// A stateful workflow. A message starts an instance, which then reacts to messages and time-outs
/// by sending, waiting or finishing.
///
/// An instance takes one step at a time. An error or a panic undoes the step and suspends the
/// instance with its message. A durable host may run a step again after a crash, so a step should
/// act only through its [`Step`].
pub trait Orchestration: Send + Sync + 'static {
    /// What an instance remembers between steps. It starts as the default.
    type State: Default + Serialize + DeserializeOwned;

    /// Its name, correlation sets and receives.
    fn definition(&self) -> Definition;

    /// Reacts to a message. [`Step::receive`] says which receive took it.
    fn on_message(
        &self,
        state: &mut Self::State,
        message: &Message<'_>,
        step: &mut Step<'_>,
    ) -> Result<Next, BoxError>;

    /// Reacts to the end of a wait's time. By default that is an error.
    fn on_timeout(&self, state: &mut Self::State, step: &mut Step<'_>) -> Result<Next, BoxError> {
        let _ = (state, step);
        Err("it timed out, and has no `on_timeout`".into())
    }
}
