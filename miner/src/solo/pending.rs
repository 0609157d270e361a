//! The blocks that the node has not judged yet, and which of them is to be sent next.

use super::block::{Block, BlockHash};
use super::verdict::Check;
use crate::net::Backoff;
use crate::upstream::Receipt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A node that was not reached is the user's own and may be back at once, while a block goes stale.
pub const MAX_RECONNECT_WAIT: Duration = Duration::from_secs(4);

/// Where a block is kept.
#[derive(PartialEq)]
pub enum Place {
    /// It is being saved, and nothing else may happen to it yet.
    Nowhere,
    File(PathBuf),
    /// It could not be saved, so its hex is in the log.
    Log,
}

/// The call that is under way for a block.
pub struct Attempt {
    pub call: u64,
    pub started: Instant,
    /// With this the call is a look-up, and without it the submission.
    pub check: Option<Check>,
}

pub struct Pending {
    pub block: Arc<Block>,
    pub parent: Option<BlockHash>,
    /// The id of its job, and its receipt. A block from an earlier run has neither.
    pub origin: Option<(String, Receipt)>,
    pub place: Place,
    pub attempt: Option<Attempt>,
    /// Whether the log has said that it waits.
    pub is_announced: bool,
    /// After a failure, when it is sent again.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Pending {
    pub fn new(block: Block, origin: Option<(String, Receipt)>, place: Place) -> Self {
        Self {
            parent: block.parent(),
            block: Arc::new(block),
            origin,
            place,
            attempt: None,
            is_announced: false,
            retry_at: None,
            backoff: Backoff::default(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.retry_at.is_some()
    }

    /// Counts a failure, after which it waits for no longer than `limit`.
    pub fn fail(&mut self, now: Instant, limit: Duration) {
        self.retry_at = Some(now + self.backoff.fail().min(limit));
    }

    /// Ends its wait, because the node may take it now.
    pub fn hurry(&mut self, now: Instant) {
        self.retry_at = self.retry_at.map(|at| at.min(now));
    }

    /// Where it is kept, as the end of a sentence.
    pub fn whereabouts(&self) -> String {
        match &self.place {
            Place::File(path) => format!("is saved in {}", path.display()),
            _ => "is only in this log".into(),
        }
    }
}

/// The position of the block to send now, of those that `may_go`.
///
/// One new block and one that has failed may be under way at a time, so a block that the node chokes
/// on holds up no new one. New blocks go lowest first, since each may build on the one before.
pub fn next_due(
    blocks: &[Pending],
    now: Instant,
    may_go: impl Fn(&Pending) -> bool,
) -> Option<usize> {
    let is_busy = [false, true].map(|has_failed| {
        blocks.iter().any(|other| other.attempt.is_some() && other.has_failed() == has_failed)
    });
    let is_due = |pending: &Pending| {
        pending.place != Place::Nowhere
            && !is_busy[usize::from(pending.has_failed())]
            && pending.retry_at.is_none_or(|at| at <= now)
    };
    let due = blocks.iter().enumerate().filter(|(_, pending)| is_due(pending) && may_go(pending));
    due.min_by_key(|(_, pending)| (pending.retry_at, pending.block.height)).map(|(at, _)| at)
}
