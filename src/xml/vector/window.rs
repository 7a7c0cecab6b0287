//! The first pass: copies a stretch of input, checks its characters and lists where markup may be.

use std::ops::Range;

use super::simd::{Block, Simd};
use crate::xml::chars;

/// Every index into a window is below this, so masking with it stands in for a bounds check.
const SPAN: usize = 8192;
/// The most bytes that a window holds.
pub(super) const CAPACITY: usize = SPAN - 64;

/// A copy of some input, all of it legal characters.
///
/// Reading the copy means that a block can be loaded at any index with no thought for where the
/// input ends. The byte at `len` is 0, which fits nowhere in markup; those after it are stale.
#[repr(C, align(64))]
pub(super) struct Window {
    bytes: [u8; SPAN + 256],
    /// The index of each `<`, `&` and `]`, in order.
    marks: [u16; SPAN + 64],
    /// How many of those there are.
    pub count: usize,
    /// The index in the input of the first byte.
    pub start: usize,
    pub len: usize,
}

impl Window {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            bytes: [0; _],
            marks: [0; _],
            count: 0,
            start: 0,
            len: 0,
        })
    }

    /// The bytes at `at`, which is at most `len`, and after. There is room to index a few blocks on.
    #[inline(always)]
    pub fn at(&self, at: usize) -> &[u8; 256] {
        array(&self.bytes[at % SPAN..])
    }

    #[inline(always)]
    pub fn block(&self, at: usize) -> &Block {
        array(self.at(at))
    }

    #[inline(always)]
    pub fn slice(&self, start: usize, end: usize) -> &[u8] {
        &self.bytes[start..end]
    }

    /// The index of the first `byte` from `at`, unless that is well past the end.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, mut at: usize, byte: u8) -> Option<usize> {
        while at < self.len {
            let found = simd.find(self.block(at), byte);
            if found != 0 {
                return Some(at + found.trailing_zeros() as usize);
            }
            at += 64;
        }
        None
    }

    /// Whether any byte of `range` is in the mask that `test` gives for its block.
    #[inline(always)]
    pub fn any(&self, mut range: Range<usize>, test: impl Fn(&Block) -> u64) -> bool {
        while range.start < range.end {
            if (test(self.block(range.start)).trailing_zeros() as usize) < range.len().min(64) {
                return true;
            }
            range.start += 64;
        }
        false
    }

    /// The marks at `at` and after, of which there are about `hint`.
    #[inline(always)]
    pub fn marks_from(&self, at: usize, hint: usize) -> Marks<'_> {
        let all = &self.marks[..self.count];
        let mut next = self.count - hint.min(self.count);
        while next > 0 && usize::from(all[next - 1]) >= at {
            next -= 1;
        }
        let mut marks = Marks(all[next..].iter());
        marks.skip_to(at);
        marks
    }

    /// Takes in as much of `input[start..]` as fits and is legal.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, input: &[u8], start: usize) {
        let source = &input[start..input.len().min(start + CAPACITY)];
        let mut census = Census::new(simd);
        let mut count = 0;
        let (blocks, rest) = source.as_chunks::<64>();
        for (index, block) in blocks.iter().enumerate() {
            count += self.take(&mut census, block, index * 64, u64::MAX, count);
        }
        if let Some(last) = source.last_chunk() {
            // Overlap the block before, rather than read past the end.
            count += self.take(
                &mut census,
                last,
                source.len() - 64,
                !(u64::MAX >> rest.len()),
                count,
            );
        } else {
            let mut padded = [b' '; 64];
            padded[..rest.len()].copy_from_slice(rest);
            count += self.take(&mut census, &padded, 0, u64::MAX, count);
        }

        let len = if census.has_control() {
            chars::legal_len(source)
        } else if census.has_non_ascii() {
            chars::legal_utf8_len(source)
        } else {
            source.len()
        };
        if len < source.len() {
            count = self.marks[..count].partition_point(|&mark| usize::from(mark) < len);
        }
        self.bytes[len] = 0;
        (self.start, self.len, self.count) = (start, len, count);
    }

    /// Copies a block to `at`, and lists those of its marks that are `fresh` after the first `count`.
    #[inline(always)]
    fn take<S: Simd>(
        &mut self,
        census: &mut Census<S>,
        block: &Block,
        at: usize,
        fresh: u64,
        count: usize,
    ) -> usize {
        let simd = census.simd;
        let mut marks = 0;
        for part in 0..64 / S::WIDTH {
            let bytes = simd.load(&block[part * S::WIDTH..]);
            simd.store(bytes, &mut self.bytes[at % SPAN + part * S::WIDTH..]);
            census.add(bytes);
            marks |= simd.equal(simd.lookup(&MARKS, bytes), bytes) << (part * S::WIDTH);
        }
        marks &= fresh;
        let list = self.marks[count % SPAN..]
            .first_chunk_mut()
            .expect("the list has a block to spare");
        simd.list_bits(marks, at as u16, list);
        marks.count_ones() as usize
    }
}

