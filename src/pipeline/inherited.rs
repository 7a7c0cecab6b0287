//! The namespace declarations that a record needs in order to stand outside its envelope, and the
//! bound on all that records copy from envelopes.

use super::checked_str;
use crate::xml::{Place, Position, StartTag, escape};
use crate::{Error, ErrorKind};

/// What records have copied from their envelopes so far in one input. Unchecked, many tiny records
/// could multiply a large header, in time and memory that grow with the square of the input.
#[derive(Debug, Default)]
pub(super) struct Copies {
    bytes: u64,
    /// The `tag` limit, which any input may copy.
    allowance: u64,
}

/// What is copied, and how to have less of it.
#[derive(Clone, Copy)]
pub(super) enum Copied {
    Declarations(usize),
    Values(u64),
    /// The name of a record's type, which may be of any length if it is unknown.
    TypeName(usize),
}

impl Copies {
    pub fn new(allowance: usize) -> Copies {
        Copies {
            bytes: 0,
            allowance: allowance as u64,
        }
    }

    /// Counts a copy made when `read` bytes of the input have been read.
    #[inline]
    pub fn add(
        &mut self,
        copied: Copied,
        read: u64,
        at: impl FnOnce() -> Position,
    ) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(match copied {
            Copied::Declarations(bytes) | Copied::TypeName(bytes) => bytes as u64,
            Copied::Values(count) => count.saturating_mul(4),
        });
        if self.bytes.saturating_sub(self.allowance) > 64 * read {
            return Err(copied.too_much().at(at()));
        }
        Ok(())
    }
}

impl Copied {
    #[cold]
    fn too_much(self) -> Error {
        let (what, remedy) = match self {
            Copied::Declarations(_) => ("namespace declarations", "declare fewer on the envelope"),
            Copied::Values(_) => ("values", "promote fewer from the envelope"),
            Copied::TypeName(_) => ("type names", "use a shorter namespace"),
        };
        let message = format!(
            "the {what} copied to this envelope's records are over 64 times its own size; {remedy}, \
             or raise `limits.tag`"
        );
        Error::new(ErrorKind::Limit, message)
    }
}

/// The declarations for the latest record, rewritten only when they change.
#[derive(Debug, Default)]
pub(super) struct Inherited {
    pub text: Vec<u8>,
    /// Changes whenever `text` does.
    pub version: u64,
    /// Whether `text` was made in the envelope body that is open now.
    current: bool,
    /// The prefixes that the latest record bound itself, and scratch space for the next one's.
    own: [Vec<u8>; 2],
}

impl Inherited {
    /// Says that the next record has other ancestors than the last.
    #[inline]
    pub fn invalidate(&mut self) {
        self.current = false;
    }

    /// Works out what the record that starts at `tag` inherits.
    #[inline]
    pub fn update(&mut self, tag: &StartTag<'_>, copies: &mut Copies) -> Result<(), Error> {
        let [last, own] = &mut self.own;
        own.clear();
        for prefix in tag.declared_prefixes() {
            own.extend_from_slice(prefix);
            own.push(b' ');
        }
        // Not `==`: these are mostly empty, and `memcmp` is very slow on dangling pointers.
        if self.current && last.iter().eq(own.iter()) {
            return Ok(());
        }
        std::mem::swap(last, own);
        self.rewrite(tag, copies)
    }

    fn rewrite(&mut self, tag: &StartTag<'_>, copies: &mut Copies) -> Result<(), Error> {
        self.text.clear();
        for (prefix, uri) in tag.inherited_namespaces() {
            self.text.extend_from_slice(if prefix.is_empty() {
                b" xmlns"
            } else {
                b" xmlns:"
            });
            self.text.extend_from_slice(prefix);
            self.text.extend_from_slice(b"=\"");
            escape(checked_str(uri), Place::Attribute, &mut self.text)
                .expect("the name came from XML");
            self.text.push(b'"');
        }
        self.version += 1;
        self.current = true;
        let copied = Copied::Declarations(self.text.len());
        copies.add(copied, tag.range().end, || tag.position())
    }
}
