//! Rules out most of a bucket's rows, 32 at a time, before any program runs.
//!
//! An event boils each of its values down to a 16-bit code in one of 64 *lanes*. A row carries a
//! few *checks*, each of which asks that one lane's code lie in a range.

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
    /// Set only if the processor has AVX-512BW.
    wide: bool,
}

impl Lanes {
    pub fn new() -> Lanes {
        #[cfg(target_arch = "x86_64")]
        let wide = is_x86_feature_detected!("avx512bw");
        #[cfg(not(target_arch = "x86_64"))]
        let wide = false;
        Lanes {
            codes: [0; LANES],
            filled: 0,
            wild: 0,
            wide,
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        (self.codes, self.filled, self.wild) = ([0; LANES], 0, 0);
    }

    #[inline]
    pub fn set(&mut self, lane: usize, code: u16) {
        self.codes[lane % LANES] = code;
        self.wild |= self.filled & 1 << (lane % LANES);
        self.filled |= 1 << (lane % LANES);
    }

    /// A bit for each of the [`WIDTH`] rows from `first` on that passes all its checks.
    ///
    /// `columns` starts with [`COLUMNS`] columns of `rows` cells each.
    #[inline]
    pub fn screen(&self, columns: &[u16], rows: usize, first: usize) -> u32 {
        assert!(first < rows && rows <= columns.len() / COLUMNS);
        let wanted = u32::MAX >> WIDTH.saturating_sub(rows - first);
        #[cfg(target_arch = "x86_64")]
        if self.wide {
            // SAFETY: `wide` proves the instructions, and the assertion the bounds.
            return unsafe { self.screen_wide(&columns[first..], rows, wanted) };
        }
        self.screen_narrow(&columns[first..], rows, wanted)
    }

    fn screen_narrow(&self, cells: &[u16], stride: usize, wanted: u32) -> u32 {
        let count = wanted.trailing_ones() as usize;
        let column = |index: usize| &cells[index * stride..][..count];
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

    /// # Safety
    /// The processor has AVX-512BW, and each column has a cell for each bit of `wanted`.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw")]
    #[inline]
    unsafe fn screen_wide(&self, cells: &[u16], stride: usize, wanted: u32) -> u32 {
        use std::arch::x86_64::*;
        // SAFETY: the two loads cover `codes` exactly.
        let codes =
            [0, 32].map(|at| unsafe { _mm512_loadu_epi16(self.codes[at..].as_ptr().cast()) });
        let wild = [0, 32].map(|at| _mm512_movm_epi16((self.wild >> at) as u32));
        // SAFETY: a masked load touches only the cells of `wanted`, which the caller vouches for.
        let column = |index: usize| unsafe {
            _mm512_maskz_loadu_epi16(wanted, cells.as_ptr().add(index * stride).cast())
        };
        let mut passed = wanted;
        for check in 0..CHECKS {
            let lanes = column(3 * check);
            let code = _mm512_permutex2var_epi16(codes[0], lanes, codes[1]);
            let wild = _mm512_permutex2var_epi16(wild[0], lanes, wild[1]);
            let above = _mm512_sub_epi16(code, column(3 * check + 1));
            let span = _mm512_or_si512(column(3 * check + 2), wild);
            passed = _mm512_mask_cmple_epu16_mask(passed, above, span);
        }
        passed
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
            let mut lanes = Lanes::new();
            let mut values = vec![Vec::new(); LANES];
            for _ in 0..rows / 2 {
                let (lane, code) = (random.usize(..LANES), random.u16(..));
                lanes.set(lane, code);
                values[lane].push(code);
            }
            let cell = |at| random.u16(..=if at / rows % 3 == 0 { 63 } else { u16::MAX });
            let columns: Vec<_> = (0..rows * COLUMNS).map(cell).collect();
            let passes = |row: usize, check: usize| {
                let [lane, low, span] = [0, 1, 2].map(|at| columns[(3 * check + at) * rows + row]);
                let codes: &[u16] = &values[usize::from(lane)];
                codes.len() > 1 || codes.first().unwrap_or(&0).wrapping_sub(low) <= span
            };
            for wide in [lanes.wide, false] {
                lanes.wide = wide;
                for row in 0..rows.next_multiple_of(WIDTH) {
                    let passed = lanes.screen(&columns, rows, row / WIDTH * WIDTH);
                    let expected = row < rows && (0..CHECKS).all(|check| passes(row, check));
                    assert_eq!(passed >> (row % WIDTH) & 1 == 1, expected);
                }
            }
        }
    }
}
