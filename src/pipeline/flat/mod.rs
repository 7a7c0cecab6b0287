//! Flat files: delimited or positional text, read as messages and written from them.
//!
//! The [`parser`] runs a layout's program on the [`machine`], or reads plain [`rows`] with vectors.
//! On the way in, the [`splitter`] takes values straight from its fields. A message's XML is made
//! only if its body is read, by parsing its text again. On the way out, the [`assembler`] takes XML to
//! the [`writer`].

mod assembler;
mod format;
mod grammar;
mod machine;
mod marks;
mod markup;
mod parser;
mod render;
mod report;
mod rows;
mod splitter;
mod text;
mod value;
mod writer;

pub(crate) use assembler::{FlatOutput, blank_document, sample_text};
pub(crate) use format::{FlatFormat, FlatFormats, FlatType};
pub(crate) use splitter::FlatSplitter;
