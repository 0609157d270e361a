//! What the tests of adit's crates share.

#![doc(hidden)]

mod environment;

pub use environment::{announce_skip, has, vectors};

use proptest::prelude::*;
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

/// Words that are likely to stand at an edge.
pub fn word() -> impl Strategy<Value = u32> + Clone {
    prop_oneof![any::<u32>(), 0..4_u32, u32::MAX - 2.., (0..32).prop_map(|bit| 1_u32 << bit)]
}
