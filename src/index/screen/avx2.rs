//! The screen on AVX2, where byte shuffles look up sixteen lanes at a time.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{CHECKS, COLUMNS, LANES, Lanes, Screen, WIDTH, first_bits};

/// Having one proves that the processor has the instructions.
pub struct Tables<'a> {
    lanes: &'a Lanes,
    /// For each sixteen lanes: the low bytes of their codes, the high bytes, and all ones if wild.
    tables: [[__m256i; 3]; LANES / 16],
    /// How many of the tables have a lane with a value. The rest are all zeros.
    used: usize,
}

impl<'a> Tables<'a> {
    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn new(lanes: &'a Lanes) -> Self {
        let evens_first: __m256i =
            cast([[0_u8, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15]; 2]);
        let halves: __m256i = cast([[[0_u8; 8], [1; 8]]; 2]);
        let bits: __m256i = cast([[1_u8, 2, 4, 8, 16, 32, 64, 128]; 4]);
        let mut tables = [[_mm256_setzero_si256(); 3]; LANES / 16];
        for (at, &codes) in lanes.codes.as_chunks::<16>().0.iter().enumerate() {
            let sorted = _mm256_shuffle_epi8(cast(codes), evens_first);
            let wild =
                _mm256_shuffle_epi8(_mm256_set1_epi16((lanes.wild >> (16 * at)) as i16), halves);
            tables[at] = [
                _mm256_permute4x64_epi64::<0b10_00_10_00>(sorted),
                _mm256_permute4x64_epi64::<0b11_01_11_01>(sorted),
                _mm256_cmpeq_epi8(_mm256_and_si256(wild, bits), bits),
            ];
        }
        let used = (LANES - lanes.filled.leading_zeros() as usize).div_ceil(16);
        Tables {
            lanes,
            tables,
            used,
        }
    }

    /// Applies one check to 32 rows, given as two vectors of sixteen for each column.
    #[target_feature(enable = "avx2")]
    #[inline]
    fn passes(&self, lanes: [__m256i; 2], lows: [__m256i; 2], spans: [__m256i; 2]) -> u32 {
        // Packing shuffles the rows, and unpacking puts them back.
        let mut lanes = _mm256_packus_epi16(lanes[0], lanes[1]);
        let mut found = [_mm256_setzero_si256(); 3];
        for table in self.tables.iter().take(self.used) {
            // A lane of another table gets its top bit set, for which a shuffle gives zero.
            let places = _mm256_adds_epu8(lanes, _mm256_set1_epi8(0x70));
            for part in 0..3 {
                found[part] =
                    _mm256_or_si256(found[part], _mm256_shuffle_epi8(table[part], places));
            }
            lanes = _mm256_sub_epi8(lanes, _mm256_set1_epi8(16));
        }
        let within = |codes, half: usize| {
            let above = _mm256_sub_epi16(codes, lows[half]);
            _mm256_cmpeq_epi16(_mm256_min_epu16(above, spans[half]), above)
        };
        let first = within(_mm256_unpacklo_epi8(found[0], found[1]), 0);
        let second = within(_mm256_unpackhi_epi8(found[0], found[1]), 1);
        let passed = _mm256_or_si256(_mm256_packs_epi16(first, second), found[2]);
        _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(passed)).cast_unsigned()
    }
}

impl Screen for &Tables<'_> {
    #[inline(always)]
    fn check(self, columns: &[u16], rows: usize, first: usize) -> u32 {
        // Each load takes a whole 32 cells, and a very small leaf ends too soon for that.
        let Some(cells) = columns[first..].get(..(COLUMNS - 1) * rows + WIDTH) else {
            return self.lanes.check(columns, rows, first);
        };
        let mut passed = first_bits(rows - first);
        for check in 0..CHECKS {
            // SAFETY: `self` proves the instructions, and `cells` reaches 32 past the last column.
            passed &= unsafe {
                let column = cells.as_ptr().add(3 * check * rows);
                let load = |at: usize| {
                    column
                        .add(at * rows)
                        .cast::<[__m256i; 2]>()
                        .read_unaligned()
                };
                self.passes(load(0), load(1), load(2))
            };
        }
        passed
    }

    #[inline(always)]
    fn around(self, lows: &[u64], highs: &[u64], word: u64) -> u32 {
        let len = lows.len().min(WIDTH);
        if len < 4 {
            return self.lanes.around(lows, highs, word);
        }
        // The comparison is signed, so each side has its top bit flipped.
        let flipped = |words: &[u64]| cast([0, 1, 2, 3].map(|at| words[at] ^ 1 << 63));
        let (word, mut outside) = (flipped(&[word; 4]), 0);
        for part in 0..WIDTH / 4 {
            let at = (4 * part).min(len - 4);
            // SAFETY: `self` proves the instructions.
            outside |= unsafe {
                let below = _mm256_cmpgt_epi64(flipped(&lows[at..at + 4]), word);
                let above = _mm256_cmpgt_epi64(word, flipped(&highs[at..at + 4]));
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_or_si256(below, above)))
                    .cast_unsigned()
                    << at
            };
        }
        !outside & first_bits(len)
    }
}
