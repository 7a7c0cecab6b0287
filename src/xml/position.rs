//! Lines and columns, worked out only when someone asks or the bytes are about to go.

use std::fmt;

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
pub(super) struct Cursor {
    pub position: Position,
    /// The last byte was a CR, so an LF now would end no further line.
    after_cr: bool,
}

impl Cursor {
    /// Moves over `bytes`.
    pub fn advance(&mut self, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        let mut line = bytes;
        if let Some(end) = memchr::memrchr2(b'\n', b'\r', bytes) {
            let ended = &bytes[..=end];
            let pairs = memchr::memchr_iter(b'\r', ended)
                .filter(|&at| ended.get(at + 1) == Some(&b'\n'))
                .count();
            let breaks = memchr::memchr_iter(b'\n', ended).count()
                + memchr::memchr_iter(b'\r', ended).count();
            let split_pair = self.after_cr && bytes[0] == b'\n';
            self.position.line += (breaks - pairs - usize::from(split_pair)) as u64;
            self.position.column = 1;
            line = &bytes[end + 1..];
        }
        self.position.column += line.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u64;
        self.position.offset += bytes.len() as u64;
        self.after_cr = last == b'\r';
    }
}
