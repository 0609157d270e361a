//! Bitecoin on any [`Gpu`]. Each call is one submission, and is waited for.

use super::commands::{CHAINS, Commands, ENTRY_WORDS, PLACE_WORDS, TABLE_WORDS};
use super::device::{BitecoinDevice, Capacity, Entry, LISTS, Merge, Run, Sift, Source};
use adit_common::fault::Fault;
use adit_common::text;
use adit_common::u256::{U256, U256Ext};
use adit_engine::options::LaunchOptions;
use adit_gpu::{Adapter, BufferId, CommandList, Gpu, KernelId, Kind};
use adit_shaders::KernelForm;
use adit_shaders::bitecoin::{Kernels, Shape};
use bytemuck::cast_slice;
use serde::Serialize;
use std::fmt;
use std::ops::Range;

/// How a device runs Bitecoin.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Plan {
    pub shape: Shape,
    pub capacity: Capacity,
}

impl Plan {
    pub fn new(adapter: &Adapter, shape: Shape, options: LaunchOptions) -> Result<Self, Fault> {
        // On a slow device, a merge of longer lists would wake the system's watchdog.
        let most = match adapter.kind {
            Kind::Discrete => u64::MAX,
            Kind::Integrated => 128 << 20,
            Kind::Software => 32 << 20,
        };
        let bytes = adapter.memory_budget(options.bytes).min(most);
        Ok(Self { shape, capacity: Capacity::fitting(bytes, adapter.limits.buffer_bytes)? })
    }
}

/// The shape of `form` that is nearest to `options` and fits the device.
pub fn shape(form: KernelForm, adapter: &Adapter, options: LaunchOptions) -> Shape {
    let requested = options.worksize.map_or(128, std::num::NonZeroU32::get);
    let worksize = 1 << requested.min(adapter.limits.worksize).clamp(1, 1024).ilog2();
    Shape { form: form.unsplit(), worksize, wide: form != KernelForm::Plain && adapter.has_int64 }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, Shape { worksize, wide, .. }) =
            (text::bytes(self.capacity.bytes()), self.shape);
        write!(
            f,
            "up to {bytes} of memory, worksize {worksize}, {}-bit products",
            if wide { 64 } else { 32 }
        )
    }
}

pub struct GpuBitecoin {
    gpu: Box<dyn Gpu>,
    plan: Plan,
    kernels: Kernels<KernelId>,
    /// This is `None` while the buffers are not allocated.
    commands: Option<Commands>,
}

impl GpuBitecoin {
    pub fn new(mut gpu: Box<dyn Gpu>, plan: Plan) -> Result<Self, Fault> {
        let kernels = plan.shape.kernels().try_map(|kernel| gpu.build(&kernel))?;
        Ok(Self { gpu, plan, kernels, commands: None })
    }

    /// Allocates the buffers if they are not there.
    fn commands(&mut self) -> Result<&Commands, Fault> {
        let commands = self.commands.take().map_or_else(|| self.allocate(), Ok)?;
        Ok(self.commands.insert(commands))
    }

    fn allocate(&mut self) -> Result<Commands, Fault> {
        let Plan { shape, capacity } = self.plan;
        let mut allocate =
            |items: u32, words: u32| self.gpu.allocate(u64::from(items) * u64::from(words));
        Ok(Commands {
            worksize: shape.worksize,
            kernels: self.kernels,
            table: allocate(1, TABLE_WORDS)?,
            length: allocate(1, 1)?,
            places: allocate(capacity.places(), PLACE_WORDS)?,
            heads: allocate(capacity.places(), CHAINS)?,
            lists: (0..LISTS)
                .map(|list| allocate(capacity.entries(list), ENTRY_WORDS))
                .collect::<Result<_, _>>()?,
        })
    }

    /// # Safety
    ///
    /// The lengths and rooms in the launches, and the reads, have to lie within the capacity.
    unsafe fn run(
        &mut self,
        list: impl FnOnce(&Commands) -> CommandList,
    ) -> Result<Vec<u32>, Fault> {
        let list = list(self.commands()?);
        // SAFETY: the buffers were allocated for the capacity, and the caller vouches for the rest.
        unsafe { self.gpu.submit(&[list])? };
        self.gpu.collect()
    }

    fn read(
        &mut self,
        buffer: impl FnOnce(&Commands) -> BufferId,
        capacity: u32,
        words: u32,
        parts: &[Range<u32>],
    ) -> Result<Vec<u32>, Fault> {
        assert!(parts.iter().all(|part| part.end <= capacity), "a read is beyond its list");
        let buffer = buffer(self.commands()?);
        let reads =
            parts.iter().map(|part| (buffer, part.start * words..part.end * words)).collect();
        // SAFETY: the parts were checked above.
        unsafe { self.run(|_| CommandList { reads, ..CommandList::default() }) }
    }
}

impl BitecoinDevice for GpuBitecoin {
    fn capacity(&self) -> Capacity {
        self.plan.capacity
    }

    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault> {
        assert!(
            run.show.end <= run.count && run.count <= self.capacity().entries(0),
            "a run is too long"
        );
        // SAFETY: the run was checked above.
        let words = unsafe { self.run(|commands| commands.hash(run)) }?;
        Ok(cast_slice(&words).iter().copied().map(U256::from_limbs).collect())
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        assert!(
            sift.room <= self.capacity().places() && sift.count <= Sift::MAX_COUNT,
            "a sift is too long"
        );
        // SAFETY: the room was checked above.
        Ok(unsafe { self.run(|commands| commands.sift(sift)) }?[0])
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        let longest = match merge.from {
            Source::Places { .. } => self.capacity().places(),
            Source::Entries { list, .. } => self.capacity().entries(list),
        };
        assert!(
            merge.length <= longest && merge.room <= self.capacity().entries(merge.from.target()),
            "a merge is too long"
        );
        // SAFETY: the length and the room were checked above.
        Ok(unsafe { self.run(|commands| commands.merge(merge)) }?[0])
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        let words =
            self.read(|commands| commands.places, self.capacity().places(), PLACE_WORDS, parts)?;
        Ok(words.into_iter().step_by(PLACE_WORDS as usize).collect())
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        let words = self.read(
            |commands| commands.lists[list],
            self.capacity().entries(list),
            ENTRY_WORDS,
            parts,
        )?;
        Ok(cast_slice(&words).to_vec())
    }

    fn free_memory(&mut self) -> Result<(), Fault> {
        self.commands = None;
        self.gpu.free_buffers()
    }
}
