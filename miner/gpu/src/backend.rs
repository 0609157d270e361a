//! The back ends: the CPU, and the APIs through which a GPU is reached.

use serde::{Deserialize, Serialize};
use std::fmt;

/// What runs a hash: the CPU's own instructions, or one of the GPU APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// The CPU, with the widest SIMD registers that it has.
    Cpu,
    /// Vulkan, through wgpu.
    Vulkan,
    /// OpenCL 1.1 or later.
    OpenCl,
    /// Metal, through wgpu.
    Metal,
    /// DirectX 12, through wgpu.
    Dx12,
}

impl Backend {
    /// Every back end, whether or not this system can have it.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Vulkan, Self::OpenCl, Self::Metal, Self::Dx12];

    /// The GPU APIs that this operating system may have.
    pub const GPU_APIS: &[Self] = if cfg!(target_vendor = "apple") {
        &[Self::Metal, Self::OpenCl]
    } else if cfg!(windows) {
        &[Self::Vulkan, Self::Dx12, Self::OpenCl]
    } else {
        &[Self::Vulkan, Self::OpenCl]
    };

    /// Its name in lower case, such as `vulkan`.
    pub fn name(self) -> &'static str {
        ["cpu", "vulkan", "opencl", "metal", "dx12"][self as usize]
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
