//! Keeps a device busy with scans, and checks that it still works.
//!
//! Several scans are queued at once, so the device never waits for the host. A device that has gone
//! wrong may find no shares at all, so ordinary hashes are checked too, and so is how often it finds
//! anything.

use super::check;
use super::request::Scan;
use super::scanner::{Reference, Scanner};
use adit_common::fault::Fault;
use adit_protocol::pow::Header;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The CPU checks one sample this often, or less often for a costlier hash. For Litecoin that takes about
/// 0.2% of a core.
const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// A scan that is shorter than this leaves the host too little time, so one more is queued.
const SHORT_SCAN: Duration = Duration::from_millis(15);
/// A warm-up is at least one scan. If that takes longer than this and than the measurement should, it counts
/// as the measurement.
const LONG_WARM_UP: Duration = Duration::from_secs(5);
/// A device that finds nothing while this many candidates are expected is broken. For a sound one, the
/// chance of that is under 1 in 10^17.
const MAX_MISSED_CANDIDATES: f64 = 40.0;

/// Each scan carries a tag `T` from its start to its end.
pub struct Pipeline<'h, T> {
    reference: &'h dyn Reference,
    scanner: &'h mut dyn Scanner,
    pending: VecDeque<(T, Scan)>,
    depth: usize,
    last_finish: Instant,
    next_sample: Instant,
    /// How many candidates were to be expected since the last one.
    expected_candidates: f64,
}

pub struct Finished<T> {
    pub tag: T,
    /// The offsets that the device reported. The CPU has not checked them.
    pub candidates: Vec<u32>,
}

impl<'h, T> Pipeline<'h, T> {
    pub fn new(reference: &'h dyn Reference, scanner: &'h mut dyn Scanner) -> Self {
        let now = Instant::now();
        Self {
            reference,
            scanner,
            pending: VecDeque::new(),
            depth: 2,
            last_finish: now,
            next_sample: now,
            expected_candidates: 0.0,
        }
    }

    /// How many nonces the next scan should have, if there is room for one.
    pub fn room(&self) -> Option<u32> {
        (self.pending.len() < self.depth).then(|| self.scanner.batch())
    }

    pub fn start(
        &mut self,
        tag: T,
        first: Header,
        count: u32,
        threshold: u32,
    ) -> Result<(), Fault> {
        let mut scan = Scan { show: 0..0, ..Scan::showing_all(first, count, threshold) };
        if Instant::now() >= self.next_sample {
            self.next_sample = Instant::now() + SAMPLE_EVERY * self.reference.relative_cost();
            let sample = fastrand::u32(..count);
            scan.show = sample..sample + 1;
        }
        self.scanner.start(&scan)?;
        self.pending.push_back((tag, scan));
        Ok(())
    }

    /// Waits for the oldest scan, if there is one.
    pub fn finish(&mut self) -> Result<Option<Finished<T>>, Fault> {
        let Some((tag, scan)) = self.pending.pop_front() else { return Ok(None) };
        let findings = self.scanner.finish()?;
        self.depth = if self.last_finish.elapsed() < SHORT_SCAN { 3 } else { 2 };
        self.last_finish = Instant::now();

        check::shown(self.reference, &scan, &findings)?;
        self.expected_candidates +=
            f64::from(scan.count()) * (f64::from(scan.threshold) + 1.0) / 2_f64.powi(32);
        if !findings.candidates.is_empty() {
            self.expected_candidates = 0.0;
        } else if self.expected_candidates > MAX_MISSED_CANDIDATES {
            return Err(Fault::Wrong(format!(
                "it found no share in work that should yield about {:.0}",
                self.expected_candidates
            )));
        }
        Ok(Some(Finished { tag, candidates: findings.candidates }))
    }
}

impl Pipeline<'_, ()> {
    /// Runs the device as mining does for about `time`, after a warm-up, and returns its hashes a second.
    /// `wants_more` is told each rate, and the measurement is repeated while it returns true.
    pub fn measure(
        mut self,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        let (mut header, mut scan_time) = (Header::random(&mut fastrand::Rng::new()), time / 10);
        // The clock runs from an idle device to an idle device, since a driver may hold back the news
        // that a scan has ended while more are being queued.
        let mut run_for = |time| {
            let (start, mut scans) = (Instant::now(), 0);
            loop {
                while let Some(count) = self.room().filter(|_| {
                    scans == 0 || start.elapsed() + scan_time * (self.pending.len() as u32) < time
                }) {
                    // Difficulty 16, so that the filter has work to do.
                    self.start((), header, count, 0xfff)?;
                    (header, scans) = (header.advanced(count), scans + 1);
                }
                if self.finish()?.is_none() {
                    scan_time = start.elapsed() / scans;
                    return Ok::<_, Fault>(
                        f64::from(self.scanner.batch()) / scan_time.as_secs_f64(),
                    );
                }
            }
        };
        let (started, mut rate) = (Instant::now(), run_for(time / 10)?);
        if started.elapsed() < time.max(LONG_WARM_UP) {
            rate = run_for(time)?;
        }
        while wants_more(rate) {
            rate = run_for(time)?;
        }
        Ok(rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::request::{Findings, Output};

    struct Constant;

    impl Reference for Constant {
        fn output(&self, _: Header, _: Option<usize>) -> Output {
            Output(vec![u32::MAX; 8])
        }
    }

    /// Gets every shown hash right, and never reports another.
    struct Blind(VecDeque<Scan>);

    impl Scanner for Blind {
        fn batch(&self) -> u32 {
            1 << 20
        }

        fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
            self.0.push_back(scan.clone());
            Ok(())
        }

        fn finish(&mut self) -> Result<Findings, Fault> {
            let (scan, mut findings) = (self.0.pop_front().unwrap(), Findings::default());
            findings.append(scan.show.start, Constant.scan(&scan.part(scan.show.clone())));
            Ok(findings)
        }
    }

    #[test]
    fn a_device_that_finds_nothing_is_caught_though_its_hashes_are_right() {
        let mut blind = Blind(VecDeque::new());
        let fault = Pipeline::new(&Constant, &mut blind)
            .measure(Duration::from_secs(600), &mut |_| false)
            .unwrap_err();
        assert_eq!(
            fault.to_string(),
            "it gave a wrong result: it found no share in work that should yield about 41"
        );
    }
}
