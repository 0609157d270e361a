//! Hands out work, and never the same twice.
//!
//! A job's work is a ring of (extranonce2, nonce) pairs. One cursor moves forward through all jobs
//! and is never reset, so a job that a pool sends again carries on where no device has been. A job
//! is used up when the cursor has gone once round its ring.
//!
//! With jobs from several pools at once, each gets a share of the hashes by its quota.
//!
//! An exchange's round is not cut up. Every device gets the whole round, and searches it in its own way.

use adit_common::stop::Stop;
use adit_protocol::job::{Fingerprint, Job};
use adit_protocol::pow::Header;
use adit_protocol::round::Round;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

const NONCES: u128 = 1 << 32;
/// How many jobs are remembered. It matters only for a ring that is small enough to be used up.
const HISTORY: usize = 256;

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The jobs to work on.
    current: Vec<Ring>,
    round: Option<Arc<Round>>,
    /// For each pool, the hashes that it is owed.
    credits: BTreeMap<usize, f64>,
    cursor: u128,
    ends: VecDeque<(Fingerprint, u128)>,
}

#[derive(Clone)]
struct Ring {
    pool: usize,
    job: Arc<Job>,
    quota: u32,
    /// Where the cursor stands when the job is used up.
    end: u128,
}

/// What a pool, a node or an exchange wants done.
#[derive(Clone)]
pub enum Assignment {
    Job(Arc<Job>),
    Round(Arc<Round>),
}

impl Assignment {
    pub fn job(&self) -> Option<&Arc<Job>> {
        if let Self::Job(job) = self { Some(job) } else { None }
    }

