//! Rules out most of a bucket's rows, 32 at a time, before any program runs.
//!
//! An event boils each of its values down to a 16-bit code in one of 64 *lanes*. A row carries a
//! few *checks*, each of which asks that one lane's code lie in a range.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;

/// How many checks a row has.
pub(super) const CHECKS: usize = 3;
/// A check is stored as a lane, a lowest code and a span, each in a column of its own.
pub(super) const COLUMNS: usize = 3 * CHECKS;
pub(super) const LANES: usize = 64;
/// How many rows are screened at once.
pub(super) const WIDTH: usize = 32;

/// A lane, the lowest code that passes, and how far above it the others reach.
pub(super) type Check = [u16; 3];

/// Passes everything. No attribute has lane zero.
pub(super) const NO_CHECK: Check = [0, 0, u16::MAX];

/// The code of a value, for `==`. Zero is kept for a lane with no value.
#[inline]
pub(super) fn hash_code(hash: u64) -> u16 {
    (hash as u16).max(1)
}

/// The code of a value, for ranges. It never falls as `word` rises, and is finest near `origin`.
#[inline]
pub(super) fn order_code(word: u64, origin: u64) -> u16 {
    // A small floating-point number: ten significant bits, and the shift that finds them.
    let distance = word.abs_diff(origin);
    let shift = (distance | 0x200).ilog2() - 9;
    let size = ((u64::from(shift) << 9) + (distance >> shift)) as u16;
    0x8000_u16.wrapping_add(if word < origin {
        size.wrapping_neg()
    } else {
        size
    })
}

/// One event's codes.
#[repr(C, align(64))]
pub(super) struct Lanes {
    codes: [u16; LANES],
    filled: u64,
    /// Lanes that got several values, and so pass every check.
    wild: u64,
}

impl Default for Lanes {
    #[inline]
    fn default() -> Lanes {
        Lanes {
            codes: [0; LANES],
            filled: 0,
            wild: 0,
        }
    }
}

impl Lanes {
    #[inline]
    pub fn set(&mut self, lane: usize, code: u16) {
        self.codes[lane % LANES] = code;
        self.wild |= self.filled & 1 << (lane % LANES);
        self.filled |= 1 << (lane % LANES);
    }
}

/// One event's lanes, ready for one instruction set. Each method looks at up to [`WIDTH`] rows, and
/// gives a bit for each that passes.
pub(super) trait Screen: Copy {
    /// Applies the checks of the rows from `first` on. `columns` starts with [`COLUMNS`] columns of
    /// `rows` cells each.
    fn check(self, columns: &[u16], rows: usize, first: usize) -> u32;

    /// Finds the ranges that hold `word`.
    #[inline]
    fn around(self, lows: &[u64], highs: &[u64], word: u64) -> u32 {
        let ranges = lows.iter().zip(highs).take(WIDTH).rev();
        ranges.fold(0, |bits, (&low, &high)| {
            bits << 1 | u32::from(word.wrapping_sub(low) <= high - low)
        })
    }
}

/// The portable screen.
impl Screen for &Lanes {
    #[inline]
    fn check(self, columns: &[u16], rows: usize, first: usize) -> u32 {
        let count = WIDTH.min(rows - first);
        let column = |index: usize| &columns[index * rows + first..][..count];
        let passes = |lane: u16, low: u16, span: u16| {
            let lane = usize::from(lane) % LANES;
            u32::from(self.codes[lane].wrapping_sub(low) <= span) | (self.wild >> lane) as u32 & 1
        };
        let first = column(0).iter().zip(column(1)).zip(column(2)).rev();
        let mut passed = first.fold(0, |bits, ((&lane, &low), &span)| {
            bits << 1 | passes(lane, low, span)
        });
        for check in 1..CHECKS {
            for row in ones(passed.into()) {
                let [lane, low, span] = [0, 1, 2].map(|part| column(3 * check + part)[row]);
                passed &= !((passes(lane, low, span) ^ 1) << row);
            }
        }
        passed
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn first_bits(count: usize) -> u32 {
    ((1_u64 << count.min(WIDTH)) - 1) as u32
}

/// An instruction set that the processor has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Kernel {
    /// All that can run here, the best last.
    pub fn available() -> impl Iterator<Item = Kernel> {
        #[cfg(target_arch = "x86_64")]
        let vectors = {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt");
            let avx512 = avx2 && has!("avx512bw");
            [
                avx2.then_some(Kernel::Avx2),
                avx512.then_some(Kernel::Avx512),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = [None];
        std::iter::once(Kernel::Portable).chain(vectors.into_iter().flatten())
    }
}

/// The places of the set bits, lowest first.
#[inline]
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_codes_never_fall() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let origin = [0, u64::MAX, random.u64(..)][random.usize(..3)];
            let low = origin ^ random.u64(..) >> random.u32(..64);
            let high = low.saturating_add(random.u64(..) >> random.u32(..64));
            assert!((1..=order_code(high, origin)).contains(&order_code(low, origin)));
        }
    }

    #[test]
    fn every_kernel_passes_just_the_right_rows() {
        let mut random = fastrand::Rng::with_seed(2);
        for rows in 1..200 {
            let mut lanes = Lanes::default();
            let mut values = vec![Vec::new(); LANES];
            for _ in 0..rows / 2 {
                let (lane, code) = (random.usize(1..LANES), random.u16(..));
                lanes.set(lane, code);
                values[lane].push(code);
            }
            let cell = |at| random.u16(..=if at / rows % 3 == 0 { 63 } else { u16::MAX });
            let columns: Vec<_> = (0..rows * (COLUMNS + 4)).map(cell).collect();
            let passes = |row: usize, check: usize| {
                let [lane, low, span] = [0, 1, 2].map(|at| columns[(3 * check + at) * rows + row]);
                let codes: &[u16] = &values[usize::from(lane)];
                codes.len() > 1 || codes.first().unwrap_or(&0).wrapping_sub(low) <= span
            };
            let passing = |row| (0..CHECKS).all(|check| passes(row, check));
            let passing: Vec<_> = (0..rows).map(passing).collect();
            for kernel in Kernel::available() {
                match kernel {
                    Kernel::Portable => verify(&lanes, &columns, &passing),
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx2 => {
                        // SAFETY: the kernel is available.
                        verify(&unsafe { avx2::Tables::new(&lanes) }, &columns, &passing)
                    }
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx512 => {
                        // SAFETY: the kernel is available.
                        verify(unsafe { avx512::Wide::new(&lanes) }, &columns, &passing)
                    }
                }
            }
        }
    }

    fn verify(screen: impl Screen, columns: &[u16], passing: &[bool]) {
        let rows = passing.len();
        let lows: Vec<_> = (0..rows as u64).map(|row| (row % 5) << 61).collect();
        let highs: Vec<_> = (0..rows)
            .map(|row| lows[row] + ((row as u64 % 3) << 61))
            .collect();
        for row in 0..rows.next_multiple_of(WIDTH) {
            let (first, bit) = (row / WIDTH * WIDTH, row % WIDTH);
            let passed = screen.check(columns, rows, first);
            assert_eq!(passed >> bit & 1 == 1, row < rows && passing[row]);
            let found = screen.around(&lows[first..], &highs[first..], 3 << 61);
            let expected = row < rows && (lows[row]..=highs[row]).contains(&(3 << 61));
            assert_eq!(found >> bit & 1 == 1, expected);
        }
    }
}
