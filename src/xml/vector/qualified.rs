//! Checks attributes one at a time: those with prefixes, namespace declarations and either quote.
//!
//! `None` never means that a tag is wrong, only that the plain routine must judge it.

use std::ops::Range;

use super::name::{self, Kinds};
use super::repeats::Repeats;
use super::simd::Simd;
use super::window::{Window, array};
use crate::xml::event::{Name, RawAttribute};
use crate::xml::scope::{SHORT_PREFIX, Scope};
use crate::xml::{Limits, chars};

pub(super) struct Qualified<'a, S> {
    pub simd: S,
    pub window: &'a Window,
    pub repeats: &'a mut Repeats,
    pub scope: &'a mut Scope,
    pub limits: &'a Limits,
    pub found: &'a mut Vec<RawAttribute>,
}

impl<S: Simd> Qualified<'_, S> {
    /// As [`usual`](super::attributes::usual), and brings the tag's declarations into scope
    /// and adds its other attributes to `found`.
    /// A caller that gives the tag up must drop the declarations.
    #[inline(always)]
    pub fn read(mut self, from: usize) -> Option<usize> {
        let (simd, window) = (self.simd, self.window);
        self.repeats.next_tag();
        let mut count = 0;
        // One prefix may wait for a declaration later in the tag.
        let mut unbound = None;
        let mut at = from;
        while chars::is_space(window.at(at)[0]) {
            at += 1;
            if chars::is_space(window.at(at)[0]) {
                at = window
                    .len
                    .min(at + simd.find_up_to(window.block(at), b' ').trailing_ones() as usize - 1);
                continue;
            }
            let (name, block): (&[u8; 128], _) = (array(window.at(at)), window.block(at));
            if !name::may_start(name[0]) {
                break;
            }
            let ends = simd.mask(
                block,
                #[inline(always)]
                |bytes| Kinds::of(simd, bytes).others(),
            );
            let (local, len) = name::divide(name, ends)?;
            let quote = name[len + 1];
            if name[len] != b'=' || !matches!(quote, b'"' | b'\'') {
                return None;
            }
            // Searching from the name does not have to wait for its length.
            let quotes = simd.find(block, b'"');
            let close = match quotes & quotes.wrapping_sub(1) {
                closing @ 1.. if quote == b'"' => Some(at + closing.trailing_zeros() as usize),
                _ => window.find(simd, at + len + 2, quote),
            };
            let close = close.filter(|&close| close < window.len)?;

            let value = at + len + 2..close;
            let verbatim = !window.any(
                value.clone(),
                #[inline(always)]
                |block| simd.find_up_to(block, 0x1F) | simd.find(block, b'&'),
            );
            if name.starts_with(b"xmlns") && (len == 5 || local == 6) {
                verbatim.then_some(())?;
                self.declare(
                    if local == 0 { at + len } else { at + local }..at + len,
                    value,
                )?;
            } else {
                if local != 0
                    && name::binding(self.scope, name, local - 1).is_none()
                    && unbound.replace((name, local - 1)).is_some()
                {
                    return None;
                }
                let start = window.start + at;
                let name = Name {
                    start,
                    local: start + local,
                    end: start + len,
                };
                self.found.push(RawAttribute {
                    name,
                    value: name.end + 2..window.start + close,
                    verbatim,
                });
            }
            // Two prefixes may mean one namespace, so only local names are compared.
            let suspect = self.repeats.suspects(
                sample(array(&window.at(at)[local..]), len - local) ^ u64::from(local != 0),
            );
            if suspect && occurs(window.slice(from, at), &name[local..=len]) {
                return None;
            }
            count += 1;
            at = close + 1;
        }
        if let Some((name, len)) = unbound {
            name::binding(self.scope, name, len)?;
        }
        (count <= self.limits.attributes).then_some(at)
    }

    #[inline(always)]
    fn declare(&mut self, prefix: Range<usize>, uri: Range<usize>) -> Option<()> {
        let Self { window, limits, .. } = *self;
        let start = prefix.start;
        let (prefix, uri) = (
            window.slice(start, prefix.end),
            window.slice(uri.start, uri.end),
        );
        let fits = self.scope.len() < limits.namespaces
            && self.scope.bytes() + prefix.len() + uri.len() <= limits.tag;
        if !fits || Scope::objection(prefix, uri).is_some() {
            return None;
        }
        if prefix.len() <= SHORT_PREFIX {
            self.scope.bind_key(
                name::short_key(array(window.at(start)), prefix.len()),
                prefix,
                uri,
            );
        } else {
            self.scope.bind(prefix, uri);
        }
        Some(())
    }
}

/// A number made of the first and last eight of the `len` bytes of `name`.
#[inline(always)]
fn sample(name: &[u8; 128], len: usize) -> u64 {
    let word = |at: usize| u64::from_le_bytes(*array(&name[at % 64..]));
    let spare = 8 - len.min(8);
    (word(0) << (8 * spare % 64))
        .rotate_left(29)
        .wrapping_add(word(len + spare - 8) << (8 * spare % 64))
}

#[cold]
fn occurs(earlier: &[u8], name_and_equals: &[u8]) -> bool {
    memchr::memmem::find(earlier, name_and_equals).is_some()
}
