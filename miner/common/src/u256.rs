//! The 256-bit integer, and its conversions to the forms that the hashes and big integers have.

pub use ethnum::U256;

use num_bigint::BigUint;
use std::array;
use std::num::Wrapping;

/// What adit needs of a [`U256`] beyond arithmetic. Limbs stand least significant first.
pub trait U256Ext: Sized {
    fn from_limbs(limbs: [u32; 8]) -> Self;
    fn limbs(self) -> [u32; 8];

    /// Keeps the low 256 bits of `number`.
    fn from_big(number: &BigUint) -> Self {
        let mut limbs = number.iter_u32_digits();
        Self::from_limbs(array::from_fn(|_| limbs.next().unwrap_or(0)))
    }

    fn big(self) -> BigUint {
        BigUint::from_slice(&self.limbs())
    }

    /// From the word type with which `adit-shared` computes one hash.
    #[inline]
    fn from_wrapping(limbs: [Wrapping<u32>; 8]) -> Self {
        Self::from_limbs(limbs.map(|limb| limb.0))
    }

    #[inline]
    fn wrapping_limbs(self) -> [Wrapping<u32>; 8] {
        self.limbs().map(Wrapping)
    }

    /// The number whose top `bits` bits are ones, and whose others are zeros.
    fn top_mask(bits: u32) -> Self;
    fn with_bit(self, bit: u32) -> Self;
    fn has_bit(self, bit: u32) -> bool;

    /// 64 hex digits, most significant first.
    fn hex(self) -> String;
}

impl U256Ext for U256 {
    #[inline]
    fn from_limbs(limbs: [u32; 8]) -> Self {
        Self::from_le_bytes(bytemuck::cast(limbs.map(u32::to_le_bytes)))
    }

    #[inline]
    fn limbs(self) -> [u32; 8] {
        bytemuck::cast::<_, [[u8; 4]; 8]>(self.to_le_bytes()).map(u32::from_le_bytes)
    }

    #[inline]
    fn top_mask(bits: u32) -> Self {
        !Self::MAX.checked_shr(bits).unwrap_or_default()
    }

    #[inline]
    fn with_bit(self, bit: u32) -> Self {
        self | Self::ONE << bit
    }

    #[inline]
    fn has_bit(self, bit: u32) -> bool {
        self.limbs()[bit as usize / 32] >> (bit % 32) & 1 == 1
    }

    fn hex(self) -> String {
        format!("{self:064x}")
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
            assert_eq!(U256::from_big(&below).leading_zeros(), bits);
            assert_eq!(U256::top_mask(bits).big(), (&one << 256) - &one - below);
            assert!(bits == 0 || U256::top_mask(bits - 1) < U256::top_mask(bits));
        }
    }
}
