//! SSE, AVX2 and AVX-512.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{Block, Simd, level, registers};
use crate::xml::Level;

/// A block whose every byte is worked out from its index.
macro_rules! table {
    (|$index:ident| $byte:expr) => {{
        let mut block = [0; 64];
        let mut $index = 0u8;
        while $index < 64 {
            block[$index as usize] = $byte;
            $index += 1;
        }
        block
    }};
}

const INDICES: Block = table!(|index| index);

level!(
    Sse,
    "ssse3,popcnt",
    __m128i,
    _mm_loadu_si128,
    _mm_storeu_si128,
    {
        registers! {
            fn splat(byte: u8) -> __m128i = _mm_set1_epi8(byte as i8);
            fn lookup(table: &[u8; 16], bytes: __m128i) -> __m128i = _mm_shuffle_epi8(Sse(()).load(table), bytes);
            fn high_nibbles(bytes: __m128i) -> __m128i = _mm_and_si128(_mm_srli_epi16::<4>(bytes), _mm_set1_epi8(15));
            fn and(a: __m128i, b: __m128i) -> __m128i = _mm_and_si128(a, b);
            fn or(a: __m128i, b: __m128i) -> __m128i = _mm_or_si128(a, b);
            fn xor(a: __m128i, b: __m128i) -> __m128i = _mm_xor_si128(a, b);
            fn add(a: __m128i, b: __m128i) -> __m128i = _mm_add_epi8(a, b);
            fn min(a: __m128i, b: __m128i) -> __m128i = _mm_min_epu8(a, b);
            fn equal(a: __m128i, b: __m128i) -> u64 = _mm_movemask_epi8(_mm_cmpeq_epi8(a, b)) as u32 as u64;
            fn disjoint(a: __m128i, b: __m128i) -> u64 = Sse(()).equal(_mm_and_si128(a, b), _mm_setzero_si128());
        }
    }
);

level!(
    Avx2,
    "avx2,bmi1,bmi2,lzcnt,popcnt",
    __m256i,
    _mm256_loadu_si256,
    _mm256_storeu_si256,
    {
        registers! {
            fn splat(byte: u8) -> __m256i = _mm256_set1_epi8(byte as i8);
            fn lookup(table: &[u8; 16], bytes: __m256i) -> __m256i =
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Sse(()).load(table)), bytes);
            fn high_nibbles(bytes: __m256i) -> __m256i =
                _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(15));
            fn and(a: __m256i, b: __m256i) -> __m256i = _mm256_and_si256(a, b);
            fn or(a: __m256i, b: __m256i) -> __m256i = _mm256_or_si256(a, b);
            fn xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
            fn add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi8(a, b);
            fn min(a: __m256i, b: __m256i) -> __m256i = _mm256_min_epu8(a, b);
            fn equal(a: __m256i, b: __m256i) -> u64 = _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32 as u64;
            fn disjoint(a: __m256i, b: __m256i) -> u64 = Avx2(()).equal(_mm256_and_si256(a, b), _mm256_setzero_si256());
        }
    }
);

level!(
    Avx512,
    "avx512f,avx512bw,avx512cd,avx512vbmi,avx512vbmi2,avx2,bmi1,bmi2,lzcnt,popcnt",
    __m512i,
    _mm512_loadu_si512,
    _mm512_storeu_si512,
    {
        registers! {
            fn splat(byte: u8) -> __m512i = _mm512_set1_epi8(byte as i8);
            fn lookup(table: &[u8; 16], bytes: __m512i) -> __m512i =
                _mm512_shuffle_epi8(_mm512_broadcast_i32x4(Sse(()).load(table)), bytes);
            fn high_nibbles(bytes: __m512i) -> __m512i =
                _mm512_and_si512(_mm512_srli_epi16::<4>(bytes), _mm512_set1_epi8(15));
            fn and(a: __m512i, b: __m512i) -> __m512i = _mm512_and_si512(a, b);
            fn or(a: __m512i, b: __m512i) -> __m512i = _mm512_or_si512(a, b);
            fn xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512(a, b);
            fn add(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi8(a, b);
            fn min(a: __m512i, b: __m512i) -> __m512i = _mm512_min_epu8(a, b);
            fn equal(a: __m512i, b: __m512i) -> u64 = _mm512_cmpeq_epi8_mask(a, b);
            fn disjoint(a: __m512i, b: __m512i) -> u64 = _mm512_testn_epi8_mask(a, b);
            fn at_most(a: __m512i, b: __m512i) -> u64 = _mm512_cmple_epu8_mask(a, b);
        }

        const SAMPLES: usize = 16;

        /// A sample is a name's first two and last two bytes, mixed with its length.
        #[inline(always)]
        fn sample(
            self,
            block: &Block,
            starts: u64,
            ends: u64,
            samples: __m512i,
            kept: usize,
        ) -> __m512i {
            // The nth start twice, then the nth end twice.
            const SPREAD: Block = table!(|index| index / 4 + index % 4 / 2 * 64);
            // SAFETY: `self` proves the instructions.
            unsafe {
                let starts = _mm512_maskz_compress_epi8(starts, self.load(&INDICES));
                let ends = _mm512_maskz_compress_epi8(ends, self.load(&INDICES));
                let bounds = _mm512_permutex2var_epi8(starts, self.load(&SPREAD), ends);
                let places = self.add(
                    bounds,
                    _mm512_set1_epi32(i32::from_le_bytes([0, 1, -2i8 as u8, -1i8 as u8])),
                );
                // The last two bytes of a one-byte name include white space, which must not vary.
                let bytes = _mm512_permutexvar_epi8(
                    places,
                    _mm512_max_epu8(self.load(block), self.splat(b' ')),
                );
                let lengths =
                    _mm512_madd_epi16(bounds, _mm512_set1_epi32(127 << 16 | -127 & 0xFFFF));
                let fresh = _mm512_add_epi32(bytes, lengths);
                if kept == 0 {
                    fresh
                } else {
                    _mm512_mask_expand_epi32(samples, (u32::MAX << kept) as u16, fresh)
                }
            }
        }

        registers! {
            fn all_distinct(samples: __m512i, count: usize) -> bool = {
                let earlier_equals = _mm512_conflict_epi32(samples);
                _mm512_mask_test_epi32_mask(!(u32::MAX << count) as u16, earlier_equals, earlier_equals) == 0
            };
        }

        #[inline(always)]
        fn list_bits(self, mask: u64, base: u16, list: &mut [u16; 64]) {
            // SAFETY: `self` proves the instructions. Each store writes 32 entries, unaligned, to
            // its own half of `list`.
            unsafe {
                let found = _mm512_maskz_compress_epi8(mask, self.load(&INDICES));
                let base = _mm512_set1_epi16(base as i16);
                let low = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(found));
                _mm512_storeu_si512(list.as_mut_ptr().cast(), _mm512_add_epi16(low, base));
                if mask.count_ones() > 32 {
                    let high = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(found));
                    _mm512_storeu_si512(
                        list[32..].as_mut_ptr().cast(),
                        _mm512_add_epi16(high, base),
                    );
                }
            }
        }
    }
);
