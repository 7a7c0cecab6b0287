//! Routes XML messages by their content.

// Lets unit tests share modules with the integration tests.
#[cfg(test)]
extern crate self as sortyard;

pub mod app;
mod catalog;
pub mod context;
pub mod engine;
mod error;
pub mod filter;
pub mod index;
pub mod orchestration;
mod pipeline;
pub mod router;
pub mod xml;

pub use app::{App, LoadError};
pub use context::{Body, Context, Message, Value};
pub use engine::Engine;
pub use error::{Error, ErrorKind};
pub use router::{Outcome, Published, Router, Worker};
