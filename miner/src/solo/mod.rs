//! Solo mining: blocks are made from a node's templates, and pay one address.
//!
//! [`client`] is the whole conversation, as a state machine with no I/O and no clock of its own.
//! [`driver`] gives it the node, the disk and the time.
//!
//! The invariant: a block that a device has found is on disk before anything else happens to it, and
//! leaves the disk only when the node has accepted it or has shown it to be stale. One that the node
//! calls invalid stays, under another name. If the disk fails, the block's hex is in the log.

pub mod block;
pub mod client;
mod driver;
pub mod folder;
pub mod http;
pub mod payout;
pub mod pending;
pub mod rpc;
#[cfg(test)]
mod simulation;
pub mod template;
pub mod verdict;

pub use driver::run;

use crate::net::Address;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Config {
    pub address: Address,
    pub login: Login,
    pub options: Options,
    pub retries: Option<u32>,
}

#[derive(Clone)]
pub enum Login {
    /// `USER:PASSWORD`
    Password(String),
    /// A file with the same in it, which changes whenever the node starts.
    Cookie(PathBuf),
}

#[derive(Clone)]
pub struct Options {
    pub payout: String,
    /// Text for the coinbase, of up to [`Self::MAX_SIGNATURE`] bytes.
    pub signature: String,
    pub cookie: Option<PathBuf>,
    /// Where blocks are kept until the node has them.
    pub folder: PathBuf,
}

impl Options {
    /// The coinbase's script has 100 bytes, and the height and the extranonce need some.
    pub const MAX_SIGNATURE: usize = 75;
}
