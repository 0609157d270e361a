//! Solo mining: blocks are made from a node's templates, and pay one address.
//!
//! [`client`] is the whole conversation, as a state machine with no I/O and no clock of its own.
//! The program gives it the node, the disk and the time.
//!
//! The invariant: a block that a device has found is on disk before anything else happens to it, and
//! leaves the disk only when the node has accepted it or has shown it to be stale. One that the node
//! calls invalid stays, under another name. If the disk fails, the block's hex is in the log.

pub mod aux_block;
pub mod block;
pub mod claim;
pub mod client;
pub mod config;
pub mod merged;
pub mod payout;
pub mod pending;
mod remedy;
pub mod rpc;
#[cfg(test)]
mod simulation;
pub mod template;
pub mod verdict;

pub use config::{AuxChain, Config, Login, Options};
