//! Finds what paths select while a document is scanned.
//!
//! A [`Trie`] is compiled once and shared. A [`Cursor`] follows one document through it and says
//! which nodes match; a [`Walk`] adds the capture of their values.

mod cursor;
mod table;
mod trie;
mod walk;

pub(super) use cursor::{Cursor, nil_mark};
pub(crate) use trie::Trie;
pub(crate) use walk::{Approach, Found, Halt, Sink, Walk};
