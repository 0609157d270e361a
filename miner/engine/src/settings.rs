//! How the user wants devices to be run, whatever the hash.

use crate::drivers::{DriverHost, Isolation};
use crate::limits::Limits;
use crate::options::LaunchOptions;
use adit_common::stop::Stop;
use adit_cpu::Isa;
use adit_shaders::KernelForm;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    /// An entry for each device number. The last one also covers all the devices after it.
    pub options: Vec<LaunchOptions>,
    /// These go by device number in the same way.
    pub limits: Vec<Limits>,
    /// How long a launch takes under a dynamic intensity.
    pub dynamic_launch_time: Duration,
    /// Whether each GPU is held to the limits that every phone has.
    pub phone_limits: bool,
    /// Whether a device is tuned while it mines.
    pub tunes: bool,
    /// How many threads hash on the CPU.
    pub threads: NonZeroU16,
    /// The stack of each of those threads, where the usual size is too small.
    pub stack_bytes: Option<usize>,
    /// The only kernel form that GPUs may use.
    pub form: Option<KernelForm>,
    /// The only instruction set that the CPU may use.
    pub isa: Option<Isa>,
    /// Where a device with no compiler finds its kernels.
    pub kernel_path: Option<PathBuf>,
    /// Where tunings and failures are remembered. With no folder, nothing is read or written.
    pub cache_folder: Option<PathBuf>,
    pub drivers: DriverHost,
}

impl Settings {
    /// Every core, no limits, no tuning and no cache.
    pub fn new(isolation: Isolation) -> Self {
        let cores =
            std::thread::available_parallelism().ok().and_then(|cores| cores.try_into().ok());
        Self {
            options: Vec::new(),
            limits: Vec::new(),
            dynamic_launch_time: Duration::from_millis(7),
            phone_limits: false,
            tunes: false,
            threads: cores.unwrap_or(NonZeroU16::MIN),
            stack_bytes: None,
            form: None,
            isa: None,
            kernel_path: None,
            cache_folder: None,
            drivers: DriverHost {
                isolation,
                time_limit: Duration::from_secs(30),
                stop: Stop::default(),
            },
        }
    }

    pub fn options_for(&self, device: usize) -> LaunchOptions {
        for_device(&self.options, device).unwrap_or_default()
    }

    pub fn limits_for(&self, device: usize) -> Limits {
        for_device(&self.limits, device).unwrap_or_default()
    }

    /// The flag that tells every thread of the run to end.
    pub fn stop(&self) -> &Stop {
        &self.drivers.stop
    }
}

/// The entry for `device` in a list whose last entry also covers all later devices.
pub fn for_device<T: Copy>(list: &[T], device: usize) -> Option<T> {
    list.get(device).or(list.last()).copied()
}
