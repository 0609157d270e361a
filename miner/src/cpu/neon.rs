//! The SIMD register of 64-bit Arm.

use super::Isa;
use std::arch::aarch64::*;

pub(super) fn available() -> Option<Isa> {
    std::arch::is_aarch64_feature_detected!("neon").then_some(Isa { name: "neon", scan: neon })
}

// Four chains take half of the 32 registers. The number has not been tuned on Arm hardware.
register! {
    Neon(uint32x4_t, uint32x4_t), neon, "neon", chains = 4;
    fn splat(value) { vdupq_n_u32(value) }
    fn add(a, b) { vaddq_u32(a, b) }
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
    fn join(part) { part(0) }
}
