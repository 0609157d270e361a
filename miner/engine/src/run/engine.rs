//! The owner of a run's state.

use super::aux_chains;
use super::availability::{Availability, NoUsableDevice};
use super::health::Trouble;
use super::message::{Action, AfterRun, Command, Event};
use super::pools::Pools;
use super::snapshot::{Rules, Snapshot};
use super::stats::{Counts, Stats};
use crate::context::{Report, Status};
use crate::device::Device;
use crate::device_threads::Controls;
use crate::governor::{Sensors, Throttle};
use crate::scheduler::{Assignment, Offer, Scheduler};
use adit_protocol::event::{Event as UpstreamEvent, Verdict};
use adit_protocol::upstream::Upstream;
use adit_protocol::url::Address;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

/// Why a run cannot go on, or has done nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    NoUsableDevice(#[from] NoUsableDevice),
    /// Every pool has been given up. The text is about the last.
    #[error("{0}")]
    NoPoolLeft(String),
    #[error("got no work from the pool: {0}")]
    NoJob(String),
    #[error("played no round: {0}")]
    NoRound(String),
}

/// Input goes in through the `handle_*` methods. After each of them, the caller takes what has come of
/// it from the `poll_*` methods.
pub struct Engine {
    state: Snapshot,
    scheduler: Arc<Scheduler>,
    /// By device number.
    throttles: BTreeMap<usize, Arc<Throttle>>,
    sensors: Option<Sensors>,
    availability: Availability,
    events: VecDeque<Event>,
    actions: VecDeque<Action>,
    /// The address of every node by its id. A removed node stays here, since it may still get a block.
    nodes: BTreeMap<usize, Address>,
    /// The pools that the devices last worked for.
    last_pools: Vec<usize>,
    /// The pools that they would work for now, if nothing kept them idle.
    chosen: Vec<usize>,
    /// Why a connection last failed.
    last_loss: Option<String>,
    first_ready: Option<Instant>,
    last_status: Instant,
    has_had_a_job: bool,
    rounds_played: u64,
    failure: Option<Failure>,
}

