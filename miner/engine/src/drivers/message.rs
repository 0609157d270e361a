//! What a worker and its parent say to each other.
//!
//! A worker is the same executable as its parent. It reads a [`Request`] on each line of its standard
//! input, and writes a [`Reply`] on each marked line of its standard output, both as JSON. It knows no
//! hash: the parent traces the kernels and plans the launches.

use crate::sensors::{Readings, Source};
use adit_common::fault::Fault;
use adit_gpu::{Adapter, BufferId, CommandList, Driver, KernelId, Programs};
use adit_shaders::{Kernel, KernelForm};
use serde::{Deserialize, Serialize};

/// Starts each reply, because drivers print to standard output too.
pub const MARK: &str = "\u{1e}adit ";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Asks for wgpu's log from now on. It has no reply.
    ForwardLog,
    List(Driver),
    Compile(Adapter, KernelForm, Vec<Kernel>),
    Open(Adapter, KernelForm, Option<Programs>),
    Build(Kernel),
    BuildSource(adit_gpu::Source),
    Allocate(u64),
    FreeBuffers,
    /// It has no reply unless it fails.
    Submit(Vec<CommandList>),
    Collect,
    Sense(Source),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// Names the driver call that comes next. Each call has its own time limit.
    Doing(String),
    /// A line of wgpu's log.
    Logged(String),
    Listed(Vec<Adapter>),
    Compiled(Programs),
    Opened,
    Built(KernelId),
    Allocated(BufferId),
    Freed,
    /// The words in Base64. A solver reads megabytes against the clock, and hex takes ten times as long.
    Collected(String),
    Sensed(Readings),
    Failed(Fault),
}
