//! Which of the pools gets the hashes. Every pool stays connected, so a switch takes no time.

use super::health::{Health, Trouble};
use super::stats::Counts;
use crate::scheduler::{Assignment, Offer};
use adit_protocol::job::Job;
use adit_protocol::upstream::Upstream;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// At the start, the first pool is waited for this long before a lower one is used.
const HEAD_START: Duration = Duration::from_secs(2);
/// With no other pool up, the last job of one that may resume is worked on for this long.
const GRACE: Duration = Duration::from_secs(3);
/// A first suspension lasts as long as failover's delay, but at least this long.
const MIN_SUSPENSION: Duration = Duration::from_secs(5);
/// The length of a first suspension under the strategies that have no delay.
const USUAL_SUSPENSION: Duration = Duration::from_secs(30);

/// An exchange that has begun no round this long after the last deadline has stalled.
const MAX_ROUND_GAP: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// The first pool that is up. One that has failed has to be up for this long before it counts.
    Failover(Duration),
    /// The same pool until it fails, and then the next.
    RoundRobin,
    /// The next pool after this long.
    Rotate(Duration),
    /// All pools at once, by their quotas.
    LoadBalance,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failover(_) => "Failover",
            Self::RoundRobin => "Round Robin",
            Self::Rotate(_) => "Rotate",
            Self::LoadBalance => "Load Balance",
        }
    }
}

/// A pool, a node or an exchange.
#[derive(Clone)]
pub struct Pool {
    /// The id never changes. A pool's number is its place in the list, and changes when another is removed.
    pub id: usize,
    pub upstream: Upstream,
    pub quota: u32,
    pub is_enabled: bool,
    /// Its newest assignment, and since when it has had one.
    assignment: Option<(Assignment, Instant)>,
    /// The job that it had when it was lost, and until when that may be worked on.
    last_job: Option<(Assignment, Instant)>,
    /// Whether it has failed, so that failover returns to it only after a delay.
    is_on_probation: bool,
    /// Whether it has neither given a job nor failed yet.
    awaits_first_answer: bool,
    pub has_given_up: bool,
    pub is_congested: bool,
    /// Whether the devices were given its current round before the bid went out.
    pub(super) is_playing: bool,
    /// When its current round began.
    pub(super) round_began: Option<Instant>,
    /// Whether a client has been started for it, and not stopped.
    pub(super) has_client: bool,
    pub(super) is_connected: bool,
    pub health: Health,
    pub jobs: u64,
    pub losses: u64,
    /// Why its connection last failed.
    pub last_loss: Option<String>,
    pub counts: Counts,
}

impl Pool {
    pub fn job(&self) -> Option<&Arc<Job>> {
        self.assignment.as_ref()?.0.job()
    }

    /// Whether it is an exchange that is not joined, because no device could play on it now.
    pub fn is_waiting(&self) -> bool {
        !self.has_client
    }

    /// Whether it is connected and has given a job or a round.
    pub fn has_work(&self) -> bool {
        self.assignment.is_some()
    }

    /// Whether it is a node that is away, so that its job is only for its aux chains.
    pub fn has_only_aux_work(&self) -> bool {
        self.upstream.is_node() && self.job().is_some_and(|job| job.body.is_none())
    }

    fn is_sound(&self, now: Instant) -> bool {
        self.health.trouble(now).is_none() && !self.has_only_aux_work()
    }

    fn is_up(&self) -> bool {
        self.is_enabled && self.has_work()
    }

    pub(super) fn handle_assignment(&mut self, assignment: Assignment, now: Instant) {
        (self.is_playing, self.round_began) = (false, assignment.round().map(|_| now));
        self.assignment =
            Some((assignment, self.assignment.take().map_or(now, |(_, since)| since)));
        (self.awaits_first_answer, self.jobs) = (false, self.jobs + 1);
    }

    pub(super) fn handle_no_job(&mut self) {
        self.assignment = None;
    }

    /// Forgets its work, because its client is being stopped.
    pub(super) fn handle_disconnection(&mut self) {
        (self.assignment, self.awaits_first_answer) = (None, true);
        (self.has_client, self.is_connected) = (false, false);
    }

    /// Whether it is an exchange whose next round is long overdue.
    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        let Some((Assignment::Round(round), _)) = &self.assignment else { return false };
        round.deadline().max(self.round_began).is_some_and(|last| now > last + MAX_ROUND_GAP)
    }

    pub(super) fn handle_loss(&mut self, may_resume: bool, why: &str, now: Instant) {
        self.last_loss = Some(why.into());
        let last =
            self.assignment.take().map(|(job, _)| (job, now + GRACE)).or(self.last_job.take());
        (self.last_job, self.is_connected) = (last.filter(|_| may_resume), false);
        (self.awaits_first_answer, self.is_on_probation, self.losses) =
            (false, true, self.losses + 1);
    }
}

