//! What every back end does: scan a run of nonces.

use adit_common::fault::Fault;
use adit_protocol::pow::{Digest, Header};
pub use adit_shaders::scrypt::NFactor;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

/// A device that is ready to hash. Scans finish in the order in which they were started.
pub trait Scanner {
    /// The cost that it was opened for. Every scan has to have it.
    fn nfactor(&self) -> NFactor;

    /// The most nonces in one scan, which is also the number that runs best.
    fn batch(&self) -> u32;

    /// Queues a scan, and returns without waiting for it.
    fn start(&mut self, scan: &Scan) -> Result<(), Fault>;

    /// Waits for the oldest scan that is not finished yet.
    fn finish(&mut self) -> Result<Findings, Fault>;

    /// The bytes a second that a plain copy reads and writes, while no scan is queued.
    fn copy_bandwidth(&mut self) -> Result<f64, Fault>;

    /// Runs one scan while no other is queued.
    fn run(&mut self, scan: &Scan) -> Result<Findings, Fault> {
        self.start(scan)?;
        self.finish()
    }
}

/// The steps of scrypt, after each of which its state can be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Pbkdf2,
    Fill,
    Mix,
    Final,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Pbkdf2, Self::Fill, Self::Mix, Self::Final];

    /// The length of an [`Output`] of this stage.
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

/// An order to hash `count` headers: `first`, and those with the following nonces.
/// Each is known by its offset from the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    pub nfactor: NFactor,
    pub first: Header,
    pub count: u32,
    /// A hash is a candidate if its top word is at most this.
    pub threshold: u32,
    /// The offsets whose outputs are wanted.
    pub show: Range<u32>,
    /// Where to stop. Only the final stage finds candidates.
    pub until: Stage,
}

impl Scan {
    /// A scan of whole hashes that shows each of them.
    pub fn showing_all(nfactor: NFactor, first: Header, count: u32, threshold: u32) -> Self {
        Self { nfactor, first, count, threshold, show: 0..count, until: Stage::Final }
    }

    /// The offsets in `part` of this scan, as a scan of their own.
    pub fn part(&self, part: Range<u32>) -> Self {
        let inside = |offset: u32| offset.clamp(part.start, part.end) - part.start;
        Self {
            first: self.first.advanced(part.start),
            count: part.end - part.start,
            show: inside(self.show.start)..inside(self.show.end),
            ..*self
        }
    }

    /// Cuts the offsets of this scan into runs of `length`, of which the last may be shorter.
    pub fn runs(&self, length: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let count = self.count;
        (0..count).step_by(length as usize).map(move |start| start..count.min(start + length))
    }
}

/// What a hash has come to after some [`Stage`]: a digest, or before that a block by diagonals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output(pub Vec<u32>);

impl From<Digest> for Output {
    fn from(digest: Digest) -> Self {
        Self(digest.words().to_vec())
    }
}

/// The bytes of its little-endian words, as hex.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|word| f.write_str(&hex::encode(word.to_le_bytes())))
    }
}

/// The result of a [`Scan`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// The offset of every candidate, in rising order.
    pub candidates: Vec<u32>,
    /// The output of each offset that was to be shown.
    pub outputs: Vec<Output>,
}

impl Findings {
    /// Whether these have the form that the findings of `scan` must have.
    pub fn fit(&self, scan: &Scan) -> bool {
        self.candidates.is_sorted_by(|earlier, later| earlier < later)
            && self.candidates.last().is_none_or(|&last| last < scan.count)
            && self.outputs.len() == scan.show.len()
            && self.outputs.iter().all(|output| output.0.len() == scan.until.words())
    }

    /// Adds the findings of the [part](Scan::part) of a scan that starts at offset `start`.
    pub fn append(&mut self, start: u32, part: Self) {
        self.candidates.extend(part.candidates.iter().map(|offset| start + offset));
        self.outputs.extend(part.outputs);
    }
}
