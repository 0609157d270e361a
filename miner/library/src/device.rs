//! A device, and how much of it may be used.

use adit_engine::options::LaunchOptions;
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Backend};
use std::fmt;
use std::num::NonZeroU16;

/// A GPU or the CPU, as [`Drivers`](crate::Drivers) lists it. Nothing is open until a
/// [`Hasher`](crate::Hasher) is made for it.
#[derive(Clone)]
pub struct Device {
    pub(crate) hardware: adit_engine::device::Device,
    pub(crate) settings: Settings,
}

impl Device {
    /// Its name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.hardware.name
    }

    /// Whether it is a real GPU, and neither the CPU nor a driver that runs kernels on the CPU.
    pub fn is_hardware_gpu(&self) -> bool {
        self.hardware.is_hardware_gpu()
    }

    /// The back ends that reach it, in the order in which a hasher tries them.
    pub fn backends(&self) -> Vec<Backend> {
        let cpu = self.hardware.is_cpu().then_some(Backend::Cpu);
        self.hardware.adapters.iter().map(Adapter::backend).chain(cpu).collect()
    }

    /// The same device through `backend` alone, or `None` if that does not reach it.
    pub fn through(&self, backend: Backend) -> Option<Self> {
        Some(Self { hardware: self.hardware.through(&[backend])?, settings: self.settings.clone() })
    }

    /// Sets how many threads hash on the CPU. The default is one for each core.
    #[must_use]
    pub fn with_threads(mut self, threads: NonZeroU16) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Sets the most memory that a hasher's scratchpads and buffers may take. The default is up to
    /// three quarters of a discrete GPU's memory, a quarter of another GPU's, and half of what is free
    /// for the CPU.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.settings.options =
            vec![LaunchOptions { bytes: Some(bytes), ..LaunchOptions::default() }];
        self
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("name", &self.name())
            .field("backends", &self.backends())
            .finish()
    }
}
