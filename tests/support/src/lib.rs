//! What the tests of adit's crates share.

#![doc(hidden)]

mod environment;
pub mod program;

pub use environment::{announce_skip, has, vectors};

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
