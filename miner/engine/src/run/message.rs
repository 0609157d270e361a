//! What goes into the engine and what comes out of it. A pool is named by its id, which never changes,
//! and a device by its number.

use super::health::Trouble;
use crate::context::Status;
use crate::limits::Limits;
use crate::options::Intensity;
use adit_protocol::event::{AuxNews, Event as UpstreamEvent};
use adit_protocol::pow::Difficulty;
use adit_protocol::upstream::Upstream;
use adit_protocol::url::Address;
use std::time::Duration;

/// What the program does after a run that has ended well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterRun {
    Exit,
    Restart,
}

/// What the user wants changed. A command for a pool or a device that is not there is ignored.
pub enum Command {
    AddPool {
        upstream: Box<Upstream>,
        quota: u32,
    },
    /// The last pool cannot be removed.
    RemovePool(usize),
    SetPoolEnabled {
        pool: usize,
        is_enabled: bool,
    },
    /// Gives these pools the highest priorities, in this order, and moves to the first if it is up.
    PreferPools(Vec<usize>),
    /// Gives these pools the highest priorities, in this order, and leaves the choice to the strategy.
    OrderPools(Vec<usize>),
    SetPaused {
        device: usize,
        is_paused: bool,
    },
    SetIntensity {
        device: usize,
        intensity: Intensity,
    },
    /// It has an effect only in a run that reads the sensors.
    SetLimits {
        device: usize,
        limits: Limits,
    },
    /// Says whether it is outside the hours in which the run may mine.
    SetOffHours(bool),
    /// Resets every count, and the clock.
    ZeroCounts,
    ZeroBestShare,
    End(AfterRun),
}

/// Something that has happened in the run.
#[derive(Debug)]
pub enum Event {
    DeviceStarting(usize),
    Device {
        number: usize,
        status: Status,
    },
    Connecting {
        pool: usize,
    },
    /// A pool, a node or an exchange has reported this. The snapshot already counts it.
    Upstream {
        pool: usize,
        event: UpstreamEvent,
    },
    /// News of a block that was found solo. It comes even after its node has been removed.
    Block {
        node: Address,
        news: String,
        /// Whether `news` holds the only copy of the block, so that it must not be lost.
        is_only_copy: bool,
    },
    /// News from an aux node. The snapshot already counts it.
    Aux {
        node: Address,
        news: AuxNews,
    },
    /// A pool is of no use, so the others get its work for a while.
    Suspended {
        pool: usize,
        trouble: Trouble,
        length: Duration,
    },
    /// The devices now work for these pools.
    Switched(Vec<usize>),
    /// The devices now work at this difficulty for this pool.
    Difficulty {
        pool: usize,
        difficulty: Difficulty,
    },
    /// The work now builds on another block.
    NewBlock,
    /// The run has left (true) or entered (false) the hours in which it may mine.
    OffHours(bool),
    /// Another [status interval](super::Rules::status_interval) has passed.
    StatusDue,
}

/// What the owner of the connections has to do.
pub enum Action {
    Connect {
        pool: usize,
        upstream: Box<Upstream>,
    },
    /// Drop the connection, and make another.
    Reconnect(usize),
    Disconnect(usize),
}