/// The marks that are still to be read.
#[derive(Clone)]
pub(super) struct Marks<'a>(std::slice::Iter<'a, u16>);

impl Marks<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Option<usize> {
        self.0.next().map(|&mark| usize::from(mark) % SPAN)
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<usize> {
        self.clone().next()
    }

    /// Drops those before `at`.
    #[inline(always)]
    pub fn skip_to(&mut self, at: usize) {
        while self.peek().is_some_and(|mark| mark < at) {
            self.0.next();
        }
    }

    #[inline(always)]
    pub fn left(&self) -> usize {
        self.0.len()
    }
}

/// The first bytes of a slice that the compiler can see is long enough.
#[inline(always)]
pub(super) fn array<const N: usize>(bytes: &[u8]) -> &[u8; N] {
    bytes.first_chunk().expect("a window has room past its end")
}

/// `&`, `<` and `]`, each at its low four bits. No other entry equals a byte that selects it.
const MARKS: [u8; 16] = [1, 0, 0, 0, 0, 0, b'&', 0, 0, 0, 0, 0, b'<', b']', 0, 0];

/// How many bytes at the start of `bytes` are surely ASCII text with no marks. Stops early by up to
/// a few blocks.
#[inline(always)]
pub(super) fn skim<S: Simd>(simd: S, bytes: &[u8]) -> usize {
    // Aligned loads are faster from the outer caches, so the second stride overlaps the first.
    let mut step = 512 - bytes.as_ptr().addr() % 64;
    let mut at = 0;
    while let Some(stride) = bytes[at..].first_chunk::<512>() {
        let mut census = Census::new(simd);
        let mut nearest = simd.splat(u8::MAX);
        for part in 0..512 / S::WIDTH {
            let bytes = simd.load(&stride[part * S::WIDTH..]);
            census.add(bytes);
            nearest = simd.min(nearest, simd.xor(simd.lookup(&MARKS, bytes), bytes));
        }
        if census.has_control() | census.has_non_ascii() | (simd.equal(nearest, simd.splat(0)) != 0)
        {
            break;
        }
        at += std::mem::replace(&mut step, 512);
    }
    at
}

/// Notes whether any byte shown to it was a forbidden control character, or not ASCII.
struct Census<S: Simd> {
    simd: S,
    lowest: S::Vector,
    union: S::Vector,
}

impl<S: Simd> Census<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            simd,
            lowest: simd.splat(u8::MAX),
            union: simd.splat(0),
        }
    }

    #[inline(always)]
    fn add(&mut self, bytes: S::Vector) {
        // Swapping 0x0_ with 0x1_, then adding 0x10 where the low bits are those of tab, LF or CR,
        // lifts just those three out of the controls.
        const LIFT: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0x10, 0x10, 0, 0, 0x10, 0, 0];
        let simd = self.simd;
        self.lowest = simd.min(
            self.lowest,
            simd.add(simd.xor(bytes, simd.splat(0x10)), simd.lookup(&LIFT, bytes)),
        );
        self.union = simd.or(self.union, bytes);
    }

    #[inline(always)]
    fn has_control(&self) -> bool {
        self.simd.at_most(self.lowest, self.simd.splat(0x1F)) != 0
    }

    #[inline(always)]
    fn has_non_ascii(&self) -> bool {
        self.simd.at_most(self.simd.splat(0x80), self.union) != 0
    }
}
