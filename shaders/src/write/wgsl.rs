//! Writes a kernel as WGSL, through naga.

use super::naga::{ArgumentsIn, WriteError};
use crate::ir::Kernel;
use naga::back::wgsl;

impl Kernel {
    /// The kernel as WGSL.
    pub fn wgsl(&self) -> Result<String, WriteError> {
        self.wgsl_with(ArgumentsIn::Immediates)
    }

    /// The kernel as WGSL that any browser takes, provided that it uses no 64-bit integers.
    #[doc(hidden)]
    pub fn webgpu(&self) -> Result<String, WriteError> {
        self.wgsl_with(ArgumentsIn::Uniform)
    }

    fn wgsl_with(&self, arguments: ArgumentsIn) -> Result<String, WriteError> {
        let (module, info) = self.validated(arguments)?;
        Ok(wgsl::write_string(&module, &info, wgsl::WriterFlags::empty())?)
    }
}
