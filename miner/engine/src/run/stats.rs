//! The counts of a run.

use crate::context::Status;
use crate::device::Device;
use crate::governor::ThrottleState;
use adit_common::fault::Fault;
use adit_common::system::unix_time;
use adit_protocol::event::{Receipt, Verdict};
use adit_protocol::job::Prize;
use adit_protocol::round::{Arrival, Ending};
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::{Duration, Instant};

/// The current rate is the average over this long.
const RECENT: Duration = Duration::from_secs(5);

/// What became of shares. A bid at an exchange counts as a share of no difficulty.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub accepted: Sum,
    pub rejected: Sum,
    pub stale: Sum,
    pub discarded: u64,
    pub unanswered: u64,
    pub blocks: u64,
    /// What the accepted blocks of nodes pay together.
    pub prizes: Option<Prize>,
    /// How many of the discarded ones were blocks for a height that one of ours had taken.
    pub rivals: u64,
    pub best_share: f64,
    /// The Unix time and the difficulty of the last accepted one.
    pub last_share: (i64, f64),
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub shares: u64,
    pub difficulty: f64,
}

impl Counts {
    /// A bid that is on time is accepted, a late one is stale, and one that the exchange does not list is
    /// rejected. The best share is the highest score.
    pub(super) fn add_round(&mut self, ending: &Ending) {
        let sum = match ending.arrival {
            Arrival::Early(_) => {
                self.best_share = self.best_share.max(ending.bid.proof().leading_zeros().into());
                self.last_share = (unix_time(), 0.0);
                &mut self.accepted
            }
            Arrival::Late(_) => &mut self.stale,
            Arrival::Missing => &mut self.rejected,
        };
        sum.shares += 1;
    }

    pub(super) fn add(&mut self, receipt: &Receipt, verdict: &Verdict) {
        let sum = match verdict {
            Verdict::Accepted { .. } => {
                self.prizes = self.prizes.into_iter().chain(receipt.prize).reduce(Prize::plus);
                self.blocks += u64::from(receipt.meets_block_target);
                self.best_share = self.best_share.max(receipt.digest.difficulty());
                self.last_share = (unix_time(), receipt.difficulty.get());
                &mut self.accepted
            }
            Verdict::Rejected { .. } => &mut self.rejected,
            Verdict::Stale { .. } => &mut self.stale,
            Verdict::Discarded => {
                self.rivals += u64::from(receipt.prize.is_some());
                return self.discarded += 1;
            }
            Verdict::Unanswered => return self.unanswered += 1,
        };
        *sum =
            Sum { shares: sum.shares + 1, difficulty: sum.difficulty + receipt.difficulty.get() };
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} accepted, {} rejected, {} stale",
            self.accepted.shares, self.rejected.shares, self.stale.shares
        )
    }
}

#[derive(Clone)]
pub enum State {
    Starting,
    /// The text says how it runs.
    Ready(String),
    /// The text says why.
    Off(String),
}

#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// How often it has failed in the middle of its work.
    pub while_working: u64,
    /// How often nothing could make it work.
    pub times_off: u64,
    /// The Unix time of the last of either kind.
    pub last: i64,
    pub was_last_off: bool,
}

#[derive(Clone)]
pub struct DeviceStats {
    pub device: Device,
    pub throttle: ThrottleState,
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub state: State,
    pub hashes: u64,
    pub counts: Counts,
    pub wrong_results: u64,
    pub faults: Faults,
    /// How many scans it has finished, and the Unix time of the last.
    pub finished_scans: (u64, i64),
    /// The latest scans: when each ended, its hashes, and how long it took.
    scans: VecDeque<(Instant, u64, Duration)>,
}

impl DeviceStats {
    pub(super) fn handle_status(&mut self, status: &Status) {
        let (faults, now) = (&mut self.faults, unix_time());
        match status {
            Status::Ready(setup) => self.state = State::Ready(setup.clone()),
            Status::Failed(fault) => {
                self.wrong_results += u64::from(matches!(fault, Fault::Wrong(_)));
                faults.while_working += 1;
                (faults.last, faults.was_last_off) = (now, false);
            }
            Status::Off { cause, .. } => {
                self.state = State::Off(cause.clone());
                faults.times_off += 1;
                (faults.last, faults.was_last_off) = (now, true);
            }
            Status::Notice(_) => {}
        }
    }

    /// Its current rate, which is 0 once a scan is overdue.
    pub fn rate(&self) -> f64 {
        let is_working = |&&(end, _, time): &&(Instant, u64, Duration)| {
            end.elapsed() < Duration::from_secs(2) + 2 * time
        };
        let (hashes, time) = self
            .scans
            .iter()
            .fold((0.0, Duration::ZERO), |sum, scan| (sum.0 + scan.1 as f64, sum.1 + scan.2));
        self.scans.back().filter(is_working).map_or(0.0, |_| hashes / time.as_secs_f64().max(1e-6))
    }
}

#[derive(Clone)]
pub struct Stats {
    /// By device number.
    pub devices: BTreeMap<usize, DeviceStats>,
    pub counts: Counts,
    /// From the start of the first finished scan to the end of the last.
    span: Option<(Instant, Instant)>,
}

impl Stats {
    pub(super) fn new(devices: &[Device]) -> Self {
        let stats = |device: &Device| {
            let (counts, scans) = (Counts::default(), VecDeque::new());
            (
                device.number,
                DeviceStats {
                    device: device.clone(),
                    throttle: ThrottleState::default(),
                    celsius: None,
                    watts: None,
                    state: State::Starting,
                    hashes: 0,
                    counts,
                    wrong_results: 0,
                    faults: Faults::default(),
                    finished_scans: (0, 0),
                    scans,
                },
            )
        };
        Self { devices: devices.iter().map(stats).collect(), counts: Counts::default(), span: None }
    }

    pub(super) fn device(&mut self, number: usize) -> &mut DeviceStats {
        self.devices.get_mut(&number).expect("only a listed device reports")
    }

    /// Counts a scan that has just finished after `time`.
    pub(super) fn add_hashes(&mut self, device: usize, count: u64, time: Duration, now: Instant) {
        self.span = Some((self.span.map_or(now - time, |(start, _)| start), now));
        let device = self.device(device);
        device.hashes += count;
        device.finished_scans = (device.finished_scans.0 + 1, unix_time());
        device.scans.push_back((now, count, time));
        while device.scans.front().is_some_and(|&(end, ..)| now - end > RECENT) {
            device.scans.pop_front();
        }
    }

    pub(super) fn zero(&mut self) {
        (self.counts, self.span) = Default::default();
        for device in self.devices.values_mut() {
            (device.hashes, device.counts, device.wrong_results) = Default::default();
        }
    }

    pub(super) fn zero_best_share(&mut self) {
        self.counts.best_share = 0.0;
        self.devices.values_mut().for_each(|device| device.counts.best_share = 0.0);
    }

    /// How long the devices have been at work.
    pub fn seconds(&self) -> f64 {
        self.span.map_or(0.0, |(start, end)| (end - start).as_secs_f64())
    }

    pub fn hashes(&self) -> u64 {
        self.devices.values().map(|device| device.hashes).sum()
    }

    pub fn rate(&self) -> f64 {
        self.devices.values().map(DeviceStats::rate).sum()
    }

    /// The average rate of `hashes` over the run, idle times included.
    pub fn rate_of(&self, hashes: u64) -> f64 {
        hashes as f64 / self.seconds().max(1e-6)
    }
}
