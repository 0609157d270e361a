//! All that is known of a run, which the log, the API and the dashboard show and steer.

use super::crew::Controls;
use super::miner::News;
use super::pools::{Pools, Strategy};
use super::report::Report;
use super::scheduler::{Offer, Scheduler};
use super::tally::{DeviceTally, State, Tally};
use crate::device::keeper::Status;
use crate::device::{Device, Roster};
use crate::runtime::Then;
use crate::sensors::{Place, Sensors};
use crate::upstream::{self, Event};
use anyhow::Result;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

pub struct Rig {
    pub started: Instant,
    pub tally: Tally,
    pub pools: Pools,
    /// For a pool that is added later.
    pub options: upstream::Options,
    /// The jobs that are being worked on.
    pub offers: Vec<Offer>,
    /// Whether it is outside the hours in which it may mine.
    pub is_off_hours: bool,
    /// What follows the run, once something has asked for its end.
    pub ending: Option<Then>,
    pub report: Report,
    roster: Roster,
    scheduler: Arc<Scheduler>,
    sensors: Option<Sensors>,
}

impl Rig {
    pub fn new(
        devices: &[Device],
        controls: Controls,
        strategy: Strategy,
        options: upstream::Options,
        report: Report,
    ) -> Self {
        let (Controls { scheduler, throttles, sensors }, started) = (controls, Instant::now());
        Self {
            started,
            tally: Tally::new(devices, throttles),
            pools: Pools::new(strategy, started),
            options,
            offers: Vec::new(),
            is_off_hours: false,
            ending: None,
            report,
            roster: Roster::new(devices),
            scheduler,
            sensors,
        }
    }

    /// Fails when the last device has gone off.
    pub fn handle_news(&mut self, number: usize, news: News) -> Result<()> {
        let status = match news {
            News::Hashed { count, time } => {
                self.tally.add_hashes(number, count, time);
                return Ok(());
            }
            News::Status(status) => status,
        };
        let device = self.tally.device(number);
        match &status {
            Status::Ready(setup) => device.state = State::Ready(setup.clone()),
            Status::Off { .. } => device.state = State::Off,
            Status::Failed(fault) => {
                device.wrong_results += u64::from(matches!(fault, crate::fault::Fault::Wrong(_)))
            }
            Status::Notice(_) => {}
        }
        self.roster.handle(number, &status)
    }

    pub fn handle_event(&mut self, number: usize, event: Event) {
        let pool = &mut self.pools.list[number];
        match &event {
            Event::Job(job) => pool.handle_job(Arc::clone(job), Instant::now()),
            Event::Lost { may_resume, .. } => pool.handle_loss(*may_resume, Instant::now()),
            Event::Verdict(receipt, verdict) => {
                pool.counts.add(receipt, verdict);
                self.tally.counts.add(receipt, verdict);
                self.tally.device(receipt.device).counts.add(receipt, verdict);
            }
            _ => {}
        }
        self.report.event(&self.pools, &self.tally, number, event);
        self.schedule();
    }

    /// Gives the devices the jobs that are due now.
    pub fn schedule(&mut self) {
        let mut offers = self.pools.choose(Instant::now());
        offers.retain(|_| !self.is_off_hours);
        let is_same = |(new, old): (&Offer, &Offer)| Arc::ptr_eq(&new.job, &old.job);
        if offers.len() != self.offers.len() || !offers.iter().zip(&self.offers).all(is_same) {
            self.scheduler.set(offers.clone());
            self.report.offers(&self.pools, &offers);
            self.offers = offers;
        }
    }

    pub fn is_active(&self, pool: usize) -> bool {
        self.offers.iter().any(|offer| offer.pool == pool)
    }

    /// Its temperature and its power.
    pub fn readings(&self, device: &DeviceTally) -> (Option<f64>, Option<f64>) {
        let (readings, place) = (
            self.sensors.as_ref().map(Sensors::readings).unwrap_or_default(),
            Place::of(&device.device),
        );
        (readings.celsius(&place), readings.watts(&place))
    }
}

/// The summary of the run.
impl fmt::Display for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tally.fmt(f)?;
        let mut pools = self.pools.list.iter().enumerate().filter(|_| self.pools.list.len() > 1);
        pools.try_for_each(|(number, pool)| {
            write!(f, "\n  pool {number:<5}  {} ({})", pool.counts, pool.upstream.url())
        })
    }
}

#[cfg(any(test, fuzzing))]
impl Rig {
    /// With one device, two pools, and nothing running.
    pub fn idle(device: Device) -> Self {
        let (throttles, options) =
            (vec![Arc::new(crate::governor::Throttle::new(1.0))], upstream::Options::default());
        let pool = upstream::Upstream::new("pool.example:1", Some("a|b"), None, &options)
            .expect("it is a URL");
        let mut rig = Self::new(
            &[device],
            Controls { throttles, ..Controls::default() },
            Strategy::RoundRobin,
            options,
            Report::default(),
        );
        rig.pools.add(pool.clone(), 1);
        rig.pools.add(pool, 1);
        rig
    }
}
