//! Devices as the user knows them: finding them, choosing them, and getting them to hash rightly.

mod algorithm;
pub mod check;
mod inventory;
pub mod keeper;
mod ladder;
mod pipeline;
mod record;
mod roster;
mod rung;
mod select;
mod speed;

pub use algorithm::{Algorithm, Bitecoin, Scrypt};
pub use inventory::{Inventory, Probe};
pub use ladder::Ladder;
pub use pipeline::Pipeline;
pub use roster::Roster;
pub use rung::{Rung, Running};
pub use select::{Backend, Choice, Scope};
pub use speed::Measured;

use crate::gpu::plan::Wishes;
use crate::gpu::{Kind, Route};
use crate::worker::Supervision;
use std::fmt;
use std::num::NonZeroU16;
use std::path::PathBuf;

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
    pub wishes: Wishes,
    pub threads: NonZeroU16,
    /// The only kernel form or instruction set to use, on the devices that have it.
    pub form: Option<String>,
    /// Where a device with no compiler finds its kernels.
    pub kernel_path: Option<PathBuf>,
    pub supervision: Supervision,
}

/// The bytes of the system's memory that can be had without swapping.
fn available_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    system.available_memory().min(limit)
}
