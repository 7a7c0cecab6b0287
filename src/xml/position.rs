//! Lines and columns, worked out only when someone asks or the bytes are about to go.

use std::fmt;

use super::vector::Vectors;

/// A place in a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// Bytes before it, in the UTF-8 form of the document.
    pub offset: u64,
    /// The line, from 1. LF, CR LF and a lone CR each end one.
    pub line: u64,
    /// The column, from 1, in characters.
    pub column: u64,
}

impl Default for Position {
    /// The start of a document.
    fn default() -> Self {
        Self {
            offset: 0,
            line: 1,
            column: 1,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// A position that moves forward over the bytes of a document.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    pub position: Position,
    /// The last byte was a CR, so an LF now would end no further line.
    pub after_cr: bool,
}

impl Cursor {
    /// Moves over `bytes`.
    pub fn advance(&mut self, bytes: &[u8], vectors: Option<Vectors>) {
        if let Some(vectors) = vectors.filter(|_| bytes.len() > 8) {
            return vectors.advance(self, bytes);
        }
        let Position {
            offset,
            mut line,
            mut column,
        } = self.position;
        for &byte in bytes {
            line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_cr));
            column = if matches!(byte, b'\r' | b'\n') {
                1
            } else {
                column + u64::from(byte & 0xC0 != 0x80)
            };
            self.after_cr = byte == b'\r';
        }
        self.position = Position {
            offset: offset + bytes.len() as u64,
            line,
            column,
        };
    }
}
