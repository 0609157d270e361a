//! A 256-bit number as the host keeps it.

use bytemuck::{Pod, Zeroable};
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::num::Wrapping;
use std::ops::{BitAnd, BitXor};
use std::{array, fmt};

/// Its limbs, least significant first. It is ordered and shown as a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(transparent)]
pub struct Wide(pub [u32; 8]);

impl Wide {
    pub const ZERO: Self = Self([0; 8]);

    /// The mask of the top `bits` bits.
    pub fn top(bits: u32) -> Self {
        Self(array::from_fn(|i| {
            let inside = bits.saturating_sub(224 - 32 * i as u32).min(32);
            !(u64::from(u32::MAX) >> inside) as u32
        }))
    }

    pub fn with_bit(mut self, bit: u32) -> Self {
        self.0[bit as usize / 32] |= 1 << (bit % 32);
        self
    }

    pub fn has_bit(self, bit: u32) -> bool {
        self.0[bit as usize / 32] >> (bit % 32) & 1 == 1
    }

    pub fn leading_zeros(self) -> u32 {
        let top = self.0.iter().rposition(|&limb| limb != 0);
        top.map_or(256, |i| 224 - 32 * i as u32 + self.0[i].leading_zeros())
    }

    pub fn limbs(self) -> [Wrapping<u32>; 8] {
        self.0.map(Wrapping)
    }

    pub fn big(self) -> BigUint {
        BigUint::from_slice(&self.0)
    }
}

impl From<[Wrapping<u32>; 8]> for Wide {
    fn from(limbs: [Wrapping<u32>; 8]) -> Self {
        Self(limbs.map(|limb| limb.0))
    }
}

/// Keeps the low 256 bits.
impl From<&BigUint> for Wide {
    fn from(number: &BigUint) -> Self {
        let mut limbs = number.iter_u32_digits();
        Self(array::from_fn(|_| limbs.next().unwrap_or(0)))
    }
}

impl BitXor for Wide {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self(array::from_fn(|i| self.0[i] ^ other.0[i]))
    }
}

impl BitAnd for Wide {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|i| self.0[i] & other.0[i]))
    }
}

impl Ord for Wide {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.iter().rev().cmp(other.0.iter().rev())
    }
}

impl PartialOrd for Wide {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// 64 hex digits, most significant first.
impl fmt::Display for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().rev().try_for_each(|limb| write!(f, "{limb:08x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_scores_agree_with_big_integers() {
        let one = BigUint::from(1_u8);
        for bits in 0..=256 {
            let below = (&one << (256 - bits)) - &one;
            assert_eq!(Wide::from(&below).leading_zeros(), bits);
            assert_eq!(Wide::top(bits).big(), (&one << 256) - &one - below);
            assert!(bits == 0 || Wide::top(bits - 1) < Wide::top(bits));
        }
    }
}
