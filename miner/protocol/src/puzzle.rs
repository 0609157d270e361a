//! What a round asks, and the hash by plain steps, against which everything else is checked.

use adit_common::u256::{U256, U256Ext};
use adit_shared::bitecoin;
use serde::{Deserialize, Serialize};
use std::num::{NonZeroU32, Wrapping};

/// The multiplier that every known exchange uses.
pub const STANDARD_MULTIPLIER: u128 = 0x7f7d467a_cbc2b3ff_ffffffff_fffff58d;

/// With more steps than this, checking one bid takes a good part of a round.
pub const MAX_STEPS: u32 = 1_000_000;

/// The hash function of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash {
    /// The seed of index 0.
    pub origin: [u32; 8],
    pub multiplier: [u32; 4],
    pub steps: u32,
}

impl Hash {
    pub fn new(round_id: u64, salt: u64, chain_data: &[u8], multiplier: u128, steps: u32) -> Self {
        let origin =
            bitecoin::origin(round_id, salt, bitecoin::chain_hash(chain_data)).map(|limb| limb.0);
        Self { origin, ..Self::unseeded(multiplier, steps) }
    }

    /// With a seed of 0, for what depends on the multiplier and the steps alone.
    pub fn unseeded(multiplier: u128, steps: u32) -> Self {
        let multiplier = [0, 32, 64, 96].map(|shift| (multiplier >> shift) as u32);
        Self { origin: [0; 8], multiplier, steps }
    }

    pub fn multiplier(self) -> u128 {
        self.multiplier.iter().rev().fold(0, |high, &limb| high << 32 | u128::from(limb))
    }

    pub fn of(self, index: u32) -> U256 {
        let seed = bitecoin::seed(self.origin.map(Wrapping), Wrapping(index));
        U256::from_wrapping(
            (0..self.steps).fold(seed, |x, _| bitecoin::step(x, self.multiplier.map(Wrapping))),
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Puzzle {
    pub hash: Hash,
    pub max_indices: NonZeroU32,
}

/// A valid answer. Only a [`Puzzle`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Bid {
    indices: Vec<u32>,
    proof: U256,
}

impl Puzzle {
    /// The bid of those `indices` that stand an odd number of times, unless that leaves too many
    /// or none. The empty list would pass the reference's check, but that is a loophole and proves no work.
    pub fn bid(self, mut indices: Vec<u32>) -> Option<Bid> {
        indices.sort_unstable();
        let unpaired = indices.chunk_by(u32::eq).filter(|same| same.len() % 2 == 1);
        let indices: Vec<_> = unpaired.map(|same| same[0]).collect();
        (1..=self.max_indices.get() as usize).contains(&indices.len()).then(|| {
            let proof = indices.iter().fold(U256::ZERO, |proof, &i| proof ^ self.hash.of(i));
            Bid { indices, proof }
        })
    }
}

impl Bid {
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn proof(&self) -> U256 {
        self.proof
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_cancel_and_a_bid_is_never_empty_or_too_long() {
        let hash = Hash::new(1, 2, b"3", STANDARD_MULTIPLIER, 16);
        let puzzle = Puzzle { hash, max_indices: NonZeroU32::new(2).unwrap() };
        let bid = puzzle.bid(vec![9, 5, 7, 5, 9, 9]).unwrap();
        assert_eq!((bid.indices(), bid.proof()), (&[7, 9][..], hash.of(7) ^ hash.of(9)));
        assert_eq!(
            [vec![], vec![4, 4], vec![1, 2, 3]].map(|all| puzzle.bid(all)),
            [None, None, None]
        );
    }
}
