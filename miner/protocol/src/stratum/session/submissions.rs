//! The shares that wait for an answer, and the pace at which more may be sent.

use crate::event::Receipt;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Some pools close a connection that has over 10 KiB unparsed, so only this many shares are in
/// flight at once.
const WINDOW: usize = 32;
/// A share that is not answered by then leaves the window, so a pool that skips answers slows
/// mining at worst.
const IN_FLIGHT: Duration = Duration::from_secs(1);
/// A share that is not answered by then is given up. With the window, this bounds how many are remembered.
const EXPIRY: Duration = Duration::from_secs(120);
/// Some pools skip an answer now and then, so only this many in a row are a sign of trouble.
const SUSPICIOUS_SILENCES: usize = 3;
/// A pool that has left them all unanswered for this long has stalled.
const STALL: Duration = Duration::from_secs(10);

pub struct Submissions {
    next_id: u64,
    /// Each with the time of its sending.
    waiting: BTreeMap<u64, (Receipt, Instant)>,
    sent_since_answer: usize,
    /// When the pool's silence became suspicious, and how often it has been reported since.
    silence: Option<(Instant, u32)>,
}

impl Submissions {
    pub fn new(first_id: u64) -> Self {
        Self { next_id: first_id, waiting: BTreeMap::new(), sent_since_answer: 0, silence: None }
    }

    pub fn has_room(&self, now: Instant) -> bool {
        self.waiting.values().nth_back(WINDOW - 1).is_none_or(|&(_, sent)| now >= sent + IN_FLIGHT)
    }

    /// Returns the id to send it under.
    pub fn add(&mut self, receipt: Receipt, now: Instant) -> u64 {
        self.waiting.insert(self.next_id, (receipt, now));
        self.sent_since_answer += 1;
        if self.sent_since_answer == SUSPICIOUS_SILENCES {
            self.silence = Some((now, 0));
        }
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn remove(&mut self, id: u64) -> Option<(Receipt, Instant)> {
        self.waiting.remove(&id).inspect(|_| (self.sent_since_answer, self.silence) = (0, None))
    }

    /// It is true once for each [`STALL`] that the pool answers no share.
    pub fn poll_stall(&mut self, now: Instant) -> bool {
        let Some((since, reports)) = &mut self.silence else { return false };
        let is_due = now >= *since + STALL * (*reports + 1);
        *reports += u32::from(is_due);
        is_due
    }

    /// Whether the pool has answered no share for so long that the connection is of no use.
    pub fn is_hopeless(&self, now: Instant) -> bool {
        self.silence.is_some_and(|(since, _)| now >= since + EXPIRY)
    }

    pub fn expire(&mut self, now: Instant) -> Vec<Receipt> {
        let oldest_if_expired = || {
            let oldest =
                self.waiting.first_entry().filter(|oldest| now >= oldest.get().1 + EXPIRY)?;
            Some(oldest.remove().0)
        };
        std::iter::from_fn(oldest_if_expired).collect()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Receipt> + use<> {
        std::mem::take(&mut self.waiting).into_values().map(|(receipt, _)| receipt)
    }
}
