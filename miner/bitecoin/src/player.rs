//! A device while it plays one round: its work is measured, and it can be called away.

use crate::device::{BitecoinDevice, Capacity, Entry, Merge, Run, Sift};
use adit_common::fault::Fault;
use adit_common::u256::U256;
use adit_engine::context::{DeviceContext, Report};
use adit_protocol::round::Round;
use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// Each index that it sieves, and each item that it merges, is reported as one hash. Both fail with
/// [`Fault::Stopped`] once the device is paused or another round is offered.
pub struct Player<'a> {
    device: &'a mut dyn BitecoinDevice,
    context: &'a DeviceContext,
    round: &'a Round,
    unreported: u64,
    last_report: Instant,
    pub total: u64,
}

impl<'a> Player<'a> {
    pub fn new(
        device: &'a mut dyn BitecoinDevice,
        context: &'a DeviceContext,
        round: &'a Round,
    ) -> Self {
        Self { device, context, round, unreported: 0, last_report: Instant::now(), total: 0 }
    }

    fn check_is_wanted(&self) -> Result<(), Fault> {
        let is_wanted = self.context.throttle.duty() > 0.0
            && self.context.scheduler.is_current_round(self.round);
        // A round that is over is left to end by itself, so that a search for differences is still saved.
        if is_wanted || self.round.is_over() { Ok(()) } else { Err(Fault::Stopped) }
    }

    fn count(&mut self, hashes: u32) {
        self.unreported += u64::from(hashes);
        self.total += u64::from(hashes);
        if self.last_report.elapsed() >= REPORT_INTERVAL {
            self.report();
        }
    }

    pub fn report(&mut self) {
        let time = mem::replace(&mut self.last_report, Instant::now()).elapsed();
        self.context.report(Report::Hashed { count: mem::take(&mut self.unreported), time });
    }
}

impl BitecoinDevice for Player<'_> {
    fn capacity(&self) -> Capacity {
        self.device.capacity()
    }

    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault> {
        self.device.hash(run)
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        self.check_is_wanted()?;
        self.device.sift(sift).inspect(|_| self.count(sift.count))
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        self.check_is_wanted()?;
        self.device.merge(merge).inspect(|_| self.count(merge.length))
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        self.device.places(parts)
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        self.device.entries(list, parts)
    }
}
