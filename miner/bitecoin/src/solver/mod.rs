//! Finds low proofs. A round gets a few attempts, each far larger than the one before, so there is
//! soon a good bid, and each attempt is sized from the speeds that the earlier ones measured.

pub mod differences;
mod lists;
mod opening;
mod sifting;
mod speed;
mod survey;
mod tree;

pub use opening::open;

use super::check;
use super::device::{BitecoinDevice, LISTS, Run};
use super::progression::Progression;
use adit_common::fault::Fault;
use adit_engine::context::Rank;
use adit_protocol::puzzle::Hash;
use adit_protocol::round::Round;
use differences::DifferenceCache;
use speed::Speeds;
use std::time::Duration;
use tree::Tree;

/// The first attempts take 1/128 and 1/16 of the time. The next takes all that is left.
const WARM_UPS: [u32; 2] = [128, 16];
/// A deeper tree than this needs long lists. In short ones, most matches only cancel their own indices.
const SURE_MERGES: usize = 3;
/// No attempt is planned for less time than this.
const MIN_ATTEMPT_TIME: Duration = Duration::from_millis(4);
/// The share of a round that may go to the search for differences, until that is complete.
const SEARCH_SHARE: f64 = 0.35;

/// One device's solver. What it has learnt of the device lasts from round to round.
pub struct Solver<'b> {
    cache: &'b DifferenceCache,
    /// Each device takes differences of its own, by its rank.
    rank: Rank,
    speeds: Speeds,
}

impl<'b> Solver<'b> {
    pub fn new(cache: &'b DifferenceCache, rank: Rank) -> Self {
        Self { cache, rank, speeds: Speeds::default() }
    }

    /// Offers ever better bids, until the round is over or nothing is left to try. It works for
    /// the share `duty` of the round.
    pub fn solve(
        &mut self,
        device: &mut dyn BitecoinDevice,
        round: &Round,
        duty: f64,
    ) -> Result<(), Fault> {
        // Each merge doubles the indices, starting from pairs.
        let merges = (round.puzzle.max_indices.ilog2() as usize).saturating_sub(1).min(LISTS);
        if merges == 0 || round.is_over() {
            return Ok(());
        }
        let (hash, rest) = (round.puzzle.hash, round.time_left().mul_f64(1.0 - duty));
        let time_left = || round.time_left().saturating_sub(rest);
        // A device that has stopped working would only seem to be out of luck.
        let probe = Run { hash: Hash { steps: 7, ..hash }, first: 0, count: 1, show: 0..1 };
        check::hashes(device, &probe).map_err(|failure| failure.into_fault(Fault::Wrong))?;
        let progression = Progression::of(hash);
        let found = self
            .cache
            .improve(hash, device, time_left().mul_f64(SEARCH_SHARE), &|| round.is_over())?;
        let ranked = differences::ranked(&progression, &found.distances, merges);

        let mut mine = ranked.into_iter().skip(self.rank.index).step_by(self.rank.count).peekable();
        let Some(&best) = mine.peek() else { return Ok(()) };
        let warm_ups = WARM_UPS.map(|share| (best, share));
        let mut depth = merges.min(SURE_MERGES);
        for (distance, share) in warm_ups.into_iter().chain(mine.map(|distance| (distance, 1))) {
            if time_left() < MIN_ATTEMPT_TIME {
                break;
            }
            let time = MIN_ATTEMPT_TIME.max(time_left() / share);
            let before = round.score();
            Tree::new(device, round, &progression, distance, &mut self.speeds).grow(depth, time)?;
            // The full depth is used for as long as it pays.
            depth = if round.score() > before { merges } else { merges.min(SURE_MERGES) };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
