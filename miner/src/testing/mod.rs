//! What the unit tests share.

#[path = "../../../tests/adit/environment.rs"]
mod environment;
pub mod program;

pub use environment::{announce_skip, has, vectors};

use crate::bitecoin::device::Capacity;
use crate::cpu::{CpuBitecoin, Isa};
use proptest::test_runner::{Config, RngSeed};

/// A property test that runs the same `cases` every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7914),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    }
}

/// The CPU as a small Bitecoin device.
pub fn cores() -> CpuBitecoin {
    let capacity = Capacity::fitting(16 << 20, u64::MAX).unwrap();
    CpuBitecoin::new(Isa::available()[0], 2.try_into().unwrap(), capacity).unwrap()
}
