//! Measures a solver's work, so that a device has a rate to show while it plays.

use crate::device::{BitecoinDevice, Capacity, Entry, Merge, Run, Sift};
use adit_common::fault::Fault;
use adit_common::u256::U256;
use adit_engine::context::{DeviceContext, Report};
use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// A device that reports its work. Each index that it sieves, and each item that it merges, counts as
/// one hash.
pub struct Metered<'a> {
    device: &'a mut dyn BitecoinDevice,
    context: &'a DeviceContext,
    unreported: u64,
    last_report: Instant,
    pub total: u64,
}

impl<'a> Metered<'a> {
    pub fn new(device: &'a mut dyn BitecoinDevice, context: &'a DeviceContext) -> Self {
        Self { device, context, unreported: 0, last_report: Instant::now(), total: 0 }
    }

    fn count(&mut self, hashes: u32) {
        self.unreported += u64::from(hashes);
        self.total += u64::from(hashes);
        if self.last_report.elapsed() >= REPORT_INTERVAL {
            let time = mem::replace(&mut self.last_report, Instant::now()).elapsed();
            self.context.report(Report::Hashed { count: mem::take(&mut self.unreported), time });
        }
    }
}

impl BitecoinDevice for Metered<'_> {
    fn capacity(&self) -> Capacity {
        self.device.capacity()
    }

    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault> {
        self.device.hash(run)
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        self.device.sift(sift).inspect(|_| self.count(sift.count))
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        self.device.merge(merge).inspect(|_| self.count(merge.length))
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        self.device.places(parts)
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        self.device.entries(list, parts)
    }
}
