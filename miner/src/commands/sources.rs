//! Kernels as files of source code or SPIR-V.

use crate::cli::Format;
use adit_shaders::{Dialect, Form, Kernel};
use anyhow::Result;

/// A file's name and its contents.
pub type File = (String, Vec<u8>);

/// The `kernels` in one of the portable formats. `dialect` matters only to OpenCL C.
pub fn files(
    format: Format,
    kernels: &[Kernel],
    form: Form,
    dialect: Dialect,
) -> Result<Vec<File>> {
    let source = |kernel: &Kernel| {
        let (ending, contents) = match (format, dialect) {
            (Format::Spirv, _) => (
                "spv",
                kernel
                    .spirv(form == Form::Plain)?
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .collect(),
            ),
            (Format::Wgsl, _) => ("wgsl", kernel.wgsl()?.into()),
            (Format::Opencl, Dialect::Amd) => ("amd.cl", kernel.opencl(dialect).into()),
            (Format::Opencl, Dialect::Ptx) => ("nvidia.cl", kernel.opencl(dialect).into()),
            (Format::Opencl, _) => ("cl", kernel.opencl(dialect).into()),
            (Format::Binary, _) => unreachable!("a binary comes from a driver"),
        };
        Ok((format!("{}-{form}.{ending}", kernel.name()), contents))
    };
    kernels.iter().map(source).collect()
}
