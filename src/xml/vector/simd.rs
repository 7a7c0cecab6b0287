//! The few vector operations that the kernel is written in.

/// The unit of the kernel's work. A mask has a bit for each byte, the first byte's lowest.
pub(crate) type Block = [u8; 64];

/// Tells the compiler that the branch it is in should not be given registers at others' expense.
#[cold]
#[inline(always)]
pub(super) fn rarely() {}

/// One set of vector instructions. Owning a value proves that the processor has them.
///
/// Every method is inlined, and compiles to those instructions only inside [`Simd::enter`].
pub(crate) trait Simd: Copy {
    type Vector: Copy;
    /// Bytes in a vector. Divides 64.
    const WIDTH: usize;

    /// Runs `work`, which must be `#[inline(always)]`, as a function built for these instructions.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    /// The first `WIDTH` of `bytes`. Panics if there are fewer.
    fn load(self, bytes: &[u8]) -> Self::Vector;
    /// Overwrites the first `WIDTH` of `bytes`. Panics if there are fewer.
    fn store(self, vector: Self::Vector, bytes: &mut [u8]);
    fn splat(self, byte: u8) -> Self::Vector;

    /// For each byte, the entry at its low four bits, or 0 if its high bit is set.
    fn lookup(self, table: &[u8; 16], bytes: Self::Vector) -> Self::Vector;
    fn high_nibbles(self, bytes: Self::Vector) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The unsigned minimum.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// The mask of `a == b`.
    fn equal(self, a: Self::Vector, b: Self::Vector) -> u64;
    /// The mask of `a & b == 0`.
    fn disjoint(self, a: Self::Vector, b: Self::Vector) -> u64;
    /// The mask of `a <= b`, unsigned.
    #[inline(always)]
    fn at_most(self, a: Self::Vector, b: Self::Vector) -> u64 {
        self.equal(self.min(a, b), a)
    }

    /// Each bit becomes the XOR of itself and all below it.
    #[inline(always)]
    fn prefix_xor(self, mask: u64) -> u64 {
        [1, 2, 4, 8, 16, 32]
            .into_iter()
            .fold(mask, |mask, shift| mask ^ mask << shift)
    }

    /// How many samples of names a vector holds. At 0, the next two methods are never called.
    const SAMPLES: usize = 0;

    /// Keeps the first `kept` of `samples`, and adds one for each name in `block`. A name runs from
    /// a bit of `starts` to before a bit of `ends`, and comes after white space.
    #[inline(always)]
    fn sample(
        self,
        _block: &Block,
        _starts: u64,
        _ends: u64,
        samples: Self::Vector,
        _kept: usize,
    ) -> Self::Vector {
        samples
    }

    /// Whether the first `count` of `samples` surely all differ.
    #[inline(always)]
    fn all_distinct(self, _samples: Self::Vector, _count: usize) -> bool {
        false
    }

    /// Writes `base` plus the index of each set bit to the start of `list`, and anything after.
    #[inline(always)]
    fn list_bits(self, mut mask: u64, base: u16, list: &mut [u16; 64]) {
        // Fours without a test between them, because the count is hard to predict.
        for four in list.as_chunks_mut::<4>().0 {
            for slot in four {
                *slot = base + mask.trailing_zeros() as u16;
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }

    /// The mask of a test over a whole block.
    #[inline(always)]
    fn mask(self, block: &Block, test: impl Fn(Self::Vector) -> u64) -> u64 {
        let mut mask = 0;
        for part in 0..64 / Self::WIDTH {
            mask |= test(self.load(&block[part * Self::WIDTH..])) << (part * Self::WIDTH);
        }
        mask
    }

    /// The mask of the bytes up to and including `highest`.
    #[inline(always)]
    fn find_up_to(self, block: &Block, highest: u8) -> u64 {
        self.mask(
            block,
            #[inline(always)]
            |bytes| self.at_most(bytes, self.splat(highest)),
        )
    }

    /// The mask of one byte.
    #[inline(always)]
    fn find(self, block: &Block, byte: u8) -> u64 {
        self.mask(
            block,
            #[inline(always)]
            |bytes| self.equal(bytes, self.splat(byte)),
        )
    }
}

/// Defines methods that are each one expression of intrinsics that take no pointer.
macro_rules! registers {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the processor has these instructions.
            unsafe { $body }
        }
    )*};
}

/// Defines the proof of a level, and the methods of `Simd` that differ only in their intrinsic.
macro_rules! level {
    ($name:ident, $features:literal, $vector:ty, $load:ident, $store:ident, { $($methods:tt)* }) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $name {
            pub fn new() -> Option<Self> {
                Level::$name.is_available().then_some(Self(()))
            }
        }

        impl Simd for $name {
            type Vector = $vector;
            const WIDTH: usize = size_of::<$vector>();

            #[inline(always)]
            fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                #[inline(never)]
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `self` exists only if `Level::is_available` found all these features.
                unsafe { enabled(work) }
            }

            #[inline(always)]
            fn load(self, bytes: &[u8]) -> $vector {
                // SAFETY: `self` proves the instruction, which needs no alignment; the slice is as
                // long as the load.
                unsafe { $load(bytes[..Self::WIDTH].as_ptr().cast()) }
            }

            #[inline(always)]
            fn store(self, vector: $vector, bytes: &mut [u8]) {
                // SAFETY: as for `load`.
                unsafe { $store(bytes[..Self::WIDTH].as_mut_ptr().cast(), vector) }
            }

            $($methods)*
        }
    };
}

pub(super) use {level, registers};
