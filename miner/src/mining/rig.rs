//! All that is known of a run, which the log, the API and the dashboard show and steer.

use super::device_threads::Controls;
use super::health::Trouble;
use super::miner::News;
use super::pools::{Pools, Strategy};
use super::report::Report;
use super::scheduler::{Offer, Scheduler};
use super::stats::{DeviceStats, Stats};
use crate::device::{Device, DeviceStatuses};
use crate::runtime::AfterRun;
use crate::sensors::{Place, Sensors};
use adit_protocol::event::Event;
use adit_protocol::upstream::{self, Upstream};
use anyhow::Result;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

pub struct Rig {
    pub started: Instant,
    pub stats: Stats,
    pub pools: Pools,
    /// For a pool that is added later.
    pub options: upstream::Options,
    /// The jobs that are being worked on.
    pub offers: Vec<Offer>,
    /// Whether it is outside the hours in which it may mine.
    pub is_off_hours: bool,
    /// What follows the run, once something has asked for its end.
    pub ending: Option<AfterRun>,
    /// The run ends after this many accepted shares.
    pub share_limit: Option<NonZeroU64>,
    pub has_had_a_job: bool,
    pub report: Report,
    statuses: DeviceStatuses,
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
            stats: Stats::new(devices, throttles),
            pools: Pools::new(strategy, started),
            options,
            offers: Vec::new(),
            is_off_hours: false,
            ending: None,
            share_limit: None,
            has_had_a_job: false,
            report,
            statuses: DeviceStatuses::new(devices),
            scheduler,
            sensors,
        }
    }

    /// Fails when no device can be made to work.
    pub fn handle_news(&mut self, number: usize, news: News) -> Result<()> {
        let status = match news {
            News::Hashed { count, time } => {
                self.stats.add_hashes(number, count, time);
                return Ok(());
            }
            News::Status(status) => status,
        };
        self.stats.device(number).handle_status(&status);
        self.statuses.handle(number, &status)
    }

    /// Takes an event of the pool with `id`.
    pub fn handle_event(&mut self, id: usize, event: Event) {
        let (Some(number), false) = (self.pools.number_of(id), self.has_enough()) else { return };
        let (pool, now) = (&mut self.pools.list[number], Instant::now());
        let mut trouble = None;
        match &event {
            Event::Job(job) => {
                pool.handle_job(Arc::clone(job), now);
                self.has_had_a_job = true;
            }
            Event::Lost { may_resume, .. } => pool.handle_loss(*may_resume, now),
            Event::GaveUp(_) => {
                pool.handle_loss(false, now);
                pool.has_given_up = true;
            }
            Event::Verdict(receipt, verdict) => {
                pool.counts.add(receipt, verdict);
                self.stats.counts.add(receipt, verdict);
                self.stats.device(receipt.device).counts.add(receipt, verdict);
                trouble = pool.health.handle_verdict(verdict, now).then_some(Trouble::Rejecting);
            }
            Event::Congested(is_congested) => pool.is_congested = *is_congested,
            Event::Stalled => trouble = Some(Trouble::Stalled),
            _ => {}
        }
        self.report.event(&self.pools, &self.stats, number, event);
        if let Some(trouble) = trouble.filter(|_| self.pools.has_backup_for(number, now)) {
            let length = self.pools.suspend(number, trouble, now);
            // A connection that is not read will not come back to life.
            self.pools.list[number].needs_reconnection = trouble == Trouble::Stalled;
            Report::suspension(&self.pools.list[number], trouble, length);
        }
        if self.has_enough() {
            self.ending = Some(AfterRun::Exit);
        }
        self.schedule();
    }

    /// Whether the devices should wait with their shares. That is so while their only pool cannot keep
    /// up, because more would be dropped. A block for a node never waits.
    pub fn must_hold_shares(&self) -> bool {
        let pools = || self.pools.list.iter();
        let [offer] = &self.offers[..] else { return false };
        pools().any(|pool| pool.id == offer.pool && pool.is_congested)
            && !pools().any(|pool| matches!(pool.upstream, Upstream::Node(_)))
    }

    fn has_enough(&self) -> bool {
        self.share_limit.is_some_and(|limit| self.stats.counts.accepted.shares >= limit.get())
    }

    /// Gives the devices the jobs that are due now.
    pub fn schedule(&mut self) {
        let mut offers = self.pools.choose(Instant::now());
        offers.retain(|_| !self.is_off_hours && self.ending.is_none());
        let is_same = |(new, old): (&Offer, &Offer)| Arc::ptr_eq(&new.job, &old.job);
        if offers.len() != self.offers.len() || !offers.iter().zip(&self.offers).all(is_same) {
            self.scheduler.set(offers.clone());
            self.report.offers(&self.pools, &offers);
            self.offers = offers;
        }
    }

    /// Whether the pool with this number gets hashes.
    pub fn is_active(&self, number: usize) -> bool {
        self.offers.iter().any(|offer| offer.pool == self.pools.list[number].id)
    }

    /// Starts every count and the clock afresh.
    pub fn zero_counts(&mut self) {
        (self.started, self.report.blocks_seen) = (Instant::now(), 0);
        self.stats.zero();
        for pool in &mut self.pools.list {
            (pool.counts, pool.jobs, pool.losses) = Default::default();
        }
    }

    pub fn zero_best_share(&mut self) {
        let devices = self.stats.devices.values_mut().map(|device| &mut device.counts);
        let pools = self.pools.list.iter_mut().map(|pool| &mut pool.counts);
        let all = devices.chain(pools).chain([&mut self.stats.counts]);
        all.for_each(|counts| counts.best_share = 0.0);
    }

    /// Its temperature and its power.
    pub fn readings(&self, device: &DeviceStats) -> (Option<f64>, Option<f64>) {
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
        self.stats.fmt(f)?;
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
        let pool =
            Upstream::new("pool.example:1", Some("a|b"), None, &options).expect("it is a URL");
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
