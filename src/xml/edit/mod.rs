//! Changes values in a document as it streams past, and keeps every other byte.

mod charset;
mod editor;
mod escape;
mod framing;
mod markup;
mod output;
mod splice;

pub use charset::{Charset, UnknownCharset};
pub(crate) use editor::{Editor, Mode, Plan, Set};
pub(crate) use escape::{Place, escape};
pub(crate) use framing::Prolog;
pub use framing::{Framing, Instructions};
pub(crate) use output::Output;
