//! What a pool, a node or an exchange tells the miner, and what becomes of a share.

use crate::job::{AuxWork, Job, Prize, Share};
use crate::pow::{Difficulty, Digest, Header, Target};
use crate::round::{Ending, Round};
use crate::url::Address;
use std::sync::Arc;
use std::time::Duration;

/// What happens at a pool, a node or an exchange. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    /// The connection is made. The text names the server, and the user or the chain.
    Connected(String),
    Job(Arc<Job>),
    /// The last job is of no more use, and there is no other yet.
    NoJob,
    /// A node's chain has a new block, which is none of those that await their verdicts.
    NewTip {
        hash: [u8; 32],
        height: u32,
    },
    /// News from the aux node at this address.
    Aux(Address, AuxNews),
    Verdict(Receipt, Verdict),
    /// An exchange has begun a round. Its client sends the round's best bid in time by itself.
    RoundBegun(Arc<Round>),
    RoundEnded(Box<Ending>),
    Notice(String),
    /// News of a block that was found solo, or of what keeps one from being found. It is never left out of the log.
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

/// What happens on a chain that is merge-mined.
#[derive(Debug)]
pub enum AuxNews {
    Connecting,
    /// `is_first` says that the node has just come up.
    Work {
        work: Arc<AuxWork>,
        is_first: bool,
    },
    /// The node gives no work. It is asked again, unless the reason `is_final`.
    Lost {
        why: String,
        is_final: bool,
    },
    /// News of a block that was found.
    Block(String),
    Verdict(Box<Receipt>, Verdict),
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
    /// Only a block for a node has one.
    pub prize: Option<Prize>,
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
        let (job, prize) = (&share.job, share.job.body.as_ref().map(|body| body.prize));
        // A merged job's own target may be that of an aux chain.
        let own = prize.map(|_| Target::from_nbits(job.template.nbits));
        Self {
            device: share.device,
            header: share.header(),
            digest: share.digest,
            target: own.unwrap_or(job.target),
            difficulty: job.difficulty,
            meets_block_target: share.meets_block_target(),
            prize,
        }
    }
}
