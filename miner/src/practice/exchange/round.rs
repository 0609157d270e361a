//! A round of the practice exchange, and the check of a bid, which is made with big integers.

use adit_protocol::exchange::packet::Packet;
use anyhow::{Result, ensure};
use num_bigint::BigUint;
use std::ops::RangeInclusive;
use std::time::Duration;

#[derive(Clone)]
pub struct Rules {
    pub length: Duration,
    pub max_indices: u32,
    pub multiplier: u128,
    pub steps: RangeInclusive<u32>,
}

pub struct Round {
    pub id: u64,
    salt: u64,
    chain_data: Vec<u8>,
    steps: u32,
    rules: Rules,
}

impl Round {
    pub fn random(id: u64, rules: &Rules) -> Self {
        Self {
            id,
            salt: fastrand::u64(..),
            chain_data: (0..fastrand::usize(..1000)).map(|_| fastrand::u8(..)).collect(),
            steps: fastrand::u32(rules.steps.clone()),
            rules: rules.clone(),
        }
    }

    pub fn packet(&self) -> Packet {
        Packet::ServerBeginRound {
            round_id: self.id,
            salt: self.salt,
            chain_data: self.chain_data.clone(),
            max_indices: self.rules.max_indices,
            multiplier: std::array::from_fn(|i| (self.rules.multiplier >> (32 * i)) as u32),
            steps: self.steps,
        }
    }

    /// The seed of every index, without its lowest 64 bits.
    fn seed(&self) -> BigUint {
        let fnv = |hash: BigUint, &byte| {
            (hash ^ BigUint::from(byte)) * 1_099_511_628_211_u64 % (1_u128 << 64)
        };
        let chain = self.chain_data.iter().fold(BigUint::from(14_695_981_039_346_656_037_u64), fnv);
        let doubled =
            |x: BigUint, part: BigUint| (x << 64) + part % (1_u64 << 32) * ((1_u64 << 32) + 1);
        [chain, self.salt.into(), self.id.into()].into_iter().fold(BigUint::ZERO, doubled)
    }

    fn hash(&self, seed: &BigUint, index: u32) -> BigUint {
        let step =
            |x: BigUint, _| (&x & BigUint::from(u128::MAX)) * self.rules.multiplier + (x >> 128);
        (0..self.steps).fold((seed << 64) + index, step)
    }

    pub fn check(&self, indices: &[u32], proof: &BigUint) -> Result<()> {
        ensure!(
            (1..=self.rules.max_indices as usize).contains(&indices.len()),
            "the bid is empty or too long"
        );
        ensure!(indices.is_sorted_by(|a, b| a < b), "the indices do not rise");
        let seed = self.seed();
        let right =
            indices.iter().fold(BigUint::ZERO, |proof, &index| proof ^ self.hash(&seed, index));
        ensure!(*proof == right, "the proof is wrong");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_common::u256::U256Ext;
    use adit_protocol::puzzle::Hash;

    #[test]
    fn only_a_right_bid_passes() {
        let rules = &Rules {
            length: Duration::ZERO,
            max_indices: 2,
            multiplier: u128::MAX / 3,
            steps: 5..=5,
        };
        let round = Round {
            id: u64::MAX / 5,
            salt: u64::MAX / 7,
            chain_data: vec![200, 1],
            steps: 5,
            rules: rules.clone(),
        };
        let hash = Hash::new(round.id, round.salt, &round.chain_data, rules.multiplier, 5);
        let verdict = |indices: &[u32], error: u8| {
            let proof =
                indices.iter().fold(BigUint::from(error), |proof, &i| proof ^ hash.of(i).big());
            round.check(indices, &proof).map_or_else(|error| error.to_string(), |()| "right".into())
        };
        assert_eq!(verdict(&[0, u32::MAX], 0), "right");
        assert_eq!(verdict(&[0, u32::MAX], 1), "the proof is wrong");
        assert_eq!([verdict(&[], 0), verdict(&[1, 2, 3], 0)], ["the bid is empty or too long"; 2]);
        assert_eq!([verdict(&[2, 1], 0), verdict(&[1, 1], 0)], ["the indices do not rise"; 2]);
    }
}
