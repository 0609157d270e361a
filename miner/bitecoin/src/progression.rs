//! A round's hashes as an arithmetic progression: `H(i) = (A + i·K) mod M`.
//!
//! All three numbers are shifted up until M fills 256 bits, so that the top limb of a hash tells
//! where it lies. A shift changes no XOR but for moving it, so it only adds to each score.

use adit_common::u256::{U256, U256Ext};
use adit_protocol::puzzle::Hash;
use adit_shared::bitecoin::{Line, Pairing};
use num_bigint::BigUint;

#[derive(Clone, Debug)]
pub struct Progression {
    start: BigUint,
    slope: BigUint,
    modulus: BigUint,
    pub shift: u32,
}

impl Progression {
    pub fn of(hash: Hash) -> Self {
        // With under two steps, or no multiplier, nothing is reduced.
        let modulus: BigUint = match (hash.multiplier(), hash.steps) {
            (0, _) | (_, ..2) => BigUint::from(1_u8) << 256,
            (multiplier, _) => (BigUint::from(multiplier) << 128) - 1_u8,
        };
        let [start, next]: [BigUint; 2] = [0, 1].map(|index| hash.of(index).big() % &modulus);
        let slope = (next + &modulus - &start) % &modulus;
        let shift = 256_u32.saturating_sub(modulus.bits() as u32);
        Self { start: start << shift, slope: slope << shift, modulus: modulus << shift, shift }
    }

    /// The progression of what the hash gains from an index to the one `d` later, or else earlier.
    pub fn differences(&self, is_backwards: bool) -> Self {
        let slope = self.gain(if is_backwards { -1 } else { 1 });
        Self { start: BigUint::ZERO, slope, ..self.clone() }
    }

    /// D: what the hash gains, modulo M, when `distance` is added to its index.
    pub fn gain(&self, distance: i64) -> BigUint {
        let gain = &self.slope * distance.unsigned_abs() % &self.modulus;
        if distance < 0 { (&self.modulus - gain) % &self.modulus } else { gain }
    }

    /// `number / M`, as a 32-bit fraction.
    pub fn fraction(&self, number: &BigUint) -> u32 {
        U256::from_big(&((number << 32) / &self.modulus)).limbs()[0]
    }

    /// The pairs of indices `(i, i + distance)`.
    pub fn pairing(&self, distance: i64) -> Pairing<u32> {
        let line = Line {
            start: U256::from_big(&self.start).limbs(),
            slope: U256::from_big(&self.slope).limbs(),
            complement: U256::from_big(&((BigUint::from(1_u8) << 256) - &self.modulus)).limbs(),
            fractions: [&self.start, &self.slope].map(|number| self.fraction(number)),
        };
        Pairing { line, difference: U256::from_big(&self.gain(distance)).limbs() }
    }

    /// The index in `first..=last` with the lowest hash.
    ///
    /// Each new record is the one before plus the shortest distance that lowers the hash without
    /// passing zero, and Euclid's algorithm on K and M gives those distances in order.
    pub fn lowest(&self, first: u32, last: u32) -> u32 {
        let mut index = BigUint::from(first);
        let mut value = (&self.start + &self.slope * first) % &self.modulus;
        // A distance that raises the hash and one that lowers it, each with its amount.
        let (mut up, mut rise) = (BigUint::from(1_u8), self.slope.clone());
        let (mut down, mut fall) = (BigUint::ZERO, self.modulus.clone());
        while value < fall && rise != BigUint::ZERO {
            let times = (&fall - value.clone().max(1_u8.into()) + &rise - 1_u8) / &rise;
            let times = times.min((&fall - 1_u8) / &rise);
            (down, fall) = (down + &times * &up, fall - &times * &rise);

            if down != BigUint::ZERO {
                let times = (&value / &fall).min((last - &index) / &down);
                (index, value) = (index + &times * &down, value - &times * &fall);
            }
            let times = &rise / &fall;
            (up, rise) = (up + &times * &down, rise - &times * &fall);
        }
        U256::from_big(&index).limbs()[0]
    }
}

/// The indices `i` for which `i + distance` is one too.
pub fn bases(distance: i64) -> std::ops::Range<u64> {
    let length = distance.unsigned_abs();
    if distance < 0 { length..1 << 32 } else { 0..(1 << 32) - length }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_protocol::puzzle::STANDARD_MULTIPLIER;
    use adit_testing::word;
    use proptest::prelude::*;
    use std::num::Wrapping;

    fn hashes() -> impl Strategy<Value = Hash> {
        let multiplier = prop_oneof![
            0..3_u128,
            Just(u128::MAX),
            Just(STANDARD_MULTIPLIER),
            (any::<u128>(), 0..128).prop_map(|(number, shift)| number >> shift),
        ];
        (any::<(u64, u64, u8)>(), multiplier, 0..40_u32)
            .prop_map(|((id, salt, chain), c, steps)| Hash::new(id, salt, &[chain], c, steps))
    }

    proptest! {
        #![proptest_config(adit_testing::seeded(500))]

        #[test]
        fn jumping_and_walking_give_what_plain_steps_give(hash in hashes(), i in word(), j in word()) {
            let progression = Progression::of(hash);
            let shifted = |index| U256::from_big(&(hash.of(index).big() << progression.shift));
            let pairing = progression.pairing(i64::from(j) - i64::from(i)).map(Wrapping);
            prop_assert_eq!(U256::from_wrapping(pairing.line.at(Wrapping(i))), shifted(i));
            prop_assert_eq!(U256::from_wrapping(pairing.pattern(Wrapping(i))), shifted(i) ^ shifted(j));
        }

        #[test]
        fn the_lowest_hash_is_the_one_that_a_scan_finds(hash in hashes(), first in 0..99_u32, more in 0..400_u32) {
            let found = Progression::of(hash).lowest(first, first + more);
            prop_assert!((first..=first + more).contains(&found));
            prop_assert_eq!(Some(hash.of(found)), (first..=first + more).map(|i| hash.of(i)).min());
        }

        /// Small moduli reach zero and repeat, which large ones never do.
        #[test]
        fn the_lowest_value_is_found_in_short_cycles(m in 1..60_u32, a in 0..60_u32, k in 0..60_u32, last in 0..90_u32) {
            let [start, slope, modulus] = [a % m, k % m, m].map(BigUint::from);
            let found = Progression { start, slope, modulus, shift: 0 }.lowest(0, last);
            prop_assert!(found <= last);
            prop_assert_eq!(Some((a + found * k) % m), (0..=last).map(|i| (a + i * k) % m).min());
        }
    }
}
