//! Worker processes. A GPU driver is loaded only in one of these, never in the main process,
//! because drivers abort in their compilers, trap while listing devices, and hang.
//!
//! A worker is this same executable. It reads a [`Request`] on each line of its standard input and
//! writes a [`Reply`] on each marked line of its standard output, both as JSON. It ends as soon as
//! its input closes, which is how it follows a parent that was killed.

mod last_words;
mod process;
mod serve;

pub use process::{Supervision, Worker};
pub use serve::serve;

use crate::fault::Fault;
use crate::gpu::binary::Programs;
use crate::gpu::plan::Plan;
use crate::gpu::{Driver, Route};
use crate::hasher::{Findings, Scan};
use adit_shaders::scrypt::Shape;
use serde::{Deserialize, Serialize};

/// The hidden subcommand that makes the program a worker.
pub const COMMAND: &str = "worker";

/// Starts each reply. Drivers print to standard output too.
const MARK: &str = "\u{1e}adit ";

#[derive(Serialize, Deserialize)]
enum Request {
    List(Driver),
    Compile(Route, Shape),
    Open(Route, Plan, Option<Programs>),
    /// Has no reply unless it fails.
    Start(Scan),
    Finish,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    /// Names the driver call that comes next. Each one has its own time limit.
    Doing(String),
    Listed(Vec<Route>),
    Compiled(Programs),
    Opened,
    Finished(Findings),
    Failed(Fault),
}
