//! The forms that every kernel comes in.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How kernels are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// For speed: rounds are unrolled, and threads work together through workgroup memory.
    Tuned,
    /// For weak compilers and few registers: rounds stay loops, threads work alone, every integer has 32
    /// bits, and no private array is indexed.
    Plain,
}

impl Form {
    /// Every form, fastest first.
    pub const ALL: [Self; 2] = [Self::Tuned, Self::Plain];

    /// How many of a hash's rounds go into each step of their loop.
    pub(crate) fn unroll(self) -> u32 {
        match self {
            Self::Tuned => 4,
            Self::Plain => 1,
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tuned => "tuned",
            Self::Plain => "plain",
        })
    }
}
