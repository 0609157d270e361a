//! The state of a mining run, and its one owner.
//!
//! The [`Engine`] has no thread and no socket. It is given what the devices and the pools report, and
//! the user's [`Command`]s. Out of it come [`Event`]s for the views, and [`Action`]s for whoever holds
//! the connections. A view reads a [`Snapshot`], through which it can change nothing.

mod aux_chains;
mod availability;
mod engine;
mod health;
mod message;
mod pools;
mod snapshot;
mod stats;
#[cfg(test)]
mod tests;

pub use aux_chains::AuxChain;
pub use availability::{Availability, NoUsableDevice};
pub use engine::{Engine, Failure};
pub use health::Trouble;
pub use message::{Action, AfterRun, Command, Event};
pub use pools::{Pool, Pools, Strategy};
pub use snapshot::{Rules, Snapshot};
pub use stats::{Counts, DeviceStats, State, Stats};
