//! Worker processes. A GPU driver is loaded only in one of these, never in the main process,
//! because drivers abort in their compilers, trap while listing devices, and hang. Sensors are read in
//! them for the same reason.
//!
//! A worker is this same executable. It reads a [`Request`] on each line of its standard input and
//! writes a [`Reply`] on each marked line of its standard output, both as JSON. It ends as soon as
//! its input closes, which is how it follows a parent that was killed.

pub mod process;
mod remote;
mod serve;
pub mod stderr_tail;

pub use process::{Supervision, Worker};
pub use serve::serve;

use crate::bitecoin::device::{Merge, Run, Sift};
use crate::device::kernel_set::KernelSet;
use crate::hasher::{Findings, Scan};
use crate::scrypt::plan::Plan;
use crate::sensors::{Readings, Source};
use adit_common::fault::Fault;
use adit_gpu::{Adapter, Driver, Programs};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The hidden subcommand that makes the program a worker.
pub const COMMAND: &str = "worker";

/// Starts each reply. Drivers print to standard output too.
const MARK: &str = "\u{1e}adit ";

#[derive(Serialize, Deserialize)]
enum Request {
    List(Driver),
    Compile(Adapter, KernelSet),
    OpenScrypt(Adapter, Plan, Option<Programs>),
    /// Has no reply unless it fails.
    Start(Scan),
    Finish,
    Copy,
    Sense(Source),
    OpenBitecoin(Adapter, crate::bitecoin::gpu::Plan, Option<Programs>),
    Order(Order),
}

/// A call of a Bitecoin engine. The reply is the bytes of its result.
#[derive(Serialize, Deserialize)]
enum Order {
    Hash(Run),
    Sift(Sift),
    Merge(Merge),
    Places(Vec<Range<u32>>),
    Entries(usize, Vec<Range<u32>>),
}

#[derive(Serialize, Deserialize)]
enum Reply {
    /// Names the driver call that comes next. Each one has its own time limit.
    Doing(String),
    Listed(Vec<Adapter>),
    Compiled(Programs),
    Opened,
    Finished(Findings),
    Copied(f64),
    Sensed(Readings),
    /// Bytes in Base64. A solver reads megabytes against the clock, and hex takes ten times as long.
    Done(String),
    Failed(Fault),
}
