//! The SIMD registers of x86-64.

use super::Isa;
use std::arch::x86_64::*;

pub(super) fn available() -> impl Iterator<Item = Isa> {
    [
        is_x86_feature_detected!("avx512f").then_some(Isa { name: "avx512", scan: avx512 }),
        is_x86_feature_detected!("avx2").then_some(Isa { name: "avx2", scan: avx2 }),
        Some(Isa { name: "sse2", scan: sse2 }),
    ]
    .into_iter()
    .flatten()
}

/// Turns each 128-bit part of `$x` with `$shuffle`.
macro_rules! turn {
    ($shuffle:ident, $x:ident, $by:ident) => {
        match $by {
            1 => $shuffle::<0b00_11_10_01>($x),
            2 => $shuffle::<0b01_00_11_10>($x),
            _ => $shuffle::<0b10_01_00_11>($x),
        }
    };
}

register! {
    Sse2(__m128i, __m128i), sse2, "sse2", chains = 3;
    fn splat(value) { _mm_set1_epi32(value as i32) }
    fn add(a, b) { _mm_add_epi32(a, b) }
    fn xor(a, b) { _mm_xor_si128(a, b) }
    fn and(a, b) { _mm_and_si128(a, b) }
    fn shr(x, bits) { _mm_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) {
        let high = _mm_sll_epi32(x, _mm_cvtsi32_si128(bits));
        _mm_or_si128(high, _mm_srl_epi32(x, _mm_cvtsi32_si128(32 - bits)))
    }
    fn turn(x, by) { turn!(_mm_shuffle_epi32, x, by) }
    fn join(part) { part(0) }
}

register! {
    Avx2(__m256i, __m128i), avx2, "avx2", chains = 3;
    fn splat(value) { _mm256_set1_epi32(value as i32) }
    fn add(a, b) { _mm256_add_epi32(a, b) }
    fn xor(a, b) { _mm256_xor_si256(a, b) }
    fn and(a, b) { _mm256_and_si256(a, b) }
    fn shr(x, bits) { _mm256_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) {
        let high = _mm256_sll_epi32(x, _mm_cvtsi32_si128(bits));
        _mm256_or_si256(high, _mm256_srl_epi32(x, _mm_cvtsi32_si128(32 - bits)))
    }
    fn turn(x, by) { turn!(_mm256_shuffle_epi32, x, by) }
    fn join(part) { _mm256_set_m128i(part(1), part(0)) }
}

register! {
    Avx512(__m512i, __m128i), avx512, "avx512f", chains = 3;
    fn splat(value) { _mm512_set1_epi32(value as i32) }
    fn add(a, b) { _mm512_add_epi32(a, b) }
    fn xor(a, b) { _mm512_xor_si512(a, b) }
    fn and(a, b) { _mm512_and_si512(a, b) }
    fn shr(x, bits) { _mm512_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) { _mm512_rolv_epi32(x, _mm512_set1_epi32(bits)) }
    fn turn(x, by) { turn!(_mm512_shuffle_epi32, x, by) }
    fn join(part) {
        let low = _mm512_castsi256_si512(_mm256_set_m128i(part(1), part(0)));
        _mm512_inserti64x4::<1>(low, _mm256_set_m128i(part(3), part(2)))
    }
}
