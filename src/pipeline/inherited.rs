//! The namespace declarations that a record needs in order to stand outside its envelope.

use super::checked_str;
use crate::xml::{Place, StartTag, escape};
use crate::{Error, ErrorKind};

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
    /// The size of all versions so far in this input.
    made: u64,
}

impl Inherited {
    #[inline]
    pub fn reset(&mut self) {
        (self.current, self.made) = (false, 0);
    }

    /// Says that the next record has other ancestors than the last.
    pub fn invalidate(&mut self) {
        self.current = false;
    }

    /// Works out what the record that starts at `tag` inherits. `allowance` is the `tag` limit.
    #[inline]
    pub fn update(&mut self, tag: &StartTag<'_>, allowance: usize) -> Result<(), Error> {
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
        self.rewrite(tag, allowance)
    }

    fn rewrite(&mut self, tag: &StartTag<'_>, allowance: usize) -> Result<(), Error> {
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
        // Tiny records that take turns to rebind prefixes could multiply a long list without end.
        self.made += self.text.len() as u64;
        if self.made.saturating_sub(allowance as u64) > 64 * tag.range().end {
            let message = "the namespace declarations copied to this envelope's records are over 64 times its \
                           own size; declare fewer on the envelope, or raise `limits.tag`";
            return Err(Error::new(ErrorKind::Limit, message).at(tag.position()));
        }
        Ok(())
    }
}
