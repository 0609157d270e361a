//! One measurement of one setup, and the rule that says whether it beats another.

use crate::algorithm::Algorithm;
use crate::variant::Running;
use adit_common::fault::Fault;
use adit_common::text;
use std::fmt;
use std::time::Duration;

/// A gain smaller than this may be noise.
const WORTHWHILE: f64 = 1.015;
/// Limits on the seconds that a scan takes, since a new job waits for two or three scans. A setup may
/// exceed the smallest limit that the best one so far meets only if it is 20% faster.
const MAX_SCAN: [f64; 2] = [0.03, 2.0];

/// How often a trial is repeated when its worker is killed. Android kills busy workers whatever they do, but
/// it also kills one that takes too much memory.
pub const EXCUSED_KILLS: u32 = 1;

/// Keeps a device at work for a time, and returns its rate.
pub type Work<'a, A> =
    &'a (dyn Fn(&mut <A as Algorithm>::Open, Duration) -> Result<f64, Fault> + Sync);

#[derive(Clone)]
pub struct Trial {
    pub name: String,
    pub rate: f64,
    /// The seconds that one scan takes.
    pub scan: f64,
}

impl Trial {
    pub fn run<A: Algorithm>(
        running: &mut Running<A>,
        work: Work<'_, A>,
        time: Duration,
    ) -> Result<Self, Fault> {
        let rate = work(&mut *running.open, time)?;
        Ok(Self { name: running.name(), rate, scan: f64::from(A::batch(&running.open)) / rate })
    }

    pub fn beats(&self, best: &Self) -> bool {
        let limit = MAX_SCAN.into_iter().find(|&limit| best.scan <= limit).unwrap_or(best.scan);
        self.rate > best.rate * if self.scan <= limit { WORTHWHILE } else { 1.2 }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, text::rate(self.rate))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setup_that_makes_a_new_job_wait_longer_has_to_gain_a_fifth() {
        let trial = |rate, scan| Trial { name: String::new(), rate, scan };
        let beats = |(rate, scan)| trial(rate, scan).beats(&trial(100.0, 0.02));
        let challengers = [(101.0, 0.02), (102.0, 0.03), (119.0, 0.04), (121.0, 0.04)];
        assert_eq!(challengers.map(beats), [false, true, false, true]);
    }
}
