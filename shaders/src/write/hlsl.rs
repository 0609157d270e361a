//! Writes a kernel as HLSL, through naga.
//!
//! The registers are the ones that wgpu uses: `b0` for the arguments, and `u0` and up for the buffers.

use super::ExportError;
use super::naga::ArgumentsIn;
use crate::ir::Kernel;
use naga::ResourceBinding;
use naga::back::hlsl;

impl Kernel {
    /// The kernel as HLSL for shader model 5.1, or 6.0 if it uses 64-bit integers or a shuffle.
    #[doc(hidden)]
    pub fn hlsl(&self) -> Result<String, ExportError> {
        let (module, info) = self.validated(ArgumentsIn::Immediates)?;
        let buffer = |i| {
            (
                ResourceBinding { group: 0, binding: i },
                hlsl::BindTarget { register: i, ..Default::default() },
            )
        };
        let options = hlsl::Options {
            shader_model: if self.uses_int64() || self.uses_shuffle() {
                hlsl::ShaderModel::V6_0
            } else {
                hlsl::ShaderModel::V5_1
            },
            binding_map: (0..self.buffer_count() as u32).map(buffer).collect(),
            fake_missing_bindings: false,
            immediates_target: Some(hlsl::BindTarget::default()),
            zero_initialize_workgroup_memory: false,
            restrict_indexing: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        let mut text = String::new();
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None)?;
        Ok(text)
    }
}
