//! Writes a kernel as SPIR-V, through naga. Vulkan drivers get these same words.

use super::naga::{ArgumentsIn, WriteError};
use crate::ir::Kernel;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

// Numbers from the SPIR-V specification.
const HEADER_WORDS: usize = 5;
const OP_TYPE_ARRAY: u16 = 28;
const OP_DECORATE: u16 = 71;
const ARRAY_STRIDE: u32 = 6;

impl Kernel {
    /// The kernel as SPIR-V for Vulkan 1.0, or for 1.1 if it has a subgroup shuffle. If it `is_checked`, each
    /// index is clamped to its array.
    pub fn spirv(&self, is_checked: bool) -> Result<Vec<u32>, WriteError> {
        let (module, info) = self.validated(ArgumentsIn::Immediates)?;
        let policy =
            if is_checked { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
        let options = spv::Options {
            lang_version: if self.uses_shuffle() { (1, 3) } else { (1, 0) },
            flags: spv::WriterFlags::empty(),
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            bounds_check_policies: BoundsCheckPolicies {
                index: policy,
                buffer: policy,
                ..Default::default()
            },
            // A traced loop always ends, and a traced divisor is never 0.
            force_loop_bounding: false,
            emit_int_div_checks: false,
            ..Default::default()
        };
        Ok(without_strides_of_sized_arrays(&spv::write_vec(&module, &info, &options, None)?))
    }
}

/// naga gives every array a stride (gfx-rs/wgpu issue 7696), but Vulkan forbids one in workgroup and
/// private memory (VUID-StandaloneSpirv-None-10684). Those are exactly the arrays of a kernel that have
/// a size. Its buffers are run-time arrays, which keep their strides.
fn without_strides_of_sized_arrays(module: &[u32]) -> Vec<u32> {
    let (header, body) = module.split_at(HEADER_WORDS);
    let opcode = |instruction: &[u32]| instruction[0] as u16;
    let sized_arrays: Vec<u32> = instructions(body)
        .filter(|instruction| opcode(instruction) == OP_TYPE_ARRAY)
        .map(|instruction| instruction[1])
        .collect();
    let is_forbidden = |instruction: &[u32]| {
        opcode(instruction) == OP_DECORATE
            && instruction[2] == ARRAY_STRIDE
            && sized_arrays.contains(&instruction[1])
    };
    let kept = instructions(body).filter(|instruction| !is_forbidden(instruction));
    header.iter().chain(kept.flatten()).copied().collect()
}

/// An instruction's first word has its length in the upper half, and its opcode in the lower half.
fn instructions(mut words: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let length = (words.first()? >> 16) as usize;
        words.split_off(..length)
    })
}
