//! The stages at which a scan can stop, to find where a driver goes wrong.

use adit_engine::scan::Scan;
use serde::Serialize;
use std::fmt;

/// The steps of scrypt, after each of which its state can be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Pbkdf2,
    Fill,
    Mix,
    Final,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Pbkdf2, Self::Fill, Self::Mix, Self::Final];

    /// The stage after which `scan` stops.
    pub fn of(scan: &Scan) -> Self {
        Self::numbered(scan.stop_after)
    }

    /// The reverse of [`Self::number`].
    pub fn numbered(number: Option<usize>) -> Self {
        number.map_or(Self::Final, |number| Self::ALL[number])
    }

    /// The value of [`Scan::stop_after`] that stands for this stage.
    pub fn number(self) -> Option<usize> {
        (self != Self::Final).then_some(self as usize)
    }

    /// How many words its output has: a digest, or before that a block by diagonals.
    pub fn words(self) -> usize {
        if self == Self::Final { 8 } else { 32 }
    }

    /// How many of ROMix's `n` fill steps and `n` mix steps have run by the end of this stage.
    pub fn steps(self, n: u32) -> (u32, u32) {
        (if self >= Self::Fill { n } else { 0 }, if self >= Self::Mix { n } else { 0 })
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["PBKDF2", "fill", "mix", "final"][*self as usize])
    }
}
