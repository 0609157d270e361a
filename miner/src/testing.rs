//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use std::io::Write;

/// A property test that runs the same `cases` every time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7914), failure_persistence: None, ..Config::default() }
}

/// Says that a test is left out, past the test runner's capture of output. `tests/run` installs
/// every back end, so under it this is a failure.
pub fn skip(why: &str) {
    assert!(std::env::var_os("ADIT_TEST_ALL").is_none(), "{why}");
    writeln!(std::io::stderr(), "SKIPPED: {why}").unwrap();
}

/// A file of known answers from the folder in `ADIT_VECTORS`, if that is set.
pub fn vectors(name: &str) -> Option<Value> {
    let Some(folder) = std::env::var_os("ADIT_VECTORS") else {
        writeln!(std::io::stderr(), "SKIPPED: {name}, because ADIT_VECTORS is not set").unwrap();
        return None;
    };
    Some(
        serde_json::from_slice(&std::fs::read(std::path::Path::new(&folder).join(name)).unwrap())
            .unwrap(),
    )
}
