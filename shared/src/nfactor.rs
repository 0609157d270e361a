//! scrypt's cost parameter.

/// scrypt's cost parameter N, which is a power of two. As a `u32`, and in JSON, it is log2 of N.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "u32", into = "u32"))]
pub struct NFactor(u32);

impl NFactor {
    /// N = 1024, as Litecoin and Dogecoin have it.
    pub const LITECOIN: Self = Self(10);

    /// N = 2^20, the largest that the GPU kernels and the miner take.
    pub const MAX_MINED: Self = Self(20);

    /// From N itself, which has to be a power of two above 1.
    pub const fn new(n: u32) -> Option<Self> {
        if n >= 2 && n.is_power_of_two() { Some(Self(n.ilog2())) } else { None }
    }

    /// N.
    #[inline(always)]
    pub const fn n(self) -> u32 {
        1 << self.0
    }

    /// The former name of [`Self::n`].
    #[deprecated = "use `NFactor::n`"]
    pub const fn get(self) -> u32 {
        self.n()
    }

    /// Returns the same value.
    #[deprecated = "the hash takes an `NFactor` as it is"]
    pub const fn cost(self) -> Self {
        self
    }
}

/// From log2 of N, up to that of [`NFactor::MAX_MINED`].
impl TryFrom<u32> for NFactor {
    type Error = &'static str;

    fn try_from(factor: u32) -> Result<Self, Self::Error> {
        let is_mined = (1..=Self::MAX_MINED.0).contains(&factor);
        is_mined.then_some(Self(factor)).ok_or("N has to be from 2^1 to 2^20")
    }
}

impl From<NFactor> for u32 {
    fn from(factor: NFactor) -> Self {
        factor.0
    }
}
