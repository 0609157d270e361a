//! The SIMD registers of x86-64.

use crate::task::SimdTask;
use std::arch::asm;
use std::arch::x86_64::*;

/// [`run_avx512`] for the processors from Ice Lake and Zen 4 on, which count bits in one instruction.
#[target_feature(enable = "avx512f,avx512vpopcntdq")]
pub(crate) fn run_avx512_with_popcount<T: SimdTask>(task: T) -> T::Output {
    task.run::<Avx512>()
}

/// Computes `a ^ b.rotl(BITS)` by XORing the left and the right shift of `b` into `a` one after the other, which
/// on a Zen 3 gains 3%. Given intrinsics, the compiler would OR the two shifts first.
#[target_feature(enable = "avx2")]
#[inline]
fn xor_rotated_avx2<const BITS: u32>(mut a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: these instructions are in AVX2, and they change only the registers that are named.
    unsafe {
        asm!(
            "vpslld {high}, {b}, {left}",
            "vpsrld {b}, {b}, {right}",
            "vpxor {a}, {a}, {high}",
            "vpxor {a}, {a}, {b}",
            a = inout(ymm_reg) a,
            b = inout(ymm_reg) b => _,
            high = out(ymm_reg) _,
            left = const BITS,
            right = const 32 - BITS,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    a
}

/// A multiply-add of the even lanes and one of the odd lanes, each in 64 bits.
macro_rules! mul_add {
    ($x:ident, $y:ident, $a:ident, $b:ident; $splat:ident, $mul:ident, $add:ident, $and:ident, $or:ident, $left:ident, $right:ident) => {{
        let (lows, highs) = ($splat(0xffff_ffff), $splat(!0xffff_ffff));
        let even = $add($mul($x, $y), $add($and($a, lows), $and($b, lows)));
        let odd = $mul($right::<32>($x), $right::<32>($y));
        let odd = $add(odd, $add($right::<32>($a), $right::<32>($b)));
        ($or($and(even, lows), $left::<32>(odd)), $or($right::<32>(even), $and(odd, highs)))
    }};
}

/// A transposition, from what interleaves the low and the high words of two parts, and from
/// the same for pairs of words.
macro_rules! transpose {
    ($rows:ident; $low:ident, $high:ident, $low_pairs:ident, $high_pairs:ident) => {{
        let [a, b, c, d] = $rows;
        let (e, f, g, h) = ($low(a, b), $high(a, b), $low(c, d), $high(c, d));
        [$low_pairs(e, g), $high_pairs(e, g), $low_pairs(f, h), $high_pairs(f, h)]
    }};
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
    Sse2(__m128i, __m128i), run_sse2, "sse2", count = 16;
    fn join(part) { part(0) }
    fn transpose(rows) {
        transpose!(rows; _mm_unpacklo_epi32, _mm_unpackhi_epi32, _mm_unpacklo_epi64, _mm_unpackhi_epi64)
    }
    fn transpose_parts(registers) { registers }
    fn splat(value) { _mm_set1_epi32(value as i32) }
    fn add(a, b) { _mm_add_epi32(a, b) }
    fn sub(a, b) { _mm_sub_epi32(a, b) }
    fn xor(a, b) { _mm_xor_si128(a, b) }
    fn and(a, b) { _mm_and_si128(a, b) }
    fn shr(x, bits) { _mm_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) {
        let high = _mm_sll_epi32(x, _mm_cvtsi32_si128(bits));
        _mm_or_si128(high, _mm_srl_epi32(x, _mm_cvtsi32_si128(32 - bits)))
    }
    fn turn(x, by) { turn!(_mm_shuffle_epi32, x, by) }
    limb {
        fn mul_add(x, y, a, b) {
            mul_add!(x, y, a, b; _mm_set1_epi64x, _mm_mul_epu32, _mm_add_epi64, _mm_and_si128,
                _mm_or_si128, _mm_slli_epi64, _mm_srli_epi64)
        }
        fn if_below(a, b) {
            let sign = _mm_set1_epi32(i32::MIN);
            _mm_cmpgt_epi32(_mm_xor_si128(b, sign), _mm_xor_si128(a, sign))
        }
    }
}

register! {
    Avx2(__m256i, __m128i), run_avx2, "avx2", count = 16;
    fn join(part) { _mm256_set_m128i(part(1), part(0)) }
    fn transpose(rows) {
        transpose!(rows; _mm256_unpacklo_epi32, _mm256_unpackhi_epi32, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64)
    }
    fn transpose_parts(registers) {
        let [a, b, c, d] = registers;
        let (low, high) = (_mm256_permute2x128_si256::<0x20>, _mm256_permute2x128_si256::<0x31>);
        [low(a, b), high(a, b), low(c, d), high(c, d)]
    }
    fn splat(value) { _mm256_set1_epi32(value as i32) }
    fn add(a, b) { _mm256_add_epi32(a, b) }
    fn sub(a, b) { _mm256_sub_epi32(a, b) }
    fn xor(a, b) { _mm256_xor_si256(a, b) }
    fn and(a, b) { _mm256_and_si256(a, b) }
    fn shr(x, bits) { _mm256_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) {
        let high = _mm256_sll_epi32(x, _mm_cvtsi32_si128(bits));
        _mm256_or_si256(high, _mm256_srl_epi32(x, _mm_cvtsi32_si128(32 - bits)))
    } with xor_rotated_avx2
    fn turn(x, by) { turn!(_mm256_shuffle_epi32, x, by) }
    limb {
        fn mul_add(x, y, a, b) {
            mul_add!(x, y, a, b; _mm256_set1_epi64x, _mm256_mul_epu32, _mm256_add_epi64,
                _mm256_and_si256, _mm256_or_si256, _mm256_slli_epi64, _mm256_srli_epi64)
        }
        fn if_below(a, b) {
            let sign = _mm256_set1_epi32(i32::MIN);
            _mm256_cmpgt_epi32(_mm256_xor_si256(b, sign), _mm256_xor_si256(a, sign))
        }
        fn count_ones(words) {
            // Each byte looks up the ones of its two halves.
            let ones = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
            let mut bytes = _mm256_setzero_si256();
            for word in words {
                for half in [word.0, _mm256_srli_epi32::<4>(word.0)] {
                    let half = _mm256_and_si256(half, _mm256_set1_epi8(15));
                    bytes = _mm256_add_epi8(bytes, _mm256_shuffle_epi8(ones, half));
                }
            }
            _mm256_madd_epi16(_mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1)), _mm256_set1_epi16(1))
        }
    }
}