#[derive(Clone)]
pub struct Pools {
    pub list: Vec<Pool>,
    /// Their numbers, by priority.
    pub order: Vec<usize>,
    pub strategy: Strategy,
    /// The pool in use, and since when.
    active: Option<(usize, Instant)>,
    /// When the first connections were begun.
    pub(super) started: Instant,
    next_id: usize,
}

impl Pools {
    pub(super) fn new(strategy: Strategy, now: Instant) -> Self {
        Self {
            list: Vec::new(),
            order: Vec::new(),
            strategy,
            active: None,
            started: now,
            next_id: 0,
        }
    }

    pub(super) fn add(&mut self, upstream: Upstream, quota: u32) {
        self.order.push(self.list.len());
        self.list.push(Pool {
            id: self.next_id,
            upstream,
            quota,
            is_enabled: true,
            assignment: None,
            last_job: None,
            is_on_probation: false,
            awaits_first_answer: true,
            has_given_up: false,
            is_congested: false,
            is_playing: false,
            round_began: None,
            has_client: false,
            is_connected: false,
            health: Health::default(),
            jobs: 0,
            losses: 0,
            last_loss: None,
            counts: Counts::default(),
        });
        self.next_id += 1;
    }

    /// The pools after it move up by one number.
    pub(super) fn remove(&mut self, number: usize) -> Pool {
        let renumbered =
            |other: usize| (other != number).then(|| other - usize::from(other > number));
        self.order = self.order.iter().copied().filter_map(renumbered).collect();
        self.active = self.active.and_then(|(active, since)| Some((renumbered(active)?, since)));
        self.list.remove(number)
    }

    pub fn number_of(&self, id: usize) -> Option<usize> {
        self.list.iter().position(|pool| pool.id == id)
    }

    pub fn have_all_given_up(&self) -> bool {
        self.list.iter().all(|pool| pool.has_given_up)
    }

    /// Whether a pool other than `number` is up and not suspended.
    pub fn has_backup_for(&self, number: usize, now: Instant) -> bool {
        let mut others = self.list.iter().enumerate().filter(|&(other, _)| other != number);
        others.any(|(_, pool)| pool.is_up() && pool.is_sound(now))
    }

    /// Has the other pools do this one's work for a while. Returns how long that is.
    pub(super) fn suspend(&mut self, number: usize, trouble: Trouble, now: Instant) -> Duration {
        let first = match self.strategy {
            Strategy::Failover(delay) => delay.max(MIN_SUSPENSION),
            _ => USUAL_SUSPENSION,
        };
        self.list[number].health.suspend(trouble, first, now)
    }

    /// A suspended pool, or a node with only aux work, is usable only while no other is.
    fn is_usable(&self, number: usize, now: Instant) -> bool {
        let pool = &self.list[number];
        pool.is_up() && (pool.is_sound(now) || !self.has_backup_for(number, now))
    }

    /// Gives `pools` the highest priorities, in that order.
    pub(super) fn put_first(&mut self, pools: &[usize]) {
        self.order.sort_by_key(|number| {
            pools.iter().position(|pool| pool == number).unwrap_or(usize::MAX)
        });
    }

    /// Does the same, and moves to the first at once if it is up.
    pub(super) fn prefer(&mut self, pools: &[usize], now: Instant) {
        self.put_first(pools);
        let first = &mut self.list[self.order[0]];
        (first.is_on_probation, first.health) = (false, Health::default());
        if first.is_up() {
            self.active = Some((self.order[0], now));
        }
    }

    /// The first pool after the active one that is up, going round.
    pub fn next_up(&self, now: Instant) -> Option<usize> {
        let after = self
            .active
            .and_then(|(active, _)| self.order.iter().position(|&pool| pool == active))
            .map_or(0, |at| at + 1);
        self.order
            .iter()
            .cycle()
            .skip(after)
            .take(self.order.len())
            .copied()
            .find(|&pool| self.is_usable(pool, now))
    }

