//! A round while it is being played, as the client and the solvers share it.

use crate::puzzle::{Bid, Puzzle};
use adit_common::stop::Stop;
use adit_common::u256::U256;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

/// What the solvers plan for until the exchange has named the deadline.
const GUESSED_TIME: Duration = Duration::from_secs(1);

/// The best bid of a round so far. It holds a valid bid from the start.
#[derive(Debug)]
pub struct Round {
    pub puzzle: Puzzle,
    best: Mutex<Bid>,
    deadline: OnceLock<Instant>,
    closed: Stop,
}

impl Round {
    pub fn new(puzzle: Puzzle) -> Self {
        let best = Mutex::new(puzzle.bid(vec![0]).expect("one index is always allowed"));
        Self { puzzle, best, deadline: OnceLock::new(), closed: Stop::default() }
    }

    fn held(&self) -> MutexGuard<'_, Bid> {
        self.best.lock().expect("nothing panics while holding the bid")
    }

    pub fn best(&self) -> Bid {
        self.held().clone()
    }

    /// The leading zero bits of the best proof.
    pub fn score(&self) -> u32 {
        self.held().proof().leading_zeros()
    }

    /// Computes the proof of `indices` by plain steps, and keeps the bid if it is the best so far.
    /// It returns `None` if they make no valid bid.
    pub fn offer(&self, indices: Vec<u32>) -> Option<U256> {
        let bid = self.puzzle.bid(indices)?;
        let (proof, mut best) = (bid.proof(), self.held());
        if proof < best.proof() {
            *best = bid;
        }
        Some(proof)
    }

    /// Says when the bid will be sent. Only the first call counts.
    pub fn set_deadline(&self, deadline: Instant) {
        self.deadline.get_or_init(|| deadline);
    }

    pub fn close(&self) {
        self.closed.set();
    }

    /// When the bid will be sent, once the exchange has said so.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.get().copied()
    }

    /// Whether the bid has been sent, or the connection is gone.
    pub fn is_closed(&self) -> bool {
        self.closed.is_set()
    }

    /// How long a better bid is still of use. That is no time at all once the proof is zero.
    pub fn time_left(&self) -> Duration {
        match self.deadline.get() {
            _ if self.closed.is_set() || self.score() == 256 => Duration::ZERO,
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => GUESSED_TIME,
        }
    }

    pub fn is_over(&self) -> bool {
        self.time_left().is_zero()
    }
}

/// How a round came out.
#[derive(Debug)]
pub struct Ending {
    pub round_id: u64,
    pub puzzle: Puzzle,
    pub bid: Bid,
    pub arrival: Arrival,
    pub winner: String,
    pub winning_proof: U256,
    pub has_won: bool,
}

/// When the bid reached the exchange, by the exchange's own clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    Early(Duration),
    Late(Duration),
    /// The exchange did not list it.
    Missing,
}
