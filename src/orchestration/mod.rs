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
///
/// ```
/// use std::time::Duration;
/// use sortyard::Message;
/// use sortyard::orchestration::{BoxError, Definition, Next, Orchestration, Receive, Step};
///
/// struct Buyer;
///
/// impl Orchestration for Buyer {
///     type State = String; // anything that serde can store, with a default
///
///     fn definition(&self) -> Definition {
///         Definition::new("buyer")
///             .correlation("talk", ["Token"])
///             .receive(Receive::new("order", "BTS.MessageType == 'Order'").activating())
///             .receive(Receive::new("quote", "BTS.MessageType == 'Quote'").following("talk"))
///     }
///
///     fn on_message(&self, order: &mut String, message: &Message, step: &mut Step) -> Result<Next, BoxError> {
///         if step.receive() == Some("order") {
///             *order = message.context().field("Number").ok_or("no number")?.into();
///             let ask = step.router().new_message("<Ask/>").write("Token", &step.instance().to_string());
///             step.send(&ask.build()?).initialising("talk");
///             return Ok(Next::wait(["quote"]).within(Duration::from_secs(60)));
///         }
///         step.send(&step.router().edit(message).set("Number", order).build()?).to("receipts");
///         Ok(Next::finish())
///     }
/// }
/// # use sortyard::app::{App, MessageType, SendPort};
/// # use sortyard::context::{Property, Type};
/// # use sortyard::orchestration::{Registry, Timestamp};
/// # let app = App::new()
/// #     .property(Property::new("Token", Type::String))
/// #     .message(MessageType::new("Order").distinguish("Number"))
/// #     .message(MessageType::new("Ask"))
/// #     .message(MessageType::new("Quote").promote("Token", "@token"))
/// #     .send(SendPort::new("receipts"));
/// # let engine = sortyard::Engine::new(app, &Registry::new().with(Buyer))?;
/// # let (mut worker, now, mut last) = (engine.worker(), Timestamp::now(), Vec::new());
/// # worker.route(b"<Order><Number>7</Number></Order>", now, |_| {})?;
/// # let quote = format!("<Quote token='{}'><Number/></Quote>", engine.instances()[0].id());
/// # worker.route(quote.as_bytes(), now, |event| if let sortyard::engine::Event::Outcome(it) = event {
/// #     last = it.message().body().bytes().unwrap().into();
/// # })?;
/// # assert!(last.ends_with(b"<Number>7</Number></Quote>") && engine.instances().is_empty());
/// # Ok::<(), BoxError>(())
/// ```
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
