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

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests in `tests/drivers.rs` run that WGSL, so they speak for the exported files too.
    #[test]
    fn each_exported_wgsl_file_is_its_kernels_wgsl() {
        for form in Form::ALL {
            let shape = adit_shaders::bitecoin::Shape { form, worksize: 8, wide: false };
            let kernels = shape.kernels().into_vec();
            let expected: Vec<File> = kernels
                .iter()
                .map(|kernel| {
                    (format!("{}-{form}.wgsl", kernel.name()), kernel.wgsl().unwrap().into())
                })
                .collect();
            assert_eq!(files(Format::Wgsl, &kernels, form, Dialect::Portable).unwrap(), expected);
        }
    }
}
