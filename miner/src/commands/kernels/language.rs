//! How each language of kernels is written, read and run.

use crate::cli::Language;
use adit_common::text;
use adit_engine::binary::Binary;
use adit_gpu::{Adapter, Backend, Code};
use adit_shaders::{Dialect, Kernel, KernelForm};
use anyhow::{Context, Result, anyhow, ensure};

/// The first and the last word of a module: its magic number, and OpFunctionEnd.
const SPIRV_ENDS: [u32; 2] = [0x0723_0203, 0x0001_0038];

impl Language {
    /// The one that shows best what adit gives to a driver of `backend`.
    pub fn given_to(backend: Backend) -> Self {
        match backend {
            Backend::Vulkan => Self::Spirv,
            Backend::OpenCl => Self::Opencl,
            _ => Self::Wgsl,
        }
    }

    /// The back ends that can run it.
    pub fn backends(self) -> &'static [Backend] {
        match self {
            Self::Spirv => &[Backend::Vulkan],
            Self::Wgsl | Self::Webgpu => &[Backend::Vulkan, Backend::Metal, Backend::Dx12],
            Self::Opencl | Self::Binary => &[Backend::OpenCl],
            Self::Msl => &[Backend::Metal],
            Self::Hlsl => &[Backend::Dx12],
        }
    }

    /// How a host passes a launch's buffers and arguments.
    pub fn passing(self) -> &'static str {
        match self {
            Self::Spirv | Self::Wgsl => {
                "Buffer i is the storage buffer at binding i of group 0. The arguments are immediates (push constants), 4 bytes each"
            }
            Self::Webgpu => {
                "Buffer i is the storage buffer at binding i of group 0. The arguments are a uniform buffer in the next binding, 4 bytes each"
            }
            Self::Opencl | Self::Binary => {
                "The kernel's parameters are its buffers, and then its arguments, each a uint"
            }
            Self::Msl => {
                "The arguments are in buffer slot 0, 4 bytes each, and the buffers are in the slots after it. The last slot is never read"
            }
            Self::Hlsl => {
                "Buffer i is in register ui. The arguments are root constants in register b0, 4 bytes each"
            }
        }
    }

    /// Returns the name of the kernel's file, and its contents. `dialect` matters only to OpenCL C.
    pub fn write(
        self,
        kernel: &Kernel,
        form: KernelForm,
        dialect: Dialect,
    ) -> Result<(String, Vec<u8>)> {
        let (ending, contents) = match (self, dialect) {
            (Self::Spirv, _) => (
                "spv",
                kernel
                    .spirv(form == KernelForm::Plain)?
                    .into_iter()
                    .flat_map(u32::to_le_bytes)
                    .collect(),
            ),
            (Self::Wgsl, _) => ("wgsl", kernel.wgsl()?.into()),
            (Self::Webgpu, _) => ("wgsl", kernel.webgpu()?.into()),
            (Self::Msl, _) => ("metal", kernel.msl().map_err(anyhow::Error::from_boxed)?.into()),
            (Self::Hlsl, _) => ("hlsl", kernel.hlsl().map_err(anyhow::Error::from_boxed)?.into()),
            (Self::Opencl, Dialect::Amd) => ("amd.cl", kernel.opencl(dialect).into()),
            (Self::Opencl, Dialect::Ptx) => ("nvidia.cl", kernel.opencl(dialect).into()),
            (Self::Opencl, _) => ("cl", kernel.opencl(dialect).into()),
            (Self::Binary, _) => unreachable!("a binary comes from a driver"),
        };
        Ok((format!("{}-{form}.{ending}", kernel.name()), contents))
    }

    /// The code of the kernel called `name`, from the contents of its file.
    pub fn read(self, contents: &[u8], name: &str, adapter: &Adapter) -> Result<Code> {
        let text = || text::decode(contents);
        Ok(match self {
            Self::Spirv => {
                let (words, rest) = contents.as_chunks();
                let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
                let is_whole = rest.is_empty()
                    && [words.first(), words.last()] == SPIRV_ENDS.each_ref().map(Some);
                ensure!(is_whole, "it is not SPIR-V, or is cut short");
                Code::Spirv(words)
            }
            Self::Wgsl => Code::Wgsl(text()?),
            Self::Webgpu => Code::WebGpu(text()?),
            Self::Opencl => Code::OpenCl(text()?),
            Self::Msl => Code::Msl(text()?),
            Self::Hlsl => Code::Hlsl(text()?),
            Self::Binary => {
                let mut binary = Binary::from_bytes(contents, adapter)
                    .map_err(|refusal| anyhow!("it {refusal}"))?;
                Code::OpenClBinary(
                    binary.programs.remove(name).with_context(|| format!("it lacks {name}"))?,
                )
            }
        })
    }
}
