//! The screen on AVX-512, where one permutation looks up the lanes of 32 rows.

use std::arch::x86_64::*;

use super::{CHECKS, COLUMNS, Lanes, Screen, first_bits};

/// Having one proves that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Wide {
    codes: [__m512i; 2],
    /// All ones in each wild lane, if there is any.
    wild: Option<[__m512i; 2]>,
}

impl Wide {
    #[target_feature(enable = "avx512bw")]
    #[inline]
    pub fn new(lanes: &Lanes) -> Wide {
        let codes = lanes.codes.as_ptr();
        Wide {
            // SAFETY: the two loads cover `codes` exactly.
            codes: unsafe {
                [
                    _mm512_loadu_si512(codes.cast()),
                    _mm512_loadu_si512(codes.add(32).cast()),
                ]
            },
            wild: if lanes.wild > 1 {
                Some([
                    _mm512_movm_epi16(lanes.wild as u32),
                    _mm512_movm_epi16((lanes.wild >> 32) as u32),
                ])
            } else {
                None
            },
        }
    }
}

impl Screen for Wide {
    #[inline(always)]
    fn check(self, columns: &[u16], rows: usize, first: usize) -> u32 {
        assert!(first < rows && rows <= columns.len() / COLUMNS);
        let wanted = first_bits(rows - first);
        let mut passed = wanted;
        for check in 0..CHECKS {
            // SAFETY: `self` proves the instructions. A masked load touches only the cells of
            // `wanted`, which the assertion puts inside their column.
            passed = unsafe {
                let cells = columns.as_ptr().add(3 * check * rows + first).cast::<i16>();
                let lanes = _mm512_maskz_loadu_epi16(wanted, cells);
                let low = _mm512_maskz_loadu_epi16(wanted, cells.add(rows));
                let mut span = _mm512_maskz_loadu_epi16(wanted, cells.add(2 * rows));
                let code = _mm512_permutex2var_epi16(self.codes[0], lanes, self.codes[1]);
                if let Some([first, second]) = self.wild {
                    span = _mm512_or_si512(span, _mm512_permutex2var_epi16(first, lanes, second));
                }
                _mm512_mask_cmple_epu16_mask(passed, _mm512_sub_epi16(code, low), span)
            };
        }
        passed
    }

    #[inline(always)]
    fn around(self, lows: &[u64], highs: &[u64], word: u64) -> u32 {
        let wanted = first_bits(lows.len().min(highs.len())).to_le_bytes();
        let mut found = [0; 4];
        for (part, wanted) in wanted.into_iter().enumerate() {
            // SAFETY: `self` proves the instructions. A masked load touches only the words of
            // `wanted`, which both slices have.
            found[part] = unsafe {
                let word = _mm512_set1_epi64(word.cast_signed());
                let low =
                    _mm512_maskz_loadu_epi64(wanted, lows.as_ptr().wrapping_add(8 * part).cast());
                let high =
                    _mm512_maskz_loadu_epi64(wanted, highs.as_ptr().wrapping_add(8 * part).cast());
                let above = _mm512_mask_cmple_epu64_mask(wanted, low, word);
                _mm512_mask_cmple_epu64_mask(above, word, high)
            };
        }
        u32::from_le_bytes(found)
    }
}
