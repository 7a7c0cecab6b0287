//! The bytes in hand, and the ways that reading them can halt.

use std::cell::Cell;

use super::chars;
use super::position::Cursor;
use super::vector::Vectors;
use super::{Error, ErrorKind, Position};

/// One stretch of a document. Indices count from the start of `bytes`.
pub(super) struct Input<'a> {
    pub bytes: &'a [u8],
    /// The offset of `bytes` in the document.
    pub base: u64,
    /// Nothing follows.
    pub last: bool,
    /// Never ahead of the item being read, so that all the positions asked for cost one pass.
    pub cursor: &'a Cell<Cursor>,
    pub vectors: Option<Vectors>,
}

/// Why reading did not get past an item.
pub(super) enum Halt {
    /// The bytes end within a few of its start.
    Short,
    /// The bytes end inside a tag or declaration, which may be long.
    OpenTag,
    /// The visitor has heard enough.
    Stop,
    Fault(Error),
}

/// The index after an item, or why there is none.
pub(super) type Step<T = usize> = Result<T, Halt>;

impl Input<'_> {
    #[inline]
    pub fn offset(&self, at: usize) -> u64 {
        self.base + at as u64
    }

    pub fn position(&self, at: usize) -> Position {
        let mut cursor = self.cursor.get();
        cursor.advance(
            &self.bytes[(cursor.position.offset - self.base) as usize..at],
            self.vectors,
        );
        self.cursor.set(cursor);
        cursor.position
    }

    #[inline]
    pub fn byte(&self, at: usize) -> Step<u8> {
        self.bytes.get(at).copied().ok_or(Halt::Short)
    }

    /// Whether `word` stands at `at`. Halts if that depends on bytes yet to come.
    #[inline]
    pub fn has(&self, at: usize, word: &[u8]) -> Step<bool> {
        let rest = &self.bytes[at..];
        if rest.len() < word.len() && !self.last && word.starts_with(rest) {
            return Err(Halt::Short);
        }
        Ok(rest.starts_with(word))
    }

    #[inline]
    pub fn skip_spaces(&self, at: usize) -> usize {
        at + self.bytes[at..]
            .iter()
            .take_while(|&&byte| chars::is_space(byte))
            .count()
    }

    /// The character at `at`, which must be one that XML allows.
    pub fn char(&self, at: usize) -> Step<char> {
        let bytes = &self.bytes[at..self.bytes.len().min(at + 4)];
        let valid = bytes.utf8_chunks().next().ok_or(Halt::Short)?.valid();
        match valid.chars().next() {
            Some(c) if chars::is_legal(c) => Ok(c),
            Some('\0') if self.offset(at) < 4 => {
                Err(self.ill_formed(at, "a NUL byte is not allowed in XML; if this is UTF-16, it needs a byte order mark"))
            }
            Some(c) => Err(self.ill_formed(at, format!("the character U+{:04X} is not allowed in XML", c as u32))),
            None if str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none()) => Err(Halt::Short),
            None => Err(self.ill_formed(
                at,
                format!(
                    "the byte 0x{:02X} is not valid UTF-8; save the file as UTF-8, or name its encoding in the XML declaration",
                    bytes[0]
                ),
            )),
        }
    }

    /// The fault of finding something other than `expected` at `at`.
    #[cold]
    pub fn unexpected(&self, at: usize, expected: &str) -> Halt {
        match self.char(at) {
            Ok(found) => self.ill_formed(at, format!("expected {expected}, found {found:?}")),
            Err(halt) => halt,
        }
    }

    #[cold]
    pub fn ill_formed(&self, at: usize, message: impl Into<String>) -> Halt {
        self.fault(ErrorKind::IllFormed, at, message)
    }

    /// The fault of passing the limit called `key`. `what` is phrased to come before the number.
    #[cold]
    pub fn over_limit(&self, at: usize, what: &str, key: &str, limit: usize) -> Halt {
        self.fault(
            ErrorKind::Limit,
            at,
            format!("{what} is over the limit of {limit}; raise `limits.{key}` to allow it"),
        )
    }

    #[cold]
    pub fn fault(&self, kind: ErrorKind, at: usize, message: impl Into<String>) -> Halt {
        Halt::Fault(Error::new(kind, message, self.position(at)))
    }
}

/// Checked bytes, for a message.
pub(super) fn show(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Finds where a tag or declaration must end, over any number of pieces.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TagEnd {
    quote: Option<u8>,
}

impl TagEnd {
    /// The index after the first `>`, `[` or `<` outside quotes. Start after the opening `<`.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            if let Some(quote) = self.quote {
                at += memchr::memchr(quote, &bytes[at..])? + 1;
                self.quote = None;
            }
            at += bytes[at..]
                .iter()
                .position(|byte| matches!(byte, b'"' | b'\'' | b'>' | b'[' | b'<'))?
                + 1;
            match bytes[at - 1] {
                quote @ (b'"' | b'\'') => self.quote = Some(quote),
                _ => return Some(at),
            }
        }
    }
}
