//! Two kernels that measure what bounds ROMix on a device: its memory, and its arithmetic.

use super::{COPIED_QUADS, KernelShape, Loop};
use crate::{Kernel, Style, Traced, Tracer};
use adit_shared::Word;
use std::array;

/// It copies the first half of its buffer `pad` to the second, as often as it has threads for. Each thread
/// moves [`COPIED_QUADS`] quads. Its argument is the quads in a half, which is a power of two, less 1.
#[doc(hidden)]
pub fn memory_probe(worksize: u32) -> Kernel {
    Tracer::trace("probe_memory", Style { worksize, unroll: 1, wide: false }, |gpu| {
        let (pad, last) = (gpu.buffer::<4>("pad"), gpu.argument("last"));
        let start = gpu.group() * (worksize * COPIED_QUADS) + gpu.thread();
        let place = |i: usize| (start + Traced::lit(i as u32 * worksize)) & last;
        let places: [_; COPIED_QUADS as usize] = array::from_fn(place);
        for (place, quad) in places.into_iter().zip(places.map(|place| pad.load(place))) {
            pad.skip(1).store(place + last, quad);
        }
    })
}

impl KernelShape {
    /// It is launched as the mix kernel is, but each step is one BlockMix that leaves the scratchpad alone.
    pub fn arithmetic_probe(self) -> Kernel {
        Tracer::trace("probe_arithmetic", self.ro_mix_style(), |gpu| self.ro_mix(gpu, Loop::Probe))
    }
}
