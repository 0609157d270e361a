//! A device as the user knows it.

use crate::sensors::Place;
use adit_gpu::{Adapter, Backend, Kind};
use std::fmt;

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

    /// Which sensors tell its temperature and its power.
    pub fn sensor_place(&self) -> Place {
        match self.kind() {
            Some(Kind::Discrete) => Place::Card(self.pci_address().unwrap_or_default().into()),
            _ => Place::Chip,
        }
    }

    /// The same device, reached only through those of `backends` that it has, in that order.
    pub fn through(&self, backends: &[Backend]) -> Option<Self> {
        let rank =
            |adapter: &Adapter| backends.iter().position(|&backend| backend == adapter.backend());
        let mut adapters = self.adapters.clone();
        adapters.retain(|adapter| rank(adapter).is_some());
        adapters.sort_by_key(rank);
        let is_reached = !adapters.is_empty() || self.is_cpu() && backends.contains(&Backend::Cpu);
        is_reached.then(|| Self { adapters, ..self.clone() })
    }

    pub fn is_hardware_gpu(&self) -> bool {
        self.kind().is_some_and(|kind| kind != Kind::Software)
    }
}

/// Its short name in the log: `GPU 0` or `CPU`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_cpu() { f.write_str("CPU") } else { write!(f, "GPU {}", self.number) }
    }
}