register! {
    Avx512(__m512i, __m128i), run_avx512, "avx512f", count = 32;
    fn join(part) {
        let low = _mm512_castsi256_si512(_mm256_set_m128i(part(1), part(0)));
        _mm512_inserti64x4::<1>(low, _mm256_set_m128i(part(3), part(2)))
    }
    fn transpose(rows) {
        transpose!(rows; _mm512_unpacklo_epi32, _mm512_unpackhi_epi32, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64)
    }
    fn transpose_parts(registers) {
        let [a, b, c, d] = registers;
        let (low, high) = (_mm512_shuffle_i32x4::<0b01_00_01_00>, _mm512_shuffle_i32x4::<0b11_10_11_10>);
        let (even, odd) = (_mm512_shuffle_i32x4::<0b10_00_10_00>, _mm512_shuffle_i32x4::<0b11_01_11_01>);
        let (e, f, g, h) = (low(a, b), high(a, b), low(c, d), high(c, d));
        [even(e, g), odd(e, g), even(f, h), odd(f, h)]
    }
    fn splat(value) { _mm512_set1_epi32(value as i32) }
    fn add(a, b) { _mm512_add_epi32(a, b) }
    fn sub(a, b) { _mm512_sub_epi32(a, b) }
    fn xor(a, b) { _mm512_xor_si512(a, b) }
    fn and(a, b) { _mm512_and_si512(a, b) }
    fn shr(x, bits) { _mm512_srl_epi32(x, _mm_cvtsi32_si128(bits)) }
    fn rotl(x, bits) { _mm512_rolv_epi32(x, _mm512_set1_epi32(bits)) }
    fn turn(x, by) { turn!(_mm512_shuffle_epi32, x, by) }
    limb {
        fn mul_add(x, y, a, b) {
            mul_add!(x, y, a, b; _mm512_set1_epi64, _mm512_mul_epu32, _mm512_add_epi64,
                _mm512_and_si512, _mm512_or_si512, _mm512_slli_epi64, _mm512_srli_epi64)
        }
        fn if_below(a, b) { _mm512_maskz_set1_epi32(_mm512_cmplt_epu32_mask(a, b), -1) }
        fn count_ones(words) {
            // The compiler makes one vector operation of this, with the best instructions it may use.
            let mut total = _mm512_setzero_si512();
            for &word in words {
                let mut lanes: [u32; 16] = bytemuck::cast(word);
                for lane in &mut lanes {
                    *lane = lane.count_ones();
                }
                total = _mm512_add_epi32(total, bytemuck::cast(lanes));
            }
            total
        }
    }
}
