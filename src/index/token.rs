//! Tokens: hashed facts about a value, such as "starts with these three bytes". A group is filed
//! under tokens that it needs, and an event looks up the tokens that are true of it.

use std::hash::{BuildHasher, Hasher};

use super::attribute::Attribute;
use super::datum::{Datum, Short};

/// A range is searched eight bytes at a time, through at most this many words.
pub(super) const RANGE_LEVELS: usize = 8;
pub(super) const LONGEST_GRAM: usize = 8;
pub(super) const LONGEST_AFFIX: usize = 256;

/// A kind of fact.
#[derive(Clone, Copy, Debug)]
pub(super) enum Probe {
    Equal,
    Present,
    /// The value's first `level` words are these. The bucket is searched for the next word.
    Range {
        level: usize,
    },
    Bit {
        place: usize,
    },
    Prefix {
        len: usize,
    },
    Suffix {
        len: usize,
    },
    /// The value holds these bytes somewhere.
    Gram {
        len: usize,
    },
}

impl Probe {
    #[inline]
    fn parts(self) -> (u64, usize) {
        match self {
            Probe::Equal => (0, 0),
            Probe::Present => (1, 0),
            Probe::Range { level } => (2, level),
            Probe::Bit { place } => (3, place),
            Probe::Prefix { len } => (4, len),
            Probe::Suffix { len } => (5, len),
            Probe::Gram { len } => (6, len),
        }
    }

    /// One of 64 classes, so that a hub can say in one word which tokens are worth trying.
    #[inline]
    pub fn class(self, attribute: Attribute) -> u8 {
        let folded = u64::from(attribute.0 & 1);
        ((u64::from(attribute.0 >> 1) + 13 * self.parts().0 + 32 * folded) % 64) as u8
    }
}

/// Hashes under keys drawn at random for each index, so a sender cannot aim at a bucket.
pub(super) struct Tokens {
    state: ahash::RandomState,
    /// The bits of a token that count. Tests keep few, to force collisions.
    #[cfg(test)]
    pub kept: u64,
}

impl Tokens {
    pub fn new() -> Tokens {
        // The model checker needs every run to take the same steps.
        let state = match cfg!(sortyard_loom) {
            true => ahash::RandomState::with_seeds(1, 2, 3, 4),
            false => ahash::RandomState::new(),
        };
        Tokens {
            state,
            #[cfg(test)]
            kept: u64::MAX,
        }
    }

    /// The token of a value with these first two words and this `rest`.
    #[inline(always)]
    pub fn equal(&self, attribute: Attribute, start: Short, rest: &[u64]) -> u64 {
        let mut hasher = self.start(attribute, (0, start.len));
        hasher.write_u128(bytemuck::cast(start.words));
        for pair in rest.chunks(2) {
            hasher.write_u128(bytemuck::cast([pair[0], pair[pair.len() - 1]]));
        }
        self.finish(&hasher)
    }

    #[inline]
    pub fn range(&self, attribute: Attribute, level: usize, value: Datum<'_>) -> u64 {
        let mut hasher = self.start(attribute, Probe::Range { level }.parts());
        (0..level).for_each(|index| hasher.write_u64(value.word(index)));
        self.finish(&hasher)
    }

    /// A token of any other kind. `bytes` is the prefix, suffix or gram, or else empty.
    pub fn other(&self, attribute: Attribute, probe: Probe, bytes: &[u8]) -> u64 {
        let mut hasher = self.start(attribute, probe.parts());
        hasher.write(bytes);
        self.finish(&hasher)
    }

    /// The key of the bucket that `token` leads to from the hub at `hub`.
    #[inline]
    pub fn below(&self, hub: u64, token: u64) -> u64 {
        let mut hasher = self.state.build_hasher();
        hasher.write_u64(hub);
        hasher.write_u64(token);
        hasher.finish()
    }

    #[inline]
    fn start(&self, attribute: Attribute, (kind, size): (u64, usize)) -> ahash::AHasher {
        let mut hasher = self.state.build_hasher();
        hasher.write_u64(kind | u64::from(attribute.0) << 8 | (size as u64) << 32);
        hasher
    }

    #[inline]
    fn finish(&self, hasher: &ahash::AHasher) -> u64 {
        let hash = hasher.finish();
        #[cfg(test)]
        let hash = hash & self.kept;
        hash
    }
}
