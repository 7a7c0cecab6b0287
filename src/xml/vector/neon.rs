//! NEON.

#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::simd::{Simd, level, registers};
use crate::xml::Level;

level!(Neon, "neon", uint8x16_t, vld1q_u8, vst1q_u8, {
    registers! {
        fn splat(byte: u8) -> uint8x16_t = vdupq_n_u8(byte);
        fn lookup(table: &[u8; 16], bytes: uint8x16_t) -> uint8x16_t =
            vqtbl1q_u8(Neon(()).load(table), vandq_u8(bytes, vdupq_n_u8(0x8F)));
        fn high_nibbles(bytes: uint8x16_t) -> uint8x16_t = vshrq_n_u8::<4>(bytes);
        fn and(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t = vandq_u8(a, b);
        fn or(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t = vorrq_u8(a, b);
        fn xor(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t = veorq_u8(a, b);
        fn add(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t = vaddq_u8(a, b);
        fn min(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t = vminq_u8(a, b);
        fn equal(a: uint8x16_t, b: uint8x16_t) -> u64 = to_mask(vceqq_u8(a, b));
        fn disjoint(a: uint8x16_t, b: uint8x16_t) -> u64 = to_mask(vceqzq_u8(vandq_u8(a, b)));
        fn at_most(a: uint8x16_t, b: uint8x16_t) -> u64 = to_mask(vcleq_u8(a, b));
    }
});

/// One bit for each byte of a comparison. NEON has no instruction for it, so each byte keeps its
/// own bit and neighbours are added up.
#[inline]
#[target_feature(enable = "neon")]
fn to_mask(lanes: uint8x16_t) -> u64 {
    let bits = vandq_u8(
        lanes,
        vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)),
    );
    let pairs = vpaddq_u8(bits, bits);
    let fours = vpaddq_u8(pairs, pairs);
    u64::from(vgetq_lane_u16::<0>(vreinterpretq_u16_u8(vpaddq_u8(
        fours, fours,
    ))))
}
