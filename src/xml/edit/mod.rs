//! Changes values in a document as it streams past, and keeps every other byte.

mod charset;
mod editor;
mod escape;
mod framing;
mod markup;
mod output;
mod pass;
mod set;
mod splice;

pub use charset::{Charset, UnknownCharset};
pub(crate) use editor::{Editor, Mode, Plan};
pub(crate) use escape::{Place, escape};
pub(crate) use framing::{Framing, Instructions, Prolog};
pub(crate) use output::Output;
pub(crate) use set::Set;
