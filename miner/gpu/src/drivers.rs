//! The calls that load a driver into the calling process.

use crate::adapter::{Adapter, Driver};
use crate::interface::{Gpu, Progress};
use crate::program::Programs;
use crate::{opencl, wgpu};
use adit_common::fault::Fault;
use adit_shaders::{Kernel, KernelForm};

/// The devices that `driver` offers.
pub fn list(driver: &Driver, progress: Progress) -> Result<Vec<Adapter>, Fault> {
    match driver {
        Driver::OpenCl { library } => opencl::list(library, progress),
        &Driver::Wgpu(api) => wgpu::list(api, progress),
    }
}

/// Opens a device for kernels of `form`. An OpenCL one loads `programs`, if given, instead of
/// compiling.
pub fn open(
    adapter: &Adapter,
    form: KernelForm,
    programs: Option<Programs>,
    progress: Progress,
) -> Result<Box<dyn Gpu>, Fault> {
    Ok(match adapter.driver {
        Driver::OpenCl { .. } => Box::new(opencl::Device::open(adapter, form, programs, progress)?),
        Driver::Wgpu(_) => Box::new(wgpu::Device::open(adapter, form, progress)?),
    })
}

/// Has an OpenCL driver compile `kernels`, and returns its binaries.
pub fn compile(
    adapter: &Adapter,
    form: KernelForm,
    kernels: &[Kernel],
    progress: Progress,
) -> Result<Programs, Fault> {
    let device = opencl::Device::open(adapter, form, None, progress)?;
    kernels.iter().map(|kernel| Ok((kernel.name().into(), device.compile(kernel)?))).collect()
}
