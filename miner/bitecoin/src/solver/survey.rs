//! Tells from a sample of a list how many top bits a merge can clear.

use adit_common::u256::U256;
use std::ops::Range;

/// A count of matches that is large enough to scale up from.
const TRUSTED: u64 = 32;
/// The sample comes from this many parts of the list.
const PARTS: u32 = 32;

/// What one more bit costs a merge into each list, as log2 of its matches. Carry patterns are far
/// from random, and their XORs come ever closer to it.
const ENTROPY: [f64; 5] = [0.5, 0.7, 0.85, 0.95, 1.0];

/// The parts to read of a list of `length` items.
pub fn parts(length: u32) -> Vec<Range<u32>> {
    let part = (12 * length.isqrt()).min(1 << 16) / PARTS;
    if part * PARTS * 2 > length || part == 0 {
        return std::iter::once(0..length).collect();
    }
    (0..PARTS).map(|i| i * (length / PARTS)).map(|start| start..start + part).collect()
}

pub struct Survey {
    /// The top bits that each value of the sorted sample shares with the next.
    shared: Vec<u32>,
    /// The pairs in the list, for each pair in the sample.
    scale: f64,
}

impl Survey {
    pub fn new(mut sample: Vec<U256>, length: u32) -> Self {
        sample.sort_unstable();
        let shared = sample.windows(2).map(|two| (two[0] ^ two[1]).leading_zeros()).collect();
        Self { shared, scale: (f64::from(length) / sample.len().max(1) as f64).powi(2) }
    }

    fn matches(&self, bits: u32) -> u64 {
        let runs = self.shared.split(|&shared| shared < bits).map(|run| run.len() as u64);
        runs.map(|links| links * (links + 1) / 2).sum()
    }

    /// The top bits on which about `wanted` pairs of the list agree.
    pub fn bits(&self, wanted: u32, list: usize) -> u32 {
        let enough = TRUSTED.max((f64::from(wanted) / self.scale) as u64);
        let all: Vec<_> = (1..=256).collect();
        let known = all.partition_point(|&bits| self.matches(bits) >= enough) as u32;
        steer(known, self.matches(known) as f64 * self.scale, wanted, list)
    }
}

/// The bits that give `wanted` matches, where `bits` gave `found`.
pub fn steer(bits: u32, found: f64, wanted: u32, list: usize) -> u32 {
    let change = (found.max(1.0) / f64::from(wanted)).log2() / ENTROPY[list];
    (f64::from(bits) + change).round() as u32
}
