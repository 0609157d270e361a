//! GPUs. wgpu and OpenCL sit behind one small interface, [`Gpu`], and the rest is written once.
//!
//! [`list`] and [`open`] load a driver, so only a worker process may call them.

pub mod adapter;
pub mod backend;
pub mod binary;
pub mod bitecoin;
pub mod opencl;
pub mod pace;
pub mod plan;
mod scrypt;
#[cfg(test)]
mod tests;
#[cfg(not(target_vendor = "apple"))]
pub mod vulkan;
mod wgpu;

pub use adapter::{Adapter, Driver, Kind};
pub use backend::Backend;
pub use scrypt::GpuScrypt;

use adit_common::fault::Fault;
use adit_shaders::{Form, Kernel};
use std::ops::Range;

/// Is told of each driver call that may crash or hang before it is made.
pub type Progress = fn(&str);

/// The kernels of one algorithm in one shape.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub enum KernelSet {
    Scrypt(adit_shaders::scrypt::Shape),
    Bitecoin(adit_shaders::bitecoin::Shape),
}

impl KernelSet {
    pub fn form(self) -> Form {
        match self {
            Self::Scrypt(shape) => shape.form,
            Self::Bitecoin(shape) => shape.form,
        }
    }

    pub fn trace(self) -> Vec<Kernel> {
        match self {
            Self::Scrypt(shape) => shape.kernels().into(),
            Self::Bitecoin(shape) => shape.kernels().into_vec(),
        }
    }
}

/// Kernels and buffers are numbered in the order in which they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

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
/// stays with the same commands from one submission to the next.
#[derive(Default)]
pub struct CommandList {
    pub writes: Vec<(BufferId, Vec<u32>)>,
    pub launches: Vec<Launch>,
    pub reads: Vec<(BufferId, Range<u32>)>,
}

impl CommandList {
    /// The writes that are not empty.
    fn uploads(&self) -> impl Iterator<Item = (BufferId, &[u8])> {
        let writes = self.writes.iter().filter(|(_, words)| !words.is_empty());
        writes.map(|(buffer, words)| (*buffer, bytemuck::cast_slice(words)))
    }

    /// The reads that are not empty, each as its buffer, its first byte and its length in bytes.
    fn copies(&self) -> impl Iterator<Item = (BufferId, u64, u64)> {
        let reads = self.reads.iter().filter(|(_, words)| !words.is_empty());
        reads.map(|(buffer, words)| (*buffer, 4 * u64::from(words.start), 4 * words.len() as u64))
    }

    fn bytes_read(&self) -> u64 {
        self.copies().map(|(_, _, bytes)| bytes).sum()
    }
}

/// An open GPU. Kernels and buffers last as long as the process.
pub trait Gpu {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault>;

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault>;

    /// Queues work, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// Every buffer has to be long enough for the writes, launches and reads that use it.
    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault>;

    /// Waits for the oldest submission, and gives all the words that it read, in order.
    fn collect(&mut self) -> Result<Vec<u32>, Fault>;
}

/// The devices that `driver` offers.
pub fn list(driver: &Driver, progress: Progress) -> Result<Vec<Adapter>, Fault> {
    match driver {
        Driver::OpenCl { library } => opencl::list(library, progress),
        &Driver::Wgpu(api) => wgpu::list(api, progress),
    }
}

/// Opens a device for kernels of `form`. An OpenCL one loads `programs`, if given, instead of
/// compiling.
pub fn open(
    adapter: &Adapter,
    form: Form,
    programs: Option<binary::Programs>,
    progress: Progress,
) -> Result<Box<dyn Gpu>, Fault> {
    Ok(match adapter.driver {
        Driver::OpenCl { .. } => Box::new(opencl::Device::open(adapter, form, programs, progress)?),
        Driver::Wgpu(_) => Box::new(wgpu::Device::open(adapter, form, progress)?),
    })
}
