//! What a pool or a node tells the miner, and what becomes of a share.

use crate::job::{Job, Share};
use crate::pow::{Difficulty, Digest, Target};
use std::sync::Arc;
use std::time::Duration;

/// What happens at a pool or node. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    /// The text says as whom, or to what.
    Connected(String),
    Job(Arc<Job>),
    Verdict(Receipt, Verdict),
    Notice(String),
    /// News of a block that was found solo. It is never left out of the log.
    Block(String),
    /// News that holds the only copy of a block.
    UnsavedBlock(String),
    /// The pool or node still gives jobs, but has stopped answering shares.
    Stalled,
    /// Whether shares are coming faster than the pool takes them. It is told when that changes.
    Congested(bool),
    /// It will not be tried again, for this reason.
    GaveUp(String),
    /// The connection failed or ended, and another will be tried.
    Lost {
        why: String,
        retry_in: Duration,
        /// Whether the next one may take shares for this one's jobs.
        may_resume: bool,
    },
}

/// What is kept of a share until the pool has answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    pub device: usize,
    pub digest: Digest,
    pub difficulty: Difficulty,
    pub meets_block_target: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted {
        after: Duration,
    },
    Rejected {
        reason: String,
        for_low_difficulty: bool,
    },
    /// The pool no longer knew the job.
    Stale {
        reason: String,
    },
    /// It was not sent, because its job had ended.
    Discarded,
    Unanswered,
}

impl Receipt {
    pub fn of(share: &Share) -> Self {
        let meets_block_target = share.digest.meets(Target::from_nbits(share.job.template.nbits));
        Self {
            device: share.device,
            digest: share.digest,
            difficulty: share.job.difficulty,
            meets_block_target,
        }
    }
}