    /// The jobs to work on now.
    pub(super) fn choose(&mut self, now: Instant) -> Vec<Offer> {
        let offer = |pool: usize, quota| {
            let pool = &self.list[pool];
            Some(Offer { pool: pool.id, assignment: pool.assignment.clone()?.0, quota })
        };
        let up = || self.order.iter().copied().filter(|&pool| self.is_usable(pool, now));
        let staying = self.active.filter(|&(pool, _)| self.is_usable(pool, now));
        let awaits_first_answer = |&pool: &usize| self.list[pool].awaits_first_answer;
        let is_early =
            now < self.started + HEAD_START && self.order.first().is_some_and(awaits_first_answer);

        let chosen = match (self.strategy, staying) {
            (Strategy::LoadBalance, _) if up().any(|pool| self.list[pool].quota > 0) => {
                return up()
                    .filter_map(|pool| offer(pool, self.list[pool].quota))
                    .filter(|offer| offer.quota > 0)
                    .collect();
            }
            _ if is_early => None,
            (Strategy::Failover(delay), Some((active, _))) => up().find(|&number| {
                let pool = &self.list[number];
                number == active
                    || !pool.is_on_probation
                    || pool.assignment.as_ref().is_some_and(|&(_, since)| now >= since + delay)
            }),
            (Strategy::Failover(_) | Strategy::LoadBalance, _) => up().next(),
            (Strategy::Rotate(turn), Some((_, since))) if now >= since + turn => self.next_up(now),
            (_, Some((active, _))) => Some(active),
            (_, None) => self.next_up(now),
        };
        let Some(chosen) = chosen else {
            let pool = self.active.map(|(pool, _)| pool).filter(|&pool| self.list[pool].is_enabled);
            let last = pool
                .and_then(|pool| self.list[pool].last_job.clone())
                .filter(|&(_, until)| now < until);
            return Vec::from_iter(pool.zip(last).map(|(pool, (assignment, _))| Offer {
                pool: self.list[pool].id,
                assignment,
                quota: 1,
            }));
        };
        let offers = Vec::from_iter(offer(chosen, 1));
        self.active =
            Some(staying.filter(|&(active, _)| active == chosen).unwrap_or((chosen, now)));
        offers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_protocol::upstream::Options;

    /// Runs a script with a step for each second: `+1` is a job from pool 1, `-1` its loss, `~1` a loss
    /// that may be resumed, `>1` a switch to it, `!1` its suspension and `x1` its removal. It gives the
    /// pools that are chosen after each.
    fn run(strategy: Strategy, script: &str) -> String {
        let start = Instant::now();
        let mut pools = Pools::new(strategy, start);
        for quota in [1, 2, 0] {
            pools.add(
                Upstream::new("pool.example:1", Some("u"), None, &Options::default()).unwrap(),
                quota,
            );
        }
        let step = |(second, step): (u64, &str)| {
            let (now, number) =
                (start + Duration::from_secs(second), step[1..].parse().unwrap_or(0));
            match &step[..1] {
                "+" => pools.list[number]
                    .handle_assignment(Assignment::Job(Job::example(0, 4, 1.0)), now),
                loss @ ("-" | "~") => pools.list[number].handle_loss(loss == "~", "", now),
                ">" => pools.prefer(&[number], now),
                "!" => drop(pools.suspend(number, Trouble::Stalled, now)),
                "x" => drop(pools.remove(number)),
                _ => {}
            }
            let chosen: String =
                pools.choose(now).iter().map(|offer| offer.pool.to_string()).collect();
            if chosen.is_empty() { ".".into() } else { chosen }
        };
        (0..).zip(script.split(' ')).map(step).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn failover_is_at_once_and_the_return_waits_until_the_primary_has_stayed_up() {
        let failover = Strategy::Failover(Duration::from_secs(2));
        assert_eq!(run(failover, "+1 +0 -0 +0 -0 +0 . . >1 -1 -0"), ". 0 1 1 1 1 1 0 1 0 .");
        assert_eq!(run(failover, "+1 . . +0"), ". . 1 0");
        assert_eq!(run(failover, "+0 ~0 ~0 . . +0"), "0 0 0 0 . 0");
    }

    #[test]
    fn a_suspended_pool_is_passed_over_while_there_is_another_and_is_then_tried_again() {
        let failover = Strategy::Failover(Duration::ZERO);
        assert_eq!(run(failover, "+0 !0 +1 . . . . !0 -1"), "0 0 1 1 1 1 0 1 0");
        assert_eq!(run(Strategy::LoadBalance, "+0 +1 !0 !1"), "0 01 1 01");
    }

    #[test]
    fn a_pool_keeps_its_id_when_one_before_it_is_removed() {
        assert_eq!(run(Strategy::RoundRobin, "+0 +1 +2 -0 x0 . -0"), "0 0 0 1 1 1 2");
    }

    #[test]
    fn the_other_strategies_go_round_or_share() {
        assert_eq!(run(Strategy::RoundRobin, "+0 +1 +2 -0 +0 -1 -2"), "0 0 0 1 1 2 0");
        assert_eq!(
            run(Strategy::Rotate(Duration::from_secs(2)), "+0 +2 . +1 . . ."),
            "0 0 2 2 0 0 1"
        );
        assert_eq!(run(Strategy::LoadBalance, "+0 +1 +2 -0 -1"), "0 01 01 1 2");
    }
}
