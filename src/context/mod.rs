//! Property definitions, typed values, the context and the immutable message.

mod address;
mod body;
mod entries;
mod error;
mod lexical;
mod message;
mod part;
mod property;
mod schema;
mod serialize;
pub mod system;
mod value;

pub(crate) use address::{public_address, shown_address};
pub use body::Body;
pub(crate) use body::{Render, Source};
pub use entries::{Context, Entry, Key};
pub(crate) use entries::{Role, Slot, Span, Stored};
pub use error::ContextError;
pub(crate) use message::Kept;
pub use message::Message;
pub use part::Part;
pub(crate) use part::Parts;
pub use property::{Base, Property, PropertyId};
pub use schema::{NameError, Schema, SchemaBuilder};
pub(crate) use schema::{nearest, suggestion};
pub use value::{Type, Value, ValueError};
