//! The one interface to an open GPU, whatever its API: build, allocate, submit and collect.

use crate::source::Source;
use adit_common::fault::Fault;
use adit_shaders::Kernel;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The fewest workgroups in a launch that any API guarantees.
pub const MAX_WORKGROUPS: u64 = 65_535;

/// lavapipe silently ends a thread's loops after 65,535 steps in all.
pub const MAX_LOOP_STEPS: u32 = 60_000;

/// This is called before each driver call that may crash or hang, with a description of that call.
pub type Progress = fn(&str);

/// Kernels and buffers are numbered in the order in which they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferId(pub usize);

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: KernelId,
    pub buffers: Vec<BufferId>,
    pub arguments: Vec<u32>,
    pub workgroups: u32,
}

/// Words that are written to the start of buffers, then launches that run one after another, and
/// then the words that are read back.
///
/// The lists of a submission share no buffer, so they run at the same time, launch for launch. A buffer
/// stays in the same list from one submission to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CommandList {
    pub writes: Vec<(BufferId, Vec<u32>)>,
    pub launches: Vec<Launch>,
    pub reads: Vec<(BufferId, Range<u32>)>,
}

impl CommandList {
    /// The writes that are not empty.
    pub(crate) fn uploads(&self) -> impl Iterator<Item = (BufferId, &[u8])> {
        let writes = self.writes.iter().filter(|(_, words)| !words.is_empty());
        writes.map(|(buffer, words)| (*buffer, bytemuck::cast_slice(words)))
    }

    /// The reads that are not empty, each as its buffer, its first byte and its length in bytes.
    pub(crate) fn copies(&self) -> impl Iterator<Item = (BufferId, u64, u64)> {
        let reads = self.reads.iter().filter(|(_, words)| !words.is_empty());
        reads.map(|(buffer, words)| (*buffer, 4 * u64::from(words.start), 4 * words.len() as u64))
    }

    pub fn bytes_read(&self) -> u64 {
        self.copies().map(|(_, _, bytes)| bytes).sum()
    }
}

/// An open GPU. Its kernels last until it is dropped.
pub trait Gpu: Send {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault>;

    /// Nothing checks that `source` stays within its buffers or that its loops end.
    fn build_source(&mut self, source: &Source) -> Result<KernelId, Fault>;

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault>;

    /// Frees every buffer, and their numbers start again. Every submission has to be collected first.
    fn free_buffers(&mut self) -> Result<(), Fault>;

    /// Queues work, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// Every buffer has to be long enough for the writes, launches and reads that use it.
    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault>;

    /// Waits for the oldest submission, and returns all the words that it read, in order.
    fn collect(&mut self) -> Result<Vec<u32>, Fault>;
}
