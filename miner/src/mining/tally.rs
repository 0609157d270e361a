//! The counts of a run, and its summary.

use crate::stratum::{Receipt, Verdict};
use crate::text;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Tally {
    /// By device number.
    pub devices: BTreeMap<usize, DeviceTally>,
    /// From the start of the first finished scan to the end of the last.
    span: Option<(Instant, Instant)>,
    pub accepted: u64,
    pub rejected: u64,
    pub stale: u64,
    discarded: u64,
    unanswered: u64,
    best_share: f64,
}

#[derive(Default)]
pub struct DeviceTally {
    pub label: String,
    pub name: String,
    hashes: u64,
    accepted: u64,
    pub wrong_results: u64,
}

impl Tally {
    pub fn device(&mut self, number: usize) -> &mut DeviceTally {
        self.devices.entry(number).or_default()
    }

    /// Counts a scan that has just finished after `time`.
    pub fn add_hashes(&mut self, device: usize, count: u32, time: Duration) {
        let now = Instant::now();
        self.span = Some((self.span.map_or(now - time, |(start, _)| start), now));
        self.device(device).hashes += u64::from(count);
    }

    pub fn add_verdict(&mut self, receipt: &Receipt, verdict: &Verdict) {
        match verdict {
            Verdict::Accepted { .. } => {
                self.accepted += 1;
                self.device(receipt.device).accepted += 1;
                self.best_share = self.best_share.max(receipt.digest.difficulty());
            }
            Verdict::Rejected { .. } => self.rejected += 1,
            Verdict::Stale { .. } => self.stale += 1,
            Verdict::Discarded => self.discarded += 1,
            Verdict::Unanswered => self.unanswered += 1,
        }
    }

    /// The tally, if any work was finished.
    pub fn close(self) -> Option<Self> {
        self.span.is_some().then_some(self)
    }

    pub fn seconds(&self) -> f64 {
        self.span.map_or(0.0, |(start, end)| (end - start).as_secs_f64())
    }

    pub fn hashes(&self) -> u64 {
        self.devices.values().map(|device| device.hashes).sum()
    }

    /// The average rate of `hashes` over the run, idle times included.
    pub fn rate_of(&self, hashes: u64) -> f64 {
        hashes as f64 / self.seconds().max(1e-6)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { accepted, rejected, stale, .. } = self;
        writeln!(f, "Mined for {}", text::span(self.seconds()))?;
        writeln!(
            f,
            "  hashrate    {} ({} hashes)",
            text::rate(self.rate_of(self.hashes())),
            self.hashes()
        )?;
        write!(f, "  shares      {accepted} accepted, {rejected} rejected, {stale} stale")?;
        for (count, what) in [(self.discarded, "too late to send"), (self.unanswered, "unanswered")]
        {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if *accepted > 0 {
            write!(f, "\n  best share  difficulty {}", text::difficulty(self.best_share))?;
        }
        self.devices.values().try_for_each(|device| {
            let DeviceTally { label, name, accepted, .. } = device;
            let (rate, wrong) = (
                text::rate(self.rate_of(device.hashes)),
                text::counted(device.wrong_results, "wrong result"),
            );
            write!(f, "\n  {label:10}  {rate}, {accepted} accepted, {wrong} ({name})")
        })
    }
}