    pub fn round(&self) -> Option<&Arc<Round>> {
        if let Self::Round(round) = self { Some(round) } else { None }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Job(one), Self::Job(other)) => Arc::ptr_eq(one, other),
            (Self::Round(one), Self::Round(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

/// An assignment that the devices should work on now.
#[derive(Clone)]
pub struct Offer {
    /// The pool's id.
    pub pool: usize,
    pub assignment: Assignment,
    pub quota: u32,
}

/// A run of nonces that belongs to one device.
pub struct Work {
    pub pool: usize,
    pub job: Arc<Job>,
    pub extranonce2: Vec<u8>,
    pub first: Header,
    pub count: u32,
}

#[derive(Debug, PartialEq)]
pub enum NoWork {
    NoJob,
    UsedUp,
}

impl Scheduler {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding the schedule")
    }

    /// Moves the cursor to a random place, before any job is set. A pool may give the same work to a
    /// miner that has restarted, which would otherwise find the same shares again.
    pub fn start_anywhere(&self) {
        self.start_at(fastrand::u64(..));
    }

    /// Moves the cursor, before any job is set. The low half of `place` is a nonce, and the high half an extranonce2.
    pub fn start_at(&self, place: u64) {
        self.state().cursor = place.into();
    }

    /// Changes the work. With no offer, the devices idle. Of several rounds, only the first is played.
    pub fn set(&self, offers: Vec<Offer>) {
        let mut state = self.state();
        state.round = offers.iter().find_map(|offer| offer.assignment.round().cloned());
        let ring = |Offer { pool, assignment, quota }| {
            let job = Arc::clone(assignment.job()?);
            let known = state.ends.iter().position(|&(seen, _)| seen == job.fingerprint);
            let known = known.and_then(|index| state.ends.remove(index));
            let end =
                known.map_or(state.cursor + job.extranonce2_values() * NONCES, |(_, end)| end);
            state.ends.truncate(HISTORY - 1);
            state.ends.push_front((job.fingerprint, end));
            Some(Ring { pool, job, quota, end })
        };
        let current = offers.into_iter().filter_map(ring).collect();
        state.current = current;
        self.changed.notify_all();
    }

    pub fn is_current(&self, job: &Arc<Job>) -> bool {
        self.state().current.iter().any(|ring| Arc::ptr_eq(&ring.job, job))
    }

    pub fn is_current_round(&self, round: &Round) -> bool {
        self.state().round.as_deref().is_some_and(|current| std::ptr::eq(current, round))
    }

    /// Takes `most` nonces, or fewer at the end of a nonce range.
    pub fn claim(&self, most: u32) -> Result<Work, NoWork> {
        let mut guard = self.state();
        let State { current, credits, cursor, .. } = &mut *guard;
        let start = *cursor;
        let open = || current.iter().filter(|ring| start < ring.end);
        let credit = |ring: &&Ring| credits.get(&ring.pool).copied().unwrap_or(0.0);
        let neediest = open().max_by(|a, b| credit(a).total_cmp(&credit(b))).cloned();
        let Ring { pool, job, end, .. } =
            neediest.ok_or(if current.is_empty() { NoWork::NoJob } else { NoWork::UsedUp })?;

        let count = (end - start).min(NONCES - start % NONCES).min(most.into()) as u32;
        let quotas: f64 = open().map(|ring| f64::from(ring.quota)).sum();
        for ring in open() {
            let paid = f64::from(ring.pool == pool);
            *credits.entry(ring.pool).or_default() +=
                f64::from(count) * (f64::from(ring.quota) / quotas - paid);
        }
        *cursor += u128::from(count);
        drop(guard);
        let extranonce2 = job.extranonce2((start / NONCES) as u64);
        Ok(Work {
            pool,
            first: job.header(&extranonce2).with_nonce(start as u32),
            extranonce2,
            job,
            count,
        })
    }

    /// Yields each round from the current one on, as it is offered, until the program stops.
    pub fn rounds(&self, stop: &Stop) -> impl Iterator<Item = Arc<Round>> {
        let mut seen = None::<Arc<Round>>;
        std::iter::from_fn(move || {
            let mut state = self.state();
            while !stop.is_set() {
                let is_new =
                    state.round.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr);
                seen.clone_from(&state.round);
                if is_new && seen.is_some() {
                    return seen.clone();
                }
                state = self.changed.wait_timeout(state, Duration::from_millis(20)).ok()?.0;
            }
            None
        })
    }

    /// Waits until there is work to claim, but no longer than `limit`.
    pub fn wait(&self, limit: Duration) {
        let is_idle = |state: &mut State| state.current.iter().all(|ring| state.cursor >= ring.end);
        drop(self.changed.wait_timeout_while(self.state(), limit, is_idle));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::HashMap;

    fn claim(scheduler: &Scheduler, most: u32) -> Result<(Vec<u8>, u32, u32), NoWork> {
        scheduler.claim(most).map(|work| (work.extranonce2, work.first.nonce(), work.count))
    }

    fn alone(job: Arc<Job>) -> Vec<Offer> {
        vec![Offer { pool: 0, assignment: Assignment::Job(job), quota: 1 }]
    }

    #[test]
    fn pools_get_hashes_by_their_quotas_however_often_their_jobs_change() {
        let (scheduler, mut hashes) = (Scheduler::default(), [0; 2]);
        for time in 0..400 {
            scheduler.set(Vec::from([(0, 1), (1, 3)].map(|(pool, quota)| Offer {
                pool,
                assignment: Assignment::Job(Job::example(2 * time + quota, 4, 1.0)),
                quota,
            })));
            let work = scheduler.claim(10).unwrap();
            hashes[work.pool] += work.count;
        }
        assert_eq!(hashes, [1000, 3000]);
    }

    #[test]
    fn a_run_ends_on_the_last_nonce_and_the_next_has_a_new_extranonce2() {
        let scheduler = Scheduler::default();
        assert_eq!(claim(&scheduler, 10), Err(NoWork::NoJob));
        scheduler.set(alone(Job::example(0, 2, 1.0)));
        assert_eq!(claim(&scheduler, u32::MAX - 2), Ok((vec![0, 0], 0, u32::MAX - 2)));
        assert_eq!(claim(&scheduler, 10), Ok((vec![0, 0], u32::MAX - 2, 3)));
        assert_eq!(claim(&scheduler, 10), Ok((vec![1, 0], 0, 10)));
    }

    #[test]
    fn a_job_with_no_extranonce2_is_used_up_after_each_nonce_has_gone_out_once() {
        let scheduler = Scheduler::default();
        scheduler.set(alone(Job::example(0, 0, 1.0)));
        assert_eq!(claim(&scheduler, 100), Ok((vec![], 0, 100)));
        scheduler.set(alone(Job::example(1, 0, 1.0)));
        assert_eq!(claim(&scheduler, u32::MAX), Ok((vec![], 100, u32::MAX - 99)));
        assert_eq!(claim(&scheduler, u32::MAX), Ok((vec![], 0, 100)));
        assert_eq!(claim(&scheduler, 1), Err(NoWork::UsedUp));
        scheduler.set(alone(Job::example(1, 0, 8.0)));
        assert_eq!(claim(&scheduler, 1), Err(NoWork::UsedUp));
    }

    proptest! {
        #![proptest_config(adit_testing::seeded(200))]

        /// Jobs come back in any order, and claims are large enough to go round the small rings.
        #[test]
        fn no_header_goes_out_twice(steps in prop::collection::vec((0..4_u32, 0..3_u8, 1..=u32::MAX, 1..200), 1..20)) {
            let scheduler = Scheduler::default();
            let mut runs: HashMap<Header, Vec<(u64, u64)>> = HashMap::new();
            for (time, size, most, claims) in steps {
                scheduler.set(alone(Job::example(time, size, 1.0)));
                for work in (0..claims).map_while(|_| scheduler.claim(most).ok()) {
                    let start = u64::from(work.first.nonce());
                    let end = start + u64::from(work.count);
                    prop_assert!(end <= 1 << 32);
                    let earlier = runs.entry(work.first.with_nonce(0)).or_default();
                    prop_assert!(earlier.iter().all(|&(from, to)| to <= start || end <= from));
                    earlier.push((start, end));
                }
            }
        }
    }
}
