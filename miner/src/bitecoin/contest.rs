//! A round while it is being played, as the client and the solvers share it.

use super::puzzle::{Bid, Puzzle};
use adit_common::stop::Stop;
use adit_common::u256::U256;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

/// What the solvers plan for until the exchange has named the deadline.
const GUESSED_TIME: Duration = Duration::from_secs(1);

/// It holds a valid bid from the start.
#[derive(Debug)]
pub struct Contest {
    pub puzzle: Puzzle,
    best: Mutex<Bid>,
    deadline: OnceLock<Instant>,
    closed: Stop,
}

impl Contest {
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
    /// It gives nothing if they make no valid bid.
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

/// Where the solvers find the current contest.
#[derive(Default)]
pub struct Board {
    current: Mutex<Option<Arc<Contest>>>,
    changed: Condvar,
}

impl Board {
    pub fn post(&self, contest: Arc<Contest>) {
        *self.current.lock().expect("nothing panics while holding the board") = Some(contest);
        self.changed.notify_all();
    }

    /// Each contest from the current one on, until the program stops.
    pub fn contests(&self, stop: &Stop) -> impl Iterator<Item = Arc<Contest>> {
        let mut seen = None::<Arc<Contest>>;
        std::iter::from_fn(move || {
            let mut current = self.current.lock().ok()?;
            while !stop.is_set() {
                if current.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr) {
                    seen.clone_from(&current);
                    return seen.clone();
                }
                current = self.changed.wait_timeout(current, Duration::from_millis(20)).ok()?.0;
            }
            None
        })
    }
}
