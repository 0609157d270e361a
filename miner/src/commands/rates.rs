//! The rates that `bench` and `compare` give, by their names in JSON.

use adit_common::text;

pub struct Rate {
    pub key: &'static str,
    /// Its short name, for a hash that has several.
    pub name: &'static str,
    pub unit: &'static str,
    pub meaning: &'static str,
}

pub const ALL: [Rate; 4] = [
    Rate { key: "hashes_per_second", name: "rate", unit: "H/s", meaning: "" },
    Rate {
        key: "steps_per_second",
        name: "step",
        unit: "step/s",
        meaning: "the plain hash, which the solver hardly uses",
    },
    Rate {
        key: "sieve_indices_per_second",
        name: "sieve",
        unit: "index/s",
        meaning: "the solver's search for good indices",
    },
    Rate {
        key: "merge_entries_per_second",
        name: "merge",
        unit: "entry/s",
        meaning: "the solver's pairing of its lists",
    },
];

impl Rate {
    pub fn named(key: &str) -> &'static Self {
        ALL.iter().find(|rate| rate.key == key).expect("every hash's rates are listed")
    }

    pub fn show(&self, value: f64) -> String {
        text::rate(value).replace("H/s", self.unit)
    }

    /// Its line in the output of `bench`, where `remark` follows the value.
    pub fn line(&self, value: f64, remark: &str) -> String {
        let meaning =
            if self.meaning.is_empty() { String::new() } else { format!(" ({})", self.meaning) };
        format!("\n  {:8}{}{remark}{meaning}", self.name, self.show(value))
    }
}
