//! Bitecoin on any [`Gpu`]. Each call is one submission, and is waited for.

use super::device::{self, BitecoinDevice, Capacity, Entry, LISTS, Merge, Run, Sift, Source};
use adit_common::fault::Fault;
use adit_common::text;
use adit_common::u256::{U256, U256Ext};
use adit_engine::options::LaunchOptions;
use adit_gpu::{
    Adapter, BufferId, CommandList, Gpu, KernelId, Kind, Launch, MAX_LOOP_STEPS, MAX_WORKGROUPS,
};
use adit_shaders::Form;
use adit_shaders::bitecoin::{FIRST_ROW, Kernels, ROWS, Shape};
use adit_shared::bitecoin::{ROW_WORDS, Sieve};
use bytemuck::cast_slice;
use serde::Serialize;
use std::fmt;
use std::num::Wrapping;
use std::ops::Range;

const ENTRY_WORDS: u32 = 8;
const PLACE_WORDS: u32 = 2;
/// Chains for each item of a merge. With more, fewer items meet others that they do not match.
const CHAINS: u32 = 2;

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
pub fn shape(form: Form, adapter: &Adapter, options: LaunchOptions) -> Shape {
    let requested = options.worksize.map_or(128, std::num::NonZeroU32::get);
    let worksize = 1 << requested.min(adapter.limits.worksize).clamp(1, 1024).ilog2();
    Shape { form, worksize, wide: form == Form::Tuned && adapter.has_int64 }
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
    table: BufferId,
    length: BufferId,
    places: BufferId,
    heads: BufferId,
    lists: Vec<BufferId>,
}

impl GpuBitecoin {
    pub fn new(mut gpu: Box<dyn Gpu>, plan: Plan) -> Result<Self, Fault> {
        let kernels = plan.shape.kernels().try_map(|kernel| gpu.build(&kernel))?;
        let mut allocate =
            |items: u32, words: u32| gpu.allocate(u64::from(items) * u64::from(words));
        let places = plan.capacity.places();
        Ok(Self {
            table: allocate(1, FIRST_ROW + ROWS * ROW_WORDS as u32)?,
            length: allocate(1, 1)?,
            places: allocate(places, PLACE_WORDS)?,
            heads: allocate(places, CHAINS)?,
            lists: (0..LISTS)
                .map(|list| allocate(plan.capacity.entries(list), ENTRY_WORDS))
                .collect::<Result<_, _>>()?,
            gpu,
            plan,
            kernels,
        })
    }

    /// The launches that give each of `items` a thread.
    fn launches(
        &self,
        kernel: KernelId,
        items: u32,
        buffers: &[BufferId],
        arguments: &[u32],
    ) -> Vec<Launch> {
        let worksize = self.plan.shape.worksize;
        let most = MAX_WORKGROUPS as u32 * worksize;
        let launch = |first: u32| Launch {
            kernel,
            buffers: buffers.to_vec(),
            arguments: [&[first, items], arguments].concat(),
            workgroups: most.min(items - first).div_ceil(worksize),
        };
        (0..items).step_by(most as usize).map(launch).collect()
    }

    /// # Safety
    ///
    /// The lengths and rooms in the launches, and the reads, have to lie within the capacity.
    unsafe fn run(&mut self, commands: CommandList) -> Result<Vec<u32>, Fault> {
        // SAFETY: the buffers were allocated for the capacity, and the caller vouches for the rest.
        unsafe { self.gpu.submit(&[commands])? };
        self.gpu.collect()
    }

    /// Runs launches that add to a list of `length` items, and returns its new length.
    ///
    /// # Safety
    ///
    /// The same as for [`Self::run`].
    unsafe fn append(
        &mut self,
        table: Vec<u32>,
        length: u32,
        launches: Vec<Launch>,
    ) -> Result<u32, Fault> {
        let writes = vec![(self.table, table), (self.length, vec![length])];
        // SAFETY: the caller vouches for the launches.
        Ok(unsafe { self.run(CommandList { writes, launches, reads: vec![(self.length, 0..1)] }) }?
            [0])
    }

