//! The line for each round of Bitecoin, and the summary of a game.

use adit_common::text::{counted, span};
use adit_protocol::round::{Arrival, Ending};
use std::fmt;

pub struct Scoreboard {
    /// How many bids that were on time had each score.
    scores: [u64; 257],
    won: u64,
    late: u64,
}

impl Default for Scoreboard {
    fn default() -> Self {
        Self { scores: [0; 257], won: 0, late: 0 }
    }
}

impl Scoreboard {
    /// Counts a round, and returns its line for the log.
    pub fn add(&mut self, ending: &Ending) -> String {
        let Ending { round_id, puzzle, bid, winner, .. } = ending;
        let score = bid.proof().leading_zeros();
        self.won += u64::from(ending.has_won);
        match ending.arrival {
            Arrival::Early(_) => self.scores[score as usize] += 1,
            _ => self.late += 1,
        }
        let timing = match ending.arrival {
            Arrival::Early(by) => format!("{} left", span(by.as_secs_f64())),
            Arrival::Late(by) => format!("{} late", span(by.as_secs_f64())),
            Arrival::Missing => "not counted by the exchange".into(),
        };
        format!(
            "Round {round_id}: score {score}{} with {} of {} indices and {}, {timing}; {winner} won with {}",
            if score == 256 { ", a perfect proof," } else { "" },
            bid.indices().len(),
            puzzle.max_indices,
            counted(puzzle.hash.steps, "step"),
            ending.winning_proof.leading_zeros(),
        )
    }

    pub fn on_time(&self) -> u64 {
        self.scores.iter().sum()
    }

    pub fn rounds(&self) -> u64 {
        self.on_time() + self.late
    }

    /// The score at `rank`, counted from the lowest.
    fn score(&self, mut rank: u64) -> usize {
        let passes = |&count: &u64| rank.checked_sub(count).inspect(|&rest| rank = rest).is_none();
        self.scores.iter().position(passes).unwrap_or(0)
    }
}

impl fmt::Display for Scoreboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { won, late, .. }, on_time) = (self, self.on_time());
        writeln!(f, "Played {}", counted(self.rounds(), "round"))?;
        write!(f, "  bids        {on_time} on time, {late} late, {won} won")?;
        let Some(last) = on_time.checked_sub(1) else { return Ok(()) };
        let median = (self.score(last / 2) + self.score(on_time / 2)) as f64 / 2.0;
        let (lowest, highest, perfect) = (self.score(0), self.score(last), self.scores[256]);
        write!(f, "\n  score       median {median}, from {lowest} to {highest}, {perfect} perfect")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_gives_the_median_and_the_range() {
        let mut board = Scoreboard { late: 1, ..Scoreboard::default() };
        assert_eq!(board.to_string(), "Played 1 round\n  bids        0 on time, 1 late, 0 won");
        [3, 240, 240, 243, 256, 256].iter().for_each(|&score| board.scores[score] += 1);
        assert!(board.to_string().ends_with("median 241.5, from 3 to 256, 2 perfect"));
    }
}
