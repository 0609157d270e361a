//! Devices as the user knows them: finding them, choosing them, and getting them to hash rightly.

pub mod algorithm;
pub mod binary;
pub mod check;
pub mod fallback;
pub mod handover;
pub mod inventory;
pub mod kernel_set;
pub mod options;
pub mod pipeline;
pub mod record;
mod select;
mod speed;
mod statuses;
pub mod supervisor;
pub mod tuner;
pub mod tuning;
pub mod variant;

pub use algorithm::{Algorithm, Bitecoin, Scrypt};
pub use fallback::FallbackChain;
pub use inventory::{Inventory, Probe};
pub use pipeline::Pipeline;
pub use select::{Choice, Scope};
pub use speed::Measured;
pub use statuses::DeviceStatuses;
pub use variant::{Processor, Variant};

use crate::governor;
use crate::hasher::NFactor;
use crate::worker::Supervision;
use adit_gpu::{Adapter, Kind};
use options::LaunchOptions;
use std::fmt;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

/// One piece of hardware, however many drivers offer it.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its number in the list of devices.
    pub number: usize,
    pub name: String,
    /// The ways to reach a GPU, best first. The CPU has none.
    pub adapters: Vec<Adapter>,
}

impl Device {
    pub fn is_cpu(&self) -> bool {
        self.adapters.is_empty()
    }

    /// What sort of GPU it is, or nothing for the CPU.
    pub fn kind(&self) -> Option<Kind> {
        self.adapters.iter().map(|adapter| adapter.kind).max()
    }

    pub fn pci_address(&self) -> Option<&str> {
        self.adapters.iter().find_map(|adapter| adapter.pci_address.as_deref())
    }

    fn is_hardware_gpu(&self) -> bool {
        self.kind().is_some_and(|kind| kind != Kind::Software)
    }
}

/// Its short name in the log: `GPU 0` or `CPU`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_cpu() { f.write_str("CPU") } else { write!(f, "GPU {}", self.number) }
    }
}

/// How the user wants devices to be run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// One entry covers every device. With more, they go by device number, and the last covers the rest.
    pub options: Vec<LaunchOptions>,
    /// They go by device in the same way.
    pub limits: Vec<governor::Limits>,
    pub nfactor: NFactor,
    /// How long a launch takes under a dynamic intensity.
    pub dynamic_launch_time: Duration,
    /// Whether each GPU is held to what every phone has.
    pub phone_limits: bool,
    /// Whether a device is tuned the first time that it mines.
    pub tunes: bool,
    pub threads: NonZeroU16,
    /// The only kernel form or instruction set to use, on the devices that have it.
    pub form: Option<String>,
    /// Where a device with no compiler finds its kernels.
    pub kernel_path: Option<PathBuf>,
    pub supervision: Supervision,
}

impl Settings {
    pub fn options_for(&self, device: usize) -> LaunchOptions {
        for_device(&self.options, device).unwrap_or_default()
    }

    pub fn limits_for(&self, device: usize) -> governor::Limits {
        for_device(&self.limits, device).unwrap_or_default()
    }
}

/// The entry of a list with one for each device, whose last covers the rest.
pub fn for_device<T: Copy>(list: &[T], device: usize) -> Option<T> {
    list.get(device).or(list.last()).copied()
}