impl Engine {
    /// The run starts with no pool, so the first commands have to add some.
    pub fn new(
        algorithm: &'static str,
        devices: &[Device],
        controls: Controls,
        rules: Rules,
        now: Instant,
    ) -> Self {
        let Controls { scheduler, throttles, sensors } = controls;
        scheduler.start_anywhere();
        let numbers = || devices.iter().map(|device| device.number);
        let mut engine = Self {
            state: Snapshot {
                algorithm,
                rules,
                started: now,
                stats: Stats::new(devices),
                pools: Pools::new(rules.strategy, now),
                aux_chains: Vec::new(),
                resting_until: None,
                offers: Vec::new(),
                blocks_seen: 0,
                is_off_hours: false,
                ending: None,
            },
            scheduler,
            throttles: numbers().zip(throttles).collect(),
            sensors,
            availability: Availability::new(devices),
            events: numbers().map(Event::DeviceStarting).collect(),
            actions: VecDeque::new(),
            nodes: BTreeMap::new(),
            last_pools: Vec::new(),
            chosen: Vec::new(),
            last_loss: None,
            first_ready: None,
            last_status: now,
            has_had_a_job: false,
            rounds_played: 0,
            failure: None,
        };
        engine.read_devices();
        engine
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.state
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// How the run has ended, once it has.
    pub fn outcome(&self) -> Option<Result<AfterRun, Failure>> {
        self.failure.clone().map(Err).or(self.state.ending.map(Ok))
    }

    /// Whether the devices should wait with their shares. That is so while their only pool cannot keep
    /// up, because it would drop more shares. A block for a node never waits.
    pub fn must_hold_shares(&self) -> bool {
        let pools = || self.state.pools.list.iter();
        let [offer] = &self.state.offers[..] else { return false };
        pools().any(|pool| pool.id == offer.pool && pool.is_congested)
            && !pools().any(|pool| pool.upstream.is_node())
    }

    pub fn handle_command(&mut self, command: Command, now: Instant) {
        let pools = &mut self.state.pools;
        match command {
            Command::AddPool { upstream, quota } => {
                pools.add(*upstream, quota);
            }
            Command::RemovePool(id) => {
                if let Some(number) = pools.number_of(id).filter(|_| pools.list.len() > 1) {
                    pools.remove(number);
                    self.actions.push_back(Action::Disconnect(id));
                }
            }
            Command::SetPoolEnabled { pool, is_enabled } => {
                if let Some(number) = pools.number_of(pool) {
                    pools.list[number].is_enabled = is_enabled;
                }
            }
            Command::PreferPools(ids) => {
                let numbers = Vec::from_iter(ids.iter().filter_map(|&id| pools.number_of(id)));
                if !numbers.is_empty() {
                    pools.prefer(&numbers, now);
                }
            }
            Command::OrderPools(ids) => {
                let numbers = Vec::from_iter(ids.iter().filter_map(|&id| pools.number_of(id)));
                pools.put_first(&numbers);
            }
            Command::SetPaused { device, is_paused } => {
                self.throttles
                    .get(&device)
                    .inspect(|throttle| throttle.lock().is_paused = is_paused);
            }
            Command::SetIntensity { device, intensity } => {
                self.throttles
                    .get(&device)
                    .inspect(|throttle| throttle.lock().intensity = Some(intensity));
            }
            Command::SetLimits { device, limits } => {
                self.throttles.get(&device).inspect(|throttle| throttle.lock().limits = limits);
            }
            Command::SetOffHours(is_off_hours) => {
                if mem::replace(&mut self.state.is_off_hours, is_off_hours) != is_off_hours {
                    self.events.push_back(Event::OffHours(is_off_hours));
                }
            }
            Command::ZeroCounts => {
                for pool in &mut pools.list {
                    (pool.counts, pool.jobs, pool.losses) = Default::default();
                }
                self.state.aux_chains.iter_mut().for_each(|chain| chain.counts = Counts::default());
                (self.state.started, self.state.blocks_seen) = (now, 0);
                self.state.stats.zero();
            }
            Command::ZeroBestShare => {
                pools.list.iter_mut().for_each(|pool| pool.counts.best_share = 0.0);
                self.state.stats.zero_best_share();
            }
            Command::End(then) => _ = self.state.ending.get_or_insert(then),
        }
        self.read_devices();
        self.schedule(now);
    }

    /// Takes a report from the device with this number.
    pub fn handle_report(&mut self, number: usize, report: Report, now: Instant) {
        let status = match report {
            Report::Hashed { count, time } => {
                return self.state.stats.add_hashes(number, count, time, now);
            }
            Report::Status(status) => status,
        };
        self.state.stats.device(number).handle_status(&status);
        if let Err(failure) = self.availability.handle_status(number, &status) {
            return self.fail(failure.into());
        }
        if matches!(status, Status::Ready(_)) {
            self.first_ready.get_or_insert(now);
        }
        self.events.push_back(Event::Device { number, status });
        self.schedule(now);
    }

    /// Takes an event from the pool, node or exchange with this id.
    pub fn handle_upstream_event(&mut self, id: usize, event: UpstreamEvent, now: Instant) {
        let is_only_copy = matches!(event, UpstreamEvent::UnsavedBlock(_));
        if let UpstreamEvent::Block(news) | UpstreamEvent::UnsavedBlock(news) = event {
            let node = self.nodes[&id].clone();
            return self.events.push_back(Event::Block { node, news, is_only_copy });
        } else if let UpstreamEvent::Aux(node, news) = event {
            aux_chains::handle_news(&mut self.state.aux_chains, &node, &news);
            return self.events.push_back(Event::Aux { node, news });
        }
        let Some(number) = self.state.pools.number_of(id).filter(|_| !self.has_reached_limit())
        else {
            return;
        };
        let pool = &self.state.pools.list[number];
        // A backup exchange's rounds end too, but the devices have not played them.
        if !pool.has_client || matches!(event, UpstreamEvent::RoundEnded(_)) && !pool.is_playing {
            return;
        }
        self.rest_after_block(number, &event, now);
        let trouble = self.apply_event(number, &event, now);
        self.events.push_back(Event::Upstream { pool: id, event });
        if let Some(trouble) = trouble {
            self.suspend(number, trouble, now);
        }
        if self.has_reached_limit() {
            self.state.ending = Some(AfterRun::Exit);
        }
        self.schedule(now);
    }

    /// Call this about ten times a second.
    pub fn handle_tick(&mut self, now: Instant) {
        for number in 0..self.state.pools.list.len() {
            let pool = &self.state.pools.list[number];
            if pool.is_overdue(now) && pool.health.trouble(now).is_none() {
                self.suspend(number, Trouble::Stalled, now);
            }
        }
        self.read_devices();
        self.schedule(now);
        let Rules { time_limit, status_interval, .. } = self.state.rules;
        if now >= self.last_status + status_interval {
            self.last_status = now;
            self.events.push_back(Event::StatusDue);
        }
        let last_loss = |otherwise: &str| self.last_loss.as_deref().unwrap_or(otherwise).to_owned();
        if self.state.pools.have_all_given_up() {
            self.fail(Failure::NoPoolLeft(last_loss("no pool is left")));
        } else if self
            .first_ready
            .zip(time_limit)
            .is_some_and(|(ready, limit)| now >= ready + limit)
        {
            let is_cut_off = self.last_loss.is_some()
                && !self.state.pools.list.iter().any(|pool| pool.is_connected);
            match self.state.plays_rounds() {
                false if !self.has_had_a_job => {
                    self.fail(Failure::NoJob(last_loss("it sent no job")))
                }
                true if self.rounds_played == 0 && is_cut_off => {
                    self.fail(Failure::NoRound(last_loss("")))
                }
                _ => _ = self.state.ending.get_or_insert(AfterRun::Exit),
            }
        }
    }

    /// A run that the user has already ended does not fail any more.
    fn fail(&mut self, failure: Failure) {
        if self.state.ending.is_none() {
            (self.state.ending, self.failure) = (Some(AfterRun::Exit), Some(failure));
        }
    }

    /// Has the other pools do this one's work for a while, if there are any.
    fn suspend(&mut self, number: usize, trouble: Trouble, now: Instant) {
        let pools = &mut self.state.pools;
        if pools.has_backup_for(number, now) {
            let (pool, length) = (pools.list[number].id, pools.suspend(number, trouble, now));
            self.events.push_back(Event::Suspended { pool, trouble, length });
            // A connection that the pool has stopped reading does not recover.
            self.actions.extend((trouble == Trouble::Stalled).then_some(Action::Reconnect(pool)));
        }
    }

    /// Starts and stops clients. A pool or a node stays connected all the time. An exchange demands a bid in
    /// every round, so it is connected only while a device could play on it.
    fn update_clients(&mut self, now: Instant) {
        let pools = &mut self.state.pools;
        if !pools.list.iter().any(|pool| pool.has_client) {
            pools.started = now;
        }
        for pool in &mut pools.list {
            let may_play =
                self.first_ready.is_some() && !self.state.is_off_hours && pool.is_enabled;
            let is_wanted =
                may_play || pool.has_given_up || !matches!(pool.upstream, Upstream::Exchange(_));
            if is_wanted && !pool.has_client {
                pool.has_client = true;
                if let Upstream::Node(config) = &pool.upstream {
                    self.nodes.insert(pool.id, config.address.clone());
                }
                self.events.push_back(Event::Connecting { pool: pool.id });
                self.actions.push_back(Action::Connect {
                    pool: pool.id,
                    upstream: Box::new(pool.upstream.clone()),
                });
            } else if !is_wanted && pool.has_client {
                pool.handle_disconnection();
                self.actions.push_back(Action::Disconnect(pool.id));
            }
        }
    }

    /// Updates the pool with this number, and the counts. Returns what is wrong with the pool, if the
    /// event shows that it is of no use.
    fn apply_event(
        &mut self,
        number: usize,
        event: &UpstreamEvent,
        now: Instant,
    ) -> Option<Trouble> {
        let (pool, stats) = (&mut self.state.pools.list[number], &mut self.state.stats);
        match event {
            UpstreamEvent::Connected(_) => pool.is_connected = true,
            UpstreamEvent::Job(job) => {
                pool.handle_assignment(Assignment::Job(Arc::clone(job)), now);
                self.has_had_a_job = true;
            }
            UpstreamEvent::NoJob => pool.handle_no_job(),
            UpstreamEvent::RoundBegun(round) => {
                pool.handle_assignment(Assignment::Round(Arc::clone(round)), now)
            }
            UpstreamEvent::RoundEnded(ending) => {
                self.rounds_played += 1;
                pool.counts.add_round(ending);
                stats.counts.add_round(ending);
                return pool
                    .health
                    .handle_arrival(ending.arrival, now)
                    .then_some(Trouble::Rejecting);
            }
            UpstreamEvent::Verdict(receipt, verdict) => {
                pool.counts.add(receipt, verdict);
                stats.counts.add(receipt, verdict);
                stats.device(receipt.device).counts.add(receipt, verdict);
                return pool.health.handle_verdict(verdict, now).then_some(Trouble::Rejecting);
            }
            UpstreamEvent::Lost { why, may_resume, .. } => {
                pool.handle_loss(*may_resume, why, now);
                self.last_loss = Some(why.clone());
            }
            UpstreamEvent::GaveUp(why) => {
                pool.handle_loss(false, why, now);
                (pool.has_given_up, self.last_loss) = (true, Some(why.clone()));
            }
            UpstreamEvent::Congested(is_congested) => pool.is_congested = *is_congested,
            UpstreamEvent::Stalled => return Some(Trouble::Stalled),
            _ => {}
        }
        None
    }

    /// Starts the block interval if the event shows a new block on the chain of this pool, whoever has found it.
    fn rest_after_block(&mut self, number: usize, event: &UpstreamEvent, now: Instant) {
        let pool = &self.state.pools.list[number];
        let is_new_block = match event {
            UpstreamEvent::Verdict(receipt, Verdict::Accepted { .. }) => receipt.prize.is_some(),
            UpstreamEvent::Job(job) => pool.job().is_some_and(|old| {
                old.body.is_some()
                    && job.body.is_some()
                    && old.template.previous_block != job.template.previous_block
            }),
            _ => false,
        };
        // A backup node may follow another chain, whose blocks must not keep the devices idle.
        if is_new_block && self.chosen.contains(&pool.id) {
            self.state.resting_until =
                self.state.rules.block_interval.map(|interval| now + interval);
        }
    }

    fn has_reached_limit(&self) -> bool {
        let done = if self.state.plays_rounds() {
            self.rounds_played
        } else {
            self.state.stats.counts.accepted.shares
        };
        let Rules { share_limit, block_limit, .. } = self.state.rules;
        share_limit.is_some_and(|limit| done >= limit.get())
            || block_limit.is_some_and(|limit| self.state.stats.counts.blocks >= limit.get())
    }

    /// Copies each device's throttle and sensor readings into the snapshot.
    fn read_devices(&mut self) {
        let readings = self.sensors.as_ref().map(Sensors::readings).unwrap_or_default();
        for (&number, throttle) in &self.throttles {
            let stats = self.state.stats.device(number);
            let place = stats.device.sensor_place();
            stats.throttle = throttle.state();
            (stats.celsius, stats.watts) = (readings.celsius(&place), readings.watts(&place));
        }
    }

    /// Gives the devices the work that is due now.
    fn schedule(&mut self, now: Instant) {
        self.update_clients(now);
        let mut offers = self.state.pools.choose(now);
        self.chosen = offers.iter().map(|offer| offer.pool).collect();
        self.state.resting_until.take_if(|until| *until <= now);
        let is_resting = self.state.resting_until.is_some();
        offers.retain(|_| !self.state.is_off_hours && !is_resting && self.state.ending.is_none());
        let is_same = |(new, old): (&Offer, &Offer)| new.assignment.is_same(&old.assignment);
        if offers.len() == self.state.offers.len()
            && offers.iter().zip(&self.state.offers).all(is_same)
        {
            return;
        }
        for pool in &mut self.state.pools.list {
            let is_open_round = |offer: &Offer| {
                offer.pool == pool.id
                    && offer.assignment.round().is_some_and(|round| !round.is_closed())
            };
            pool.is_playing |= offers.iter().any(is_open_round);
        }
        self.scheduler.set(offers.clone());
        let old = mem::replace(&mut self.state.offers, offers);
        self.announce_changes(&old);
    }

    /// Tells how the current offers differ from the `old` ones.
    fn announce_changes(&mut self, old: &[Offer]) {
        let pools = Vec::from_iter(self.state.offers.iter().map(|offer| offer.pool));
        let has_had_a_choice = self.state.pools.list.len() > 1 || !self.last_pools.is_empty();
        if has_had_a_choice && !pools.is_empty() && pools != self.last_pools {
            self.last_pools.clone_from(&pools);
            self.events.push_back(Event::Switched(pools));
        }
        for (position, Offer { pool, assignment, .. }) in self.state.offers.iter().enumerate() {
            let Some(job) = assignment.job() else { continue };
            let before =
                old.iter().find(|old| old.pool == *pool).and_then(|old| old.assignment.job());
            if before.is_none_or(|old| old.difficulty != job.difficulty) {
                self.events
                    .push_back(Event::Difficulty { pool: *pool, difficulty: job.difficulty });
            }
            if position == 0
                && before
                    .is_some_and(|old| old.template.previous_block != job.template.previous_block)
            {
                self.state.blocks_seen += 1;
                self.events.push_back(Event::NewBlock);
            }
        }
    }
}
