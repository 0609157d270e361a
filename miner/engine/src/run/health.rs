//! Notices a pool that is up but of no use, so that another gets the hashes for a while.

use adit_protocol::event::Verdict;
use adit_protocol::round::Arrival;
use std::time::{Duration, Instant};

/// A pool counts as rejecting once it has refused this many shares in a row, over at least this long. A
/// burst of stale shares at a new block is over sooner.
const MIN_REFUSALS: u32 = 10;
const MIN_REFUSAL_TIME: Duration = Duration::from_secs(3);
/// A suspension doubles each time up to this, until the pool accepts a share.
const MAX_SUSPENSION: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// It refuses every share or bid.
    Rejecting,
    /// It answers no share, or begins no round.
    Stalled,
}

#[derive(Clone, Default)]
pub struct Health {
    /// How many shares it has refused in a row, and since when.
    refusals: Option<(u32, Instant)>,
    /// Why it was last suspended, and until when.
    suspension: Option<(Trouble, Instant)>,
    suspensions: u32,
}

impl Health {
    /// Why the pool is suspended, if it is.
    pub fn trouble(&self, now: Instant) -> Option<Trouble> {
        self.suspension.filter(|&(_, until)| now < until).map(|(trouble, _)| trouble)
    }

    /// The same as [`Self::handle_verdict`], for a bid at an exchange.
    pub fn handle_arrival(&mut self, arrival: Arrival, now: Instant) -> bool {
        let verdict = match arrival {
            Arrival::Early(after) => Verdict::Accepted { after },
            Arrival::Late(_) | Arrival::Missing => Verdict::Stale { reason: String::new() },
        };
        self.handle_verdict(&verdict, now)
    }

    /// Returns whether the pool has now turned out to be rejecting.
    pub fn handle_verdict(&mut self, verdict: &Verdict, now: Instant) -> bool {
        match verdict {
            Verdict::Accepted { .. } => *self = Self::default(),
            Verdict::Rejected { .. } | Verdict::Stale { .. } if self.trouble(now).is_none() => {
                let (count, since) = self.refusals.get_or_insert((0, now));
                *count += 1;
                return *count >= MIN_REFUSALS && now >= *since + MIN_REFUSAL_TIME;
            }
            _ => {}
        }
        false
    }

    /// Returns the length of the suspension, which is `first` the first time.
    pub fn suspend(&mut self, trouble: Trouble, first: Duration, now: Instant) -> Duration {
        let length = (first * (1 << self.suspensions.min(8))).min(MAX_SUSPENSION.max(first));
        (self.refusals, self.suspension) = (None, Some((trouble, now + length)));
        self.suspensions += 1;
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_run_of_refusals_suspends_for_ever_longer_until_a_share_is_accepted() {
        let (mut health, start, minute) =
            (Health::default(), Instant::now(), Duration::from_secs(60));
        let (stale, at) =
            (Verdict::Stale { reason: String::new() }, |s| start + Duration::from_secs(s));
        assert!(!(0..50).any(|_| health.handle_verdict(&stale, at(0))));
        assert!(health.handle_verdict(&stale, at(3)));
        let lengths = [(); 6].map(|()| health.suspend(Trouble::Rejecting, minute, at(3)).as_secs());
        assert_eq!(lengths, [60, 120, 240, 480, 600, 600]);
        assert_eq!([602, 603].map(|s| health.trouble(at(s))), [Some(Trouble::Rejecting), None]);

        health.handle_verdict(&Verdict::Accepted { after: Duration::ZERO }, at(700));
        assert!(!(0..9).any(|s| health.handle_verdict(&stale, at(700 + s))));
        assert_eq!(health.suspend(Trouble::Stalled, minute, at(710)), minute);
    }
}