    fn read(
        &mut self,
        buffer: BufferId,
        capacity: u32,
        words: u32,
        parts: &[Range<u32>],
    ) -> Result<Vec<u32>, Fault> {
        assert!(parts.iter().all(|part| part.end <= capacity), "a read is beyond its list");
        let reads =
            parts.iter().map(|part| (buffer, part.start * words..part.end * words)).collect();
        // SAFETY: the parts were checked above.
        unsafe { self.run(CommandList { reads, ..CommandList::default() }) }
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
        let (numbers, hash) = ([self.lists[0]], run.hash);
        let seed = adit_shared::bitecoin::seed(hash.origin.map(Wrapping), Wrapping(run.first))
            .map(|limb| limb.0);
        let mut launches = self.launches(self.kernels.seed, run.count, &numbers, &seed);
        for done in (0..hash.steps).step_by(MAX_LOOP_STEPS as usize) {
            let arguments =
                [&[MAX_LOOP_STEPS.min(hash.steps - done)], &hash.multiplier[..]].concat();
            launches.extend(self.launches(self.kernels.steps, run.count, &numbers, &arguments));
        }
        let reads = vec![(numbers[0], run.show.start * ENTRY_WORDS..run.show.end * ENTRY_WORDS)];
        // SAFETY: the run was checked above.
        let words = unsafe { self.run(CommandList { launches, reads, ..CommandList::default() }) }?;
        Ok(cast_slice(&words).iter().copied().map(U256::from_limbs).collect())
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        assert!(
            sift.room <= self.capacity().places() && sift.count <= Sift::MAX_COUNT,
            "a sift is too long"
        );
        let mut table = device::words(&sift.pairing);
        table.resize(FIRST_ROW as usize, 0);
        table.extend(sift.table().as_flattened());
        let kernel = match sift.sieve {
            Sieve::Bases => self.kernels.sift_bases,
            Sieve::Differences => self.kernels.sift_differences,
        };
        let launches = self.launches(
            kernel,
            sift.count.div_ceil(ROWS),
            &[self.table, self.places, self.length],
            &[sift.first, sift.count, sift.limit, sift.room],
        );
        // SAFETY: the room was checked above.
        unsafe { self.append(table, sift.length, launches) }
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        let (&Merge { length, room, .. }, kernels, capacity) =
            (merge, self.kernels, self.capacity());
        let (link, join, buffers, arguments, table, longest) = match merge.from {
            Source::Places { pairing, mask, limit } => {
                let (buffers, table) = (
                    vec![self.table, self.places],
                    [device::words(&pairing), mask.into(), vec![limit]].concat(),
                );
                (
                    kernels.link_places,
                    kernels.join_places,
                    buffers,
                    Vec::new(),
                    table,
                    capacity.places(),
                )
            }
            Source::Entries { list, mask, flip } => {
                let (buffers, arguments) = (vec![self.lists[list]], [mask, flip].concat());
                (
                    kernels.link_entries,
                    kernels.join_entries,
                    buffers,
                    arguments,
                    Vec::new(),
                    capacity.entries(list),
                )
            }
        };
        let target = merge.from.target();
        assert!(length <= longest && room <= capacity.entries(target), "a merge is too long");
        let pass = |kernel, more: &[BufferId], last| {
            self.launches(
                kernel,
                length,
                &[&buffers, more].concat(),
                &[&arguments[..], &[last]].concat(),
            )
        };
        let mut launches = self.launches(kernels.clear, CHAINS * length, &[self.heads], &[]);
        launches.extend(pass(link, &[self.heads], CHAINS * length));
        launches.extend(pass(join, &[self.lists[target], self.length], room));
        // SAFETY: the length and the room were checked above.
        unsafe { self.append(table, 0, launches) }
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        let words = self.read(self.places, self.capacity().places(), PLACE_WORDS, parts)?;
        Ok(words.into_iter().step_by(PLACE_WORDS as usize).collect())
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        let words =
            self.read(self.lists[list], self.capacity().entries(list), ENTRY_WORDS, parts)?;
        Ok(cast_slice(&words).to_vec())
    }
}
