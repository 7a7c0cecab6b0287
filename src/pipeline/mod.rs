//! Disassembling (type, promote, debatch), assembling (demote, wrap) and editing.
//!
//! Receiving has two phases. The [`Disassembler`] checks the input and takes notes of each
//! message's place and values. Then [`Layers`] turns the notes into contexts, one at a time.

mod collector;
mod disassembler;
pub(crate) mod flat;
mod inherited;
mod layers;
mod notes;
mod receiver;
pub(crate) mod send;
mod spill;
mod splitter;
mod spool;

pub(crate) use disassembler::{Disassembler, Keep};
pub(crate) use layers::Layers;
pub(crate) use notes::{Note, Place, Typing};
pub(crate) use receiver::{Format, Mode, Receiver};

/// Text that has already passed the scanner or a decoder.
#[inline]
fn checked_str(text: &[u8]) -> &str {
    str::from_utf8(text).expect("the text was checked to be UTF-8")
}
