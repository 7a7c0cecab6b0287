//! Routes XML messages by their content.

pub mod app;
pub mod context;
pub mod filter;
pub mod index;
pub mod xml;

pub use context::{Body, Context, Message, Value};
