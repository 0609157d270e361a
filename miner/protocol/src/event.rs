//! What a pool, a node or an exchange tells the miner, and what becomes of a share.

use crate::job::{Job, Share};
use crate::pow::{Difficulty, Digest, Header, Target};
use crate::round::{Ending, Round};
use std::sync::Arc;
use std::time::Duration;

/// What happens at a pool, a node or an exchange. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    /// The connection is made. The text names the server, and the user or the chain.
    Connected(String),
    Job(Arc<Job>),
    Verdict(Receipt, Verdict),
    /// An exchange has begun a round. Its client sends the round's best bid in time by itself.
    RoundBegun(Arc<Round>),
    RoundEnded(Box<Ending>),
    Notice(String),
    /// News of a block that was found solo. It is never left out of the log.
    Block(String),
    /// News that holds the only copy of a block.
    UnsavedBlock(String),
    /// The pool or node still gives jobs, but has stopped answering shares.
    Stalled,
    /// Whether shares are coming faster than the pool takes them. It is sent each time that this changes.
    Congested(bool),
    /// It will not be tried again, for this reason.
    GaveUp(String),
    /// The connection failed or ended, and another will be tried.
    Lost {
        why: String,
        retry_in: Duration,
        /// Whether the next connection may take shares for the jobs of this one.
        may_resume: bool,
    },
}

/// What is kept of a share until the pool has answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    pub device: usize,
    pub header: Header,
    pub digest: Digest,
    pub difficulty: Difficulty,
    pub target: Target,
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
            header: share.job.header(&share.extranonce2).with_nonce(share.nonce),
            digest: share.digest,
            target: share.job.target,
            difficulty: share.job.difficulty,
            meets_block_target,
        }
    }
}
