//! Devices as the user knows them: finding them, choosing them, and getting them to hash rightly.

mod algorithm;
pub mod check;
mod inventory;
pub mod keeper;
mod ladder;
mod pipeline;
mod record;
mod relay;
mod roster;
mod rung;
mod select;
mod speed;
pub mod tuner;
mod tuning;

pub use algorithm::{Algorithm, Bitecoin, Scrypt};
pub use inventory::{Inventory, Probe};
pub use ladder::Ladder;
pub use pipeline::Pipeline;
pub use roster::Roster;
pub use rung::{Rung, Running, Way};
pub use select::{Backend, Choice, Scope};
pub use speed::Measured;

use crate::governor;
use crate::gpu::plan::Wishes;
use crate::gpu::{Kind, Route};
use crate::hasher::NFactor;
use crate::worker::Supervision;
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
    pub routes: Vec<Route>,
}

impl Device {
    pub fn is_cpu(&self) -> bool {
        self.routes.is_empty()
    }

    /// What sort of GPU it is, or nothing for the CPU.
    pub fn kind(&self) -> Option<Kind> {
        self.routes.iter().map(|route| route.kind).max()
    }

    pub fn pci_address(&self) -> Option<&str> {
        self.routes.iter().find_map(|route| route.pci_address.as_deref())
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
    pub wishes: Vec<Wishes>,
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
    pub fn wishes_for(&self, device: usize) -> Wishes {
        for_device(&self.wishes, device).unwrap_or_default()
    }

    pub fn limits_for(&self, device: usize) -> governor::Limits {
        for_device(&self.limits, device).unwrap_or_default()
    }
}

/// The entry of a list with one for each device, whose last covers the rest.
pub fn for_device<T: Copy>(list: &[T], device: usize) -> Option<T> {
    list.get(device).or(list.last()).copied()
}
