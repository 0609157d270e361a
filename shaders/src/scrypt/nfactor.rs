//! scrypt's cost, within what the miner takes.

use adit_shared::scrypt::Cost;
use serde::{Deserialize, Serialize};

/// log2 of N, from 1 to 20.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct NFactor(u32);

impl NFactor {
    /// That of Litecoin and Dogecoin.
    pub const LITECOIN: Self = Self(10);

    /// N.
    pub fn n(self) -> u32 {
        1 << self.0
    }

    /// N, as the hash takes it.
    pub fn cost(self) -> Cost {
        Cost::new(self.n()).expect("it is a power of two above 1")
    }
}

impl TryFrom<u32> for NFactor {
    type Error = &'static str;

    fn try_from(factor: u32) -> Result<Self, Self::Error> {
        (1..=20).contains(&factor).then_some(Self(factor)).ok_or("N has to be from 2^1 to 2^20")
    }
}

impl From<NFactor> for u32 {
    fn from(factor: NFactor) -> Self {
        factor.0
    }
}
