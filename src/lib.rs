//! Routes XML and flat-file messages by their content, on BizTalk Server's messaging model.
//!
//! A few values are *promoted* from each message into its [`Context`], and *subscriptions* are
//! matched against the context alone. An [`App`] says which; a [`Router`] is its compiled form, and
//! a [`Worker`] routes on one thread.
//!
//! ```
//! use sortyard::{App, Outcome, Router};
//!
//! let app = r#"
//!     properties.Total = "decimal"
//!     message = [{ root = "Order", promote.Total = "@total" }]
//!     send = [{ name = "big", filter = "Total > 1000" }]
//! "#;
//! let router = Router::new(App::parse(app, "sortyard.toml")?)?;
//! for outcome in router.worker().route(b"<Order total='1200.00'/>")? {
//!     match outcome {
//!         Outcome::Routed(message) => assert!(message.subscribers().eq(["big"])),
//!         Outcome::Unrouted(message) => panic!("{}", message.explain()),
//!         Outcome::Failed(error) => panic!("{error}"),
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The scanner ([`xml`]) and the predicate index ([`index`]) can each be used alone.

// Lets unit tests share modules with the integration tests.
#[cfg(test)]
extern crate self as sortyard;

pub mod app;
mod catalog;
pub mod context;
pub mod engine;
mod error;
pub mod filter;
#[cfg(feature = "host")]
pub mod host;
pub mod index;
pub mod orchestration;
mod os;
mod pipeline;
pub mod router;
pub mod xml;

pub use app::{App, LoadError};
pub use context::{Body, Context, Message, Value};
pub use engine::Engine;
pub use error::{Error, ErrorKind};
pub use router::{Outcome, Published, Router, Worker};

/// Runs the examples in the README and the docs.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/index.md")]
    struct Index;
    #[doc = include_str!("../docs/library.md")]
    struct Library;
    #[doc = include_str!("../docs/orchestrations.md")]
    struct Orchestrations;
    #[doc = include_str!("../docs/paths.md")]
    struct Paths;
    #[doc = include_str!("../docs/sending.md")]
    struct Sending;
}
