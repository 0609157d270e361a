//! All that can be seen of a run.

use super::aux_chains::AuxChain;
use super::message::AfterRun;
use super::pools::{Pools, Strategy};
use super::stats::Stats;
use crate::scheduler::Offer;
use adit_protocol::job::Job;
use adit_protocol::upstream::Upstream;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What the user has decided before the run.
#[derive(Clone, Copy)]
pub struct Rules {
    pub strategy: Strategy,
    /// The run ends after this many accepted shares, or this many rounds.
    pub share_limit: Option<NonZeroU64>,
    /// The run ends after this many accepted blocks.
    pub block_limit: Option<NonZeroU64>,
    /// After each block of a node's chain, the devices idle for this long.
    pub block_interval: Option<Duration>,
    /// The run ends this long after the first device is ready.
    pub time_limit: Option<Duration>,
    pub status_interval: Duration,
}

/// The state of a run at one moment. Changing a copy of it changes nothing in the run.
#[derive(Clone)]
pub struct Snapshot {
    /// The name of the hash.
    pub algorithm: &'static str,
    pub rules: Rules,
    pub started: Instant,
    pub stats: Stats,
    pub pools: Pools,
    pub aux_chains: Vec<AuxChain>,
    /// While the devices idle for the [block interval](Rules::block_interval), when that ends.
    pub resting_until: Option<Instant>,
    /// What the devices are working on.
    pub offers: Vec<Offer>,
    /// How often the work has moved to a new block.
    pub blocks_seen: u64,
    /// Whether it is outside the hours in which the run may mine.
    pub is_off_hours: bool,
    /// What follows the run, once something has asked for its end.
    pub ending: Option<AfterRun>,
}

impl Snapshot {
    /// Whether the pool with this number gets work from the devices.
    pub fn is_active(&self, number: usize) -> bool {
        self.offers.iter().any(|offer| offer.pool == self.pools.list[number].id)
    }

    /// The first job that the devices are working on.
    pub fn job(&self) -> Option<&Arc<Job>> {
        self.offers.first()?.assignment.job()
    }

    /// Whether all its work is for nodes, so that every share is a block.
    pub fn is_solo(&self) -> bool {
        !self.pools.list.is_empty() && self.pools.list.iter().all(|pool| pool.upstream.is_node())
    }

    /// Whether the run plays rounds on exchanges, and does not look for shares.
    pub fn plays_rounds(&self) -> bool {
        self.pools.list.iter().any(|pool| matches!(pool.upstream, Upstream::Exchange(_)))
    }
}
