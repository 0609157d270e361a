//! Where GPU drivers run, and which devices they offer.

use crate::device::Device;
use crate::error::Error;
use adit_engine::device::{Choice, Inventory};
use adit_engine::drivers::{self, Isolation};
use adit_engine::settings::Settings;
use adit_gpu::Backend;
use std::time::Duration;

const WORKER_ARGUMENT: &str = "--adit-hash-worker";

/// In an unoptimised build, scrypt on AVX-512 has a stack frame of over 6 MiB.
const STACK_BYTES: usize = 32 << 20;

/// The GPU drivers of this machine. They are loaded at run time, so a machine with none has just the CPU.
#[derive(Clone, Debug)]
pub struct Drivers(Settings);

impl Drivers {
    /// Loads the drivers into this process.
    ///
    /// That is simple and fast. But a driver that crashes or hangs takes the process with it, and a driver
    /// may print, or install signal handlers of its own. PoCL does, even when it is only listed.
    pub fn in_process() -> Self {
        Self::new(Isolation::InProcess)
    }

    /// Runs each driver in a worker, which is another copy of this executable. A driver that crashes or
    /// hangs then costs only that worker, and the next way to run the device is tried.
    ///
    /// **Call this first in `main`.** In a worker it never returns: it serves the parent, and ends when
    /// the parent does. Whatever `main` does before the call is done by every worker too, and if
    /// that fails or waits, no GPU is found. For the same
    /// reason it cannot be used under `cargo test`, whose `main` is not yours.
    pub fn in_workers() -> Self {
        if std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_ARGUMENT) {
            drivers::serve();
        }
        Self::new(Isolation::Workers { argument: WORKER_ARGUMENT })
    }

    fn new(isolation: Isolation) -> Self {
        Self(Settings { stack_bytes: Some(STACK_BYTES), ..Settings::new(isolation) })
    }

    /// Sets how long one driver call may take before its worker is killed. The default is 30 seconds.
    /// It has no effect on drivers in this process.
    #[must_use]
    pub fn with_time_limit(mut self, limit: Duration) -> Self {
        self.0.drivers.time_limit = limit;
        self
    }

    /// Lists the devices: discrete GPUs, integrated ones, drivers that run on the CPU, and last the CPU
    /// itself. A GPU that several drivers offer is listed once.
    pub fn devices(&self) -> Vec<Device> {
        let devices = Choice::default().discover(&self.0.drivers).devices;
        devices.into_iter().map(|hardware| Device { hardware, settings: self.0.clone() }).collect()
    }

    /// The CPU. This loads no driver.
    pub fn cpu(&self) -> Device {
        let hardware =
            Inventory::discover(&[], None).devices.pop().expect("the CPU is always listed");
        Device { hardware, settings: self.0.clone() }
    }

    /// Says why `backend` offers no device, or returns `None` if it offers one.
    pub fn why_unavailable(&self, backend: Backend) -> Option<String> {
        let apis = Vec::from_iter(
            Backend::GPU_APIS.contains(&backend).then_some((backend, &self.0.drivers)),
        );
        let inventory = Inventory::discover(&apis, None);
        inventory
            .devices
            .iter()
            .all(|device| device.through(&[backend]).is_none())
            .then(|| inventory.why_no_device(backend))
    }

    /// The first hardware GPU, or else the CPU.
    pub fn best_device(&self) -> Device {
        let is_fit = |device: &Device| device.is_hardware_gpu() || device.hardware.is_cpu();
        self.devices().into_iter().find(is_fit).expect("the CPU is always listed")
    }

    /// The first device whose name contains `name`, in upper or lower case. `"cpu"` names the CPU.
    pub fn device_named(&self, name: &str) -> Result<Device, Error> {
        if name.eq_ignore_ascii_case("cpu") {
            return Ok(self.cpu());
        }
        let (devices, wanted) = (self.devices(), name.to_lowercase());
        let is_meant = |device: &&Device| device.name().to_lowercase().contains(&wanted);
        devices.iter().find(is_meant).cloned().ok_or_else(|| Error::NoSuchDevice {
            name: name.into(),
            available: devices.iter().map(|device| device.name().into()).collect(),
        })
    }
}
