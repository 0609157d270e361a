//! The SIMD register of 64-bit Arm.

use std::arch::aarch64::*;

register! {
    Neon(uint32x4_t, uint32x4_t), run_neon, "neon", count = 32;
    fn join(part) { part(0) }
    fn transpose(rows) {
        let [a, b, c, d] = rows;
        let (e, f, g, h) = (vzip1q_u32(a, c), vzip2q_u32(a, c), vzip1q_u32(b, d), vzip2q_u32(b, d));
        [vzip1q_u32(e, g), vzip2q_u32(e, g), vzip1q_u32(f, h), vzip2q_u32(f, h)]
    }
    fn transpose_parts(registers) { registers }
    fn splat(value) { vdupq_n_u32(value) }
    fn add(a, b) { vaddq_u32(a, b) }
    fn sub(a, b) { vsubq_u32(a, b) }
    fn xor(a, b) { veorq_u32(a, b) }
    fn and(a, b) { vandq_u32(a, b) }
    fn shr(x, bits) { vshlq_u32(x, vdupq_n_s32(-bits)) }
    fn rotl(x, bits) {
        vorrq_u32(vshlq_u32(x, vdupq_n_s32(bits)), vshlq_u32(x, vdupq_n_s32(bits - 32)))
    }
    fn turn(x, by) {
        match by {
            1 => vextq_u32::<1>(x, x),
            2 => vextq_u32::<2>(x, x),
            _ => vextq_u32::<3>(x, x),
        }
    }
    limb {
        fn mul_add(x, y, a, b) {
            let first = vaddl_u32(vget_low_u32(a), vget_low_u32(b));
            let first = vreinterpretq_u32_u64(vmlal_u32(first, vget_low_u32(x), vget_low_u32(y)));
            let second = vreinterpretq_u32_u64(vmlal_high_u32(vaddl_high_u32(a, b), x, y));
            (vuzp1q_u32(first, second), vuzp2q_u32(first, second))
        }
        fn if_below(a, b) { vcltq_u32(a, b) }
        fn count_ones(words) {
            let mut bytes = vdupq_n_u8(0);
            for word in words {
                bytes = vaddq_u8(bytes, vcntq_u8(vreinterpretq_u8_u32(word.0)));
            }
            vpaddlq_u16(vpaddlq_u8(bytes))
        }
    }
}
