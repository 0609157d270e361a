//! The jobs that a pool still takes shares for, and the difficulty that it holds each of them to.

use crate::job::{Job, Share};
use crate::pow::Difficulty;
use std::collections::VecDeque;
use std::sync::Arc;

/// Shares are sent for this many of the latest jobs, if none of them said that it was clean.
pub const MAX_LIVE_JOBS: usize = 16;

/// Each job is kept with the highest difficulty that the pool has named since. The newest is last.
#[derive(Clone, Debug, Default)]
pub struct LiveJobs(VecDeque<(Arc<Job>, Difficulty)>);

impl LiveJobs {
    pub fn newest(&self) -> Option<&Arc<Job>> {
        self.0.back().map(|(job, _)| job)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Keeps only the jobs that build on `block`.
    pub fn keep_on(&mut self, block: [u8; 32]) {
        self.0.retain(|(job, _)| job.template.previous_block == block);
    }

    pub fn add(&mut self, job: Job) {
        // A name that is used again no longer stands for the work that it had.
        self.0.retain(|(live, _)| live.fingerprint != job.fingerprint && live.id != job.id);
        self.0.drain(..(self.0.len() + 1).saturating_sub(MAX_LIVE_JOBS));
        let difficulty = job.difficulty;
        self.0.push_back((Arc::new(job), difficulty));
    }

    /// Holds the shares of every job to at least `least`.
    pub fn raise_to(&mut self, least: Difficulty) {
        let lower = self.0.iter_mut().filter(|(_, difficulty)| *difficulty < least);
        lower.for_each(|(_, difficulty)| *difficulty = least);
    }

    /// The job to send `share` under and the difficulty that it counts for, if the pool would take it.
    /// The pool may have sent the same work again since, under another name or difficulty.
    pub fn taking(&self, share: &Share) -> Option<(&Job, Difficulty)> {
        let (job, difficulty) = self.0.iter().find(|(live, _)| {
            live.fingerprint == share.job.fingerprint && live.extranonce == share.job.extranonce
        })?;
        let target = if *difficulty == job.difficulty { job.target } else { difficulty.target() };
        share.digest.meets(target).then_some((job, *difficulty))
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.0.len()
    }
}
