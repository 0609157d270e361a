//! Measures a GPU's arithmetic and its bandwidth, in about a tenth of a second.

use crate::gap::Rates;
use adit_common::fault::Fault;
use adit_gpu::{Adapter, CommandList, Gpu, Kind, Launch, MAX_LOOP_STEPS, MAX_WORKGROUPS};
use adit_shaders::scrypt::{COPIED_QUADS, KernelShape, STATE_WORDS, memory_probe};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// A submission that takes this long counts, since its overhead is then small.
const ENOUGH: Duration = Duration::from_millis(10);

/// It takes no more than `budget` bytes, and frees them again.
pub fn rates(
    gpu: &mut dyn Gpu,
    adapter: &Adapter,
    shape: KernelShape,
    budget: u64,
) -> Result<Rates, Fault> {
    let shape = KernelShape { lookup_gap: NonZeroU32::MIN, ..shape };
    let bytes = bandwidth(gpu, adapter, budget)?;
    gpu.free_buffers()?;
    let block_mixes = arithmetic(gpu, adapter, shape, budget)?;
    gpu.free_buffers()?;
    Ok(Rates { block_mixes, bytes })
}

fn bandwidth(gpu: &mut dyn Gpu, adapter: &Adapter, budget: u64) -> Result<f64, Fault> {
    // This is several times the largest cache of such a device.
    let wanted = if adapter.kind == Kind::Discrete { 512 << 20 } else { 64 << 20 };
    let bytes = 1_u64 << budget.min(adapter.limits.buffer_bytes).clamp(32, wanted).ilog2();
    // In smaller workgroups a launch is so short that the pause after it counts.
    let worksize = adapter.limits.worksize.min(128);
    let (kernel, pad) = (gpu.build(&memory_probe(worksize))?, gpu.allocate(bytes / 4)?);
    let launches = |workgroups: u32| {
        let launch = |first: u32| Launch {
            kernel,
            buffers: vec![pad],
            arguments: vec![(bytes / 32 - 1) as u32],
            workgroups: (workgroups - first).min(MAX_WORKGROUPS as u32),
        };
        (0..workgroups).step_by(MAX_WORKGROUPS as usize).map(launch).collect()
    };
    // SAFETY: the kernel wraps each place around to the first half of the buffer.
    let workgroups = unsafe { per_second(gpu, 64..=1 << 24, launches)? };
    Ok(workgroups * f64::from(32 * COPIED_QUADS * worksize))
}

fn arithmetic(
    gpu: &mut dyn Gpu,
    adapter: &Adapter,
    shape: KernelShape,
    budget: u64,
) -> Result<f64, Fault> {
    let usual_units = if adapter.kind == Kind::Discrete { 64 } else { 8 };
    let hashes = 1024 * u64::from(adapter.limits.compute_units.unwrap_or(usual_units));
    let hashes = hashes.min(budget.min(adapter.limits.buffer_bytes) / u64::from(4 * STATE_WORDS));
    let workgroups = (hashes / u64::from(shape.worksize)).clamp(1, MAX_WORKGROUPS) as u32;
    let hashes = workgroups * shape.worksize;
    let kernel = gpu.build(&shape.arithmetic_probe())?;
    let buffers = vec![gpu.allocate((hashes * STATE_WORDS).into())?, gpu.allocate(4)?];
    let launches = |steps| {
        vec![Launch { kernel, buffers: buffers.clone(), arguments: vec![0, steps], workgroups }]
    };
    // SAFETY: each hash has its words in the first buffer, and the kernel does not touch the second.
    let steps = unsafe { per_second(gpu, 1..=MAX_LOOP_STEPS / shape.loop_steps(), launches)? };
    Ok(steps * f64::from(hashes))
}

/// Submits `launches` of ever more work within `amounts`, and returns the most that was done in a second.
/// It takes the best of several, because a GPU that was idle needs a moment to raise its clocks.
///
/// # Safety
///
/// The buffers have to be long enough for the launches.
unsafe fn per_second(
    gpu: &mut dyn Gpu,
    amounts: RangeInclusive<u32>,
    launches: impl Fn(u32) -> Vec<Launch>,
) -> Result<f64, Fault> {
    let (mut amount, mut best, mut counted) = (*amounts.start(), 0_f64, 0);
    while counted < 3 {
        let (launches, started) = (launches(amount), Instant::now());
        // The word is read only so that there is something to wait for.
        let reads = vec![(launches[0].buffers[0], 0..1)];
        // SAFETY: the caller vouches for the buffers.
        unsafe { gpu.submit(&[CommandList { launches, reads, ..CommandList::default() }])? };
        gpu.collect()?;
        let time = started.elapsed();
        best = best.max(f64::from(amount) / time.as_secs_f64());
        // The first submission of a kernel may be slow for other reasons, so one long time proves nothing.
        if time >= ENOUGH || amount == *amounts.end() {
            counted += 1;
        } else {
            (amount, counted) = ((2 * amount).min(*amounts.end()), 0);
        }
    }
    Ok(best)
}
