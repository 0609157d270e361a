//! What the machine has for the tests.

use serde_json::Value;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs};

/// Says each reason once, past the test runner's capture of output.
pub fn announce_skip(why: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap().insert(why.into()) {
        io::stderr().write_all(format!("SKIPPED: {why}\n").as_bytes()).unwrap();
    }
}

/// Passes `is_present` on. A test that lacks something says that it was skipped, or fails if
/// `ADIT_TEST_ALL` is set, as it is where `tests/run` has installed everything.
pub fn has(what: &str, is_present: bool) -> bool {
    if !is_present {
        assert!(env::var_os("ADIT_TEST_ALL").is_none(), "{what} is missing");
        announce_skip(&format!("a test needs {what}"));
    }
    is_present
}

/// A file of known answers from the folder in `ADIT_VECTORS`, if that is set.
pub fn vectors(name: &str) -> Option<Value> {
    let Some(folder) = env::var_os("ADIT_VECTORS") else {
        announce_skip("the further known answers, because ADIT_VECTORS names no folder");
        return None;
    };
    Some(serde_json::from_slice(&fs::read(Path::new(&folder).join(name)).unwrap()).unwrap())
}
