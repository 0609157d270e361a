//! Which of the pools gets the hashes. Every pool stays connected, so a switch takes no time.

use super::scheduler::Offer;
use super::tally::Counts;
use crate::job::Job;
use crate::upstream::Upstream;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// At the start, the first pool is waited for this long before a lower one is used.
const HEAD_START: Duration = Duration::from_secs(2);
/// With no other pool up, the last job of one that may resume is worked on for this long.
const GRACE: Duration = Duration::from_secs(3);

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

pub struct Pool {
    pub upstream: Upstream,
    pub quota: u32,
    pub is_enabled: bool,
    /// Its newest job, and since when it has had one.
    job: Option<(Arc<Job>, Instant)>,
    /// The job that it had when it was lost, and until when that may be worked on.
    last_job: Option<(Arc<Job>, Instant)>,
    is_on_probation: bool,
    pub jobs: u64,
    pub losses: u64,
    pub counts: Counts,
}

impl Pool {
    pub fn job(&self) -> Option<&Arc<Job>> {
        self.job.as_ref().map(|(job, _)| job)
    }

    fn is_up(&self) -> bool {
        self.is_enabled && self.job.is_some()
    }

    pub fn handle_job(&mut self, job: Arc<Job>, now: Instant) {
        self.job = Some((job, self.job.take().map_or(now, |(_, since)| since)));
        self.jobs += 1;
    }

    pub fn handle_loss(&mut self, may_resume: bool, now: Instant) {
        let last = self.job.take().map(|(job, _)| (job, now + GRACE)).or(self.last_job.take());
        self.last_job = last.filter(|_| may_resume);
        (self.is_on_probation, self.losses) = (true, self.losses + 1);
    }
}

pub struct Pools {
    pub list: Vec<Pool>,
    /// Their numbers, by priority.
    pub order: Vec<usize>,
    pub strategy: Strategy,
    /// The pool in use, and since when.
    active: Option<(usize, Instant)>,
    started: Instant,
}

impl Pools {
    pub fn new(strategy: Strategy, now: Instant) -> Self {
        Self { list: Vec::new(), order: Vec::new(), strategy, active: None, started: now }
    }

    pub fn add(&mut self, upstream: Upstream, quota: u32) {
        self.order.push(self.list.len());
        self.list.push(Pool {
            upstream,
            quota,
            is_enabled: true,
            job: None,
            last_job: None,
            is_on_probation: false,
            jobs: 0,
            losses: 0,
            counts: Counts::default(),
        });
    }

    /// Gives `pools` the highest priorities, in that order, and moves to the first at once if it is up.
    pub fn prefer(&mut self, pools: &[usize], now: Instant) {
        self.order.sort_by_key(|number| {
            pools.iter().position(|pool| pool == number).unwrap_or(usize::MAX)
        });
        let first = &mut self.list[self.order[0]];
        first.is_on_probation = false;
        if first.is_up() {
            self.active = Some((self.order[0], now));
        }
    }

    /// The first pool after the active one that is up, going round.
    pub fn next_up(&self) -> Option<usize> {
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
            .find(|&pool| self.list[pool].is_up())
    }

    /// The jobs to work on now.
    pub fn choose(&mut self, now: Instant) -> Vec<Offer> {
        let offer = |pool: usize, quota| {
            Some(Offer { pool, job: Arc::clone(self.list[pool].job()?), quota })
        };
        let up = || self.order.iter().copied().filter(|&pool| self.list[pool].is_up());
        let staying = self.active.filter(|&(pool, _)| self.list[pool].is_up());
        let is_silent = |&pool: &usize| self.list[pool].jobs + self.list[pool].losses == 0;
        let is_early = now < self.started + HEAD_START && self.order.first().is_some_and(is_silent);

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
                    || pool.job.as_ref().is_some_and(|&(_, since)| now >= since + delay)
            }),
            (Strategy::Failover(_) | Strategy::LoadBalance, _) => up().next(),
            (Strategy::Rotate(turn), Some((_, since))) if now >= since + turn => self.next_up(),
            (_, Some((active, _))) => Some(active),
            (_, None) => self.next_up(),
        };
        let Some(chosen) = chosen else {
            let pool = self.active.map(|(pool, _)| pool).filter(|&pool| self.list[pool].is_enabled);
            let last = pool
                .and_then(|pool| self.list[pool].last_job.clone())
                .filter(|&(_, until)| now < until);
            return Vec::from_iter(pool.zip(last).map(|(pool, (job, _))| Offer {
                pool,
                job,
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
    use crate::upstream::Options;

    /// Runs a script with a step for each second: `+1` is a job from pool 1, `-1` its loss, `~1` a loss
    /// that may be resumed, `>1` a switch to it. It gives the pools that are chosen after each.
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
                "+" => pools.list[number].handle_job(Job::example(0, 4, 1.0), now),
                loss @ ("-" | "~") => pools.list[number].handle_loss(loss == "~", now),
                ">" => pools.prefer(&[number], now),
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
    fn the_other_strategies_go_round_or_share() {
        assert_eq!(run(Strategy::RoundRobin, "+0 +1 +2 -0 +0 -1 -2"), "0 0 0 1 1 2 0");
        assert_eq!(
            run(Strategy::Rotate(Duration::from_secs(2)), "+0 +2 . +1 . . ."),
            "0 0 2 2 0 0 1"
        );
        assert_eq!(run(Strategy::LoadBalance, "+0 +1 +2 -0 -1"), "0 01 01 1 2");
    }
}
