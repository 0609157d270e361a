//! The blocks that the node has not judged yet, and which of them is to be sent next.

use super::block::{Block, BlockHash};
use super::verdict::Check;
use crate::backoff::Backoff;
use crate::event::Receipt;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The longest wait after the node was not reached. It is short, because the node is the user's own and
/// may be back at once, and a waiting block goes stale.
pub const MAX_RECONNECT_WAIT: Duration = Duration::from_secs(4);
/// A block whose call has taken this long no longer holds up the next one that is found.
pub const SLOW_CALL: Duration = Duration::from_secs(2);
/// The most calls for blocks at once. With the call for the tip, they use all four threads of a node.
pub const MAX_UNDER_WAY: usize = 3;

/// Where a block is kept.
#[derive(PartialEq)]
pub enum Place {
    /// It is being saved, and nothing else may happen to it yet.
    Nowhere,
    File(PathBuf),
    /// It could not be saved, so its hex is in the log.
    Log,
}

/// The words that follow a block's name in a sentence.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "is saved in {}", path.display()),
            _ => f.write_str("is only in this log"),
        }
    }
}

/// The call that is under way for a block.
pub struct Attempt {
    pub call: u64,
    pub started: Instant,
    /// If this is set, the call asks about the block. Otherwise it submits the block.
    pub check: Option<Check>,
}

pub struct Pending {
    pub block: Arc<Block>,
    /// A damaged file gives neither of these.
    pub hash: Option<BlockHash>,
    pub parent: Option<BlockHash>,
    /// The id of its job, and its receipt. A block from an earlier run has neither.
    pub origin: Option<(String, Receipt)>,
    pub place: Place,
    pub attempt: Option<Attempt>,
    /// Since when it has been sent with no word from the node.
    pub unanswered_since: Option<Instant>,
    /// Whether the log has said that it waits.
    pub is_announced: bool,
    /// After a failure, when it is sent again.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Pending {
    pub fn new(block: Block, origin: Option<(String, Receipt)>, place: Place) -> Self {
        Self {
            hash: block.hash(),
            parent: block.parent(),
            block: Arc::new(block),
            origin,
            place,
            attempt: None,
            unanswered_since: None,
            is_announced: false,
            retry_at: None,
            backoff: Backoff::default(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.retry_at.is_some()
    }

    /// Whether it was found in this run and has not failed.
    fn is_fresh(&self) -> bool {
        self.origin.is_some() && !self.has_failed()
    }

    /// Counts a failure, after which it waits for no longer than `limit`.
    pub fn fail(&mut self, now: Instant, limit: Duration) {
        self.retry_at = Some(now + self.backoff.fail().min(limit));
    }

    /// Ends its wait, because the node may take it now.
    pub fn hurry(&mut self, now: Instant) {
        self.retry_at = self.retry_at.map(|at| at.min(now));
    }
}

/// The position of the block to send now, of those that `may_go`. `other_calls` are under way for no block
/// of the list.
///
/// Blocks that were just found go one at a time, because the first of two rivals may settle the
/// second. So do the others, lowest first, since each may build on the one before. Neither kind waits
/// for the other.
pub fn next_due(
    blocks: &[Pending],
    other_calls: usize,
    now: Instant,
    may_go: impl Fn(&Pending) -> bool,
) -> Option<usize> {
    let under_way = || blocks.iter().filter_map(|other| Some((other, other.attempt.as_ref()?)));
    let is_fresh_busy =
        under_way().any(|(other, attempt)| other.is_fresh() && now < attempt.started + SLOW_CALL);
    let is_other_busy = under_way().any(|(other, _)| !other.is_fresh());
    if under_way().count() + other_calls >= MAX_UNDER_WAY {
        return None;
    }
    let is_due = |pending: &Pending| {
        let is_busy = if pending.is_fresh() { is_fresh_busy } else { is_other_busy };
        pending.place != Place::Nowhere
            && pending.attempt.is_none()
            && !is_busy
            && pending.retry_at.is_none_or(|at| at <= now)
    };
    let due = blocks.iter().enumerate().filter(|(_, pending)| is_due(pending) && may_go(pending));
    due.min_by_key(|(_, pending)| (pending.retry_at, pending.block.height)).map(|(at, _)| at)
}
