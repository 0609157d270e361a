//! Bitecoin's hash, and the arithmetic of the search for a low proof. `docs/bitecoin.md` explains
//! the search. The limbs of a number stand least significant first.

mod line;
mod lists;
mod sieve;

pub use line::Line;
pub use lists::{Matching, Pairing, TAG_BITS, Window, tag, weight, window};
pub use sieve::{ROW_WORDS, Sieve};

use crate::Limb;
use core::num::Wrapping;

/// A number of 256 bits.
pub type Number<W> = [W; 8];

/// The 64-bit FNV-1a hash of a round's chain data.
pub fn chain_hash(chain_data: &[u8]) -> u64 {
    chain_data.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// The seed of index 0. The low half of each value stands twice and its high half is ignored: a slip
/// in the reference that the exchange made the rule.
pub fn origin(round_id: u64, salt: u64, chain_hash: u64) -> Number<Wrapping<u32>> {
    let [id, salt, chain] = [round_id, salt, chain_hash].map(|value| value as u32);
    [0, 0, id, id, salt, salt, chain, chain].map(Wrapping)
}

/// The seed of `index`, in a round whose index 0 has the seed `origin`.
#[inline(always)]
pub fn seed<W: Limb>(mut origin: Number<W>, index: W) -> Number<W> {
    origin[0] = origin[0] + index;
    origin
}

/// One step: `x ← (x mod 2^128) × c + ⌊x / 2^128⌋`. A hash is its seed after the round's steps.
#[inline(always)]
pub fn step<W: Limb>(x: Number<W>, c: [W; 4]) -> Number<W> {
    let mut sum = [W::lit(0); 8];
    sum[..4].copy_from_slice(&x[4..]);
    for i in 0..4 {
        let mut carry = W::lit(0);
        for j in 0..4 {
            (sum[i + j], carry) = x[i].mul_add(c[j], sum[i + j], carry);
        }
        sum[i + 4] = carry;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the test suite of the FNV draft (draft-eastlake-fnv).
    #[test]
    fn the_chain_hash_is_fnv_1a() {
        assert_eq!(chain_hash(b""), 0xcbf2_9ce4_8422_2325);
        assert_eq!(chain_hash(b"foobar"), 0x8594_4171_f739_67e8);
    }

    /// (B − 1)² + (B − 1) = B² − B, with a carry through every limb.
    #[test]
    fn the_largest_step_fits() {
        let ones = Wrapping(u32::MAX);
        assert_eq!(step([ones; 8], [ones; 4]).map(|limb| limb.0), [0, 0, 0, 0, !0, !0, !0, !0]);
    }
}
