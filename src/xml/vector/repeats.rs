//! Shows that the attributes of a tag all have different names, without comparing names.
//!
//! Each name is reduced to a sample that depends on nothing else. Different samples prove different
//! names; equal ones prove nothing, and send the tag to a slower routine.

use super::simd::Simd;
use super::window::array;

/// A set of samples that is emptied in no time.
pub(super) struct Repeats {
    /// For each hash of a sample, the last tag that had one.
    last_tag: [u16; 4096],
    tag: u16,
}

impl Repeats {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            last_tag: [0; _],
            tag: 0,
        })
    }

    #[inline(always)]
    pub fn next_tag(&mut self) {
        self.tag = self.tag.wrapping_add(1);
    }

    /// Notes a sample, and says if this tag may have had it before.
    #[inline(always)]
    pub fn suspects(&mut self, sample: u64) -> bool {
        let hash = sample.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52;
        std::mem::replace(&mut self.last_tag[hash as usize], self.tag) == self.tag
    }
}

/// The names in one tag so far. They stay in a vector while they fit, where the level allows.
pub(super) struct Names<'a, S: Simd> {
    simd: S,
    repeats: &'a mut Repeats,
    samples: S::Vector,
    count: usize,
}

impl<'a, S: Simd> Names<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, repeats: &'a mut Repeats) -> Self {
        if S::SAMPLES == 0 {
            repeats.next_tag();
        }
        Self {
            simd,
            repeats,
            samples: simd.splat(0),
            count: 0,
        }
    }

    /// Adds the names that run from each of `starts` to its `=`, unless one may be a repeat.
    #[inline(always)]
    pub fn add(&mut self, bytes: &[u8; 256], mut starts: u64, mut equals: u64) -> Option<()> {
        let before = self.count;
        self.count += equals.count_ones() as usize;
        if S::SAMPLES > 0 {
            if self.count <= S::SAMPLES {
                self.samples = self
                    .simd
                    .sample(array(bytes), starts, equals, self.samples, before);
                return Some(());
            }
            let fresh = self
                .simd
                .sample(array(bytes), starts, equals, self.samples, 0);
            if before <= S::SAMPLES {
                self.repeats.next_tag();
                self.spill(self.samples, before)?;
            }
            return self.spill(fresh, self.count - before);
        }
        while equals != 0 {
            let (start, end) = (starts.trailing_zeros(), equals.trailing_zeros());
            // The shortest name and what follows it are three bytes.
            let ends = u32::from_le_bytes(*array(&bytes[start as usize..])) << 8
                | u32::from(bytes[end.wrapping_sub(1) as usize % 64]);
            if self
                .repeats
                .suspects(ends.wrapping_add(end.wrapping_sub(start) << 6).into())
            {
                return None;
            }
            starts &= starts.wrapping_sub(1);
            equals &= equals - 1;
        }
        Some(())
    }

    /// How many names there are, unless one may be a repeat.
    #[inline(always)]
    pub fn all_distinct(&self) -> Option<usize> {
        let in_vector = S::SAMPLES > 0 && self.count <= S::SAMPLES;
        (!in_vector || self.simd.all_distinct(self.samples, self.count)).then_some(self.count)
    }

    #[inline(always)]
    fn spill(&mut self, samples: S::Vector, count: usize) -> Option<()> {
        let mut bytes = [0; 64];
        self.simd.store(samples, &mut bytes);
        let mut samples = bytes
            .as_chunks()
            .0
            .iter()
            .take(count)
            .map(|&sample| u32::from_le_bytes(sample));
        samples
            .all(|sample| !self.repeats.suspects(sample.into()))
            .then_some(())
    }
}
