//! Copies a stream to its output, with some ranges replaced.

use super::Output;
use crate::xml::StreamError;

/// The input that is neither written nor dropped yet: a remnant of earlier chunks, then this one.
pub(super) struct Splice<'a, 'w> {
    held: &'a [u8],
    chunk: &'a [u8],
    /// The offset of the first of those bytes.
    at: u64,
    pub(super) out: &'a mut Output<'w>,
}

impl<'a, 'w> Splice<'a, 'w> {
    pub(super) fn new(held: &'a [u8], chunk: &'a [u8], at: u64, out: &'a mut Output<'w>) -> Self {
        Splice {
            held,
            chunk,
            at,
            out,
        }
    }

    /// Passes over the input up to this offset, and returns it in two pieces.
    #[inline]
    pub(super) fn take(&mut self, to: u64) -> [&'a [u8]; 2] {
        let length = to.saturating_sub(self.at) as usize;
        self.at += length as u64;
        let (first, second);
        (first, self.held) = self.held.split_at(length.min(self.held.len()));
        (second, self.chunk) = self.chunk.split_at(length - first.len());
        [first, second]
    }

    /// Writes the input up to this offset.
    #[inline]
    pub(super) fn copy(&mut self, to: u64) -> Result<(), StreamError> {
        match self.take(to) {
            [[], []] => Ok(()),
            [[], piece] | [piece, []] => self.out.write(piece),
            [first, second] => {
                // The chunks may have cut a character in two, and output takes only whole ones.
                let cut = second.iter().take_while(|&&b| b & 0xC0 == 0x80).count();
                if cut == 0 {
                    self.out.write(first)?;
                } else {
                    self.out.write(&[first, &second[..cut]].concat())?;
                }
                self.out.write(&second[cut..])
            }
        }
    }

    /// The offset reached.
    pub(super) fn at(&self) -> u64 {
        self.at
    }

    /// How much of the held bytes and of the chunk is left.
    pub(super) fn left(&self) -> (usize, usize) {
        (self.held.len(), self.chunk.len())
    }
}
