//! Which devices a command uses.

use super::Device;
use super::inventory::Inventory;
use crate::cli::Usage;
use crate::log;
use crate::worker::Supervision;
use adit_gpu::Backend;
use anyhow::{Result, bail};

/// How much a command takes of what the user has not ruled out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The hardware GPUs. Software ones and the CPU stand in only where there is none.
    Best,
    /// Every device. An API that was named has to have one.
    All,
}

/// What the user said about which devices to use. An empty list says nothing.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub backends: Vec<Backend>,
    pub numbers: Vec<usize>,
    pub opencl_library: Option<String>,
}

impl Choice {
    pub fn is_open(&self) -> bool {
        self.backends.is_empty() && self.numbers.is_empty()
    }

    fn named_apis(&self) -> impl Iterator<Item = Backend> {
        self.backends.iter().copied().filter(|&backend| backend != Backend::Cpu)
    }

    /// Asks the drivers that are named. Device numbers count every driver, so they need them all.
    pub fn discover(&self, supervision: &Supervision) -> Inventory {
        let is_needed = |api: &Backend| {
            self.backends.is_empty()
                || !self.numbers.is_empty()
                || self.named_apis().any(|named| named == *api)
        };
        let apis: Vec<_> = Backend::GPU_APIS.iter().copied().filter(is_needed).collect();
        Inventory::discover(&apis, self.opencl_library.as_deref(), supervision)
    }

    /// The chosen devices, each with only the adapters that may be used. There is at least one.
    pub fn select(&self, scope: Scope, supervision: &Supervision) -> Result<Vec<Device>> {
        let inventory = self.discover(supervision);
        if supervision.stop.is_set() {
            bail!("stopped");
        }
        self.select_from(&inventory, scope)
    }

    fn select_from(&self, inventory: &Inventory, scope: Scope) -> Result<Vec<Device>> {
        if !self.numbers.is_empty() {
            return self.by_number(inventory);
        }
        if self.backends.is_empty() {
            return Ok(self.by_default(inventory, scope));
        }

        let offering = |api| {
            inventory.devices.iter().filter(move |device| {
                device.adapters.iter().any(|adapter| adapter.backend() == api)
            })
        };
        let is_picked = |device: &&Device| {
            let is_best =
                |api| device.is_hardware_gpu() || !offering(api).any(Device::is_hardware_gpu);
            let mut apis = device.adapters.iter().map(|adapter| adapter.backend());
            device.is_cpu()
                || apis.any(|api| {
                    self.named_apis().any(|named| named == api)
                        && (scope == Scope::All || is_best(api))
                })
        };
        let devices: Vec<_> = inventory
            .devices
            .iter()
            .filter(is_picked)
            .filter_map(|device| self.narrow(device))
            .collect();
        let missing: Vec<_> = (self.named_apis().filter(|&api| offering(api).next().is_none()))
            .map(|api| format!("no {api} device: {}", inventory.why_no_device(api)))
            .collect();
        if devices.is_empty() || (scope == Scope::All && !missing.is_empty()) {
            bail!("{}", missing.join("; "));
        }
        missing.iter().for_each(log::line);
        Ok(devices)
    }

    fn by_default(&self, inventory: &Inventory, scope: Scope) -> Vec<Device> {
        let failed = |api| {
            inventory
                .probes
                .iter()
                .all(|probe| probe.driver.backend() != api || probe.result.is_err())
        };
        if self.opencl_library.is_some() && failed(Backend::OpenCl) {
            log::line(format_args!(
                "no opencl device: {}",
                inventory.why_no_device(Backend::OpenCl)
            ));
        }
        let mut devices = inventory.devices.clone();
        if scope == Scope::Best && devices.iter().any(Device::is_hardware_gpu) {
            devices.retain(Device::is_hardware_gpu);
        } else if scope == Scope::Best {
            log::line(
                "No GPU found, so the CPU does the work (`adit devices` shows what was tried)",
            );
            devices.retain(Device::is_cpu);
        }
        devices
    }

    fn by_number(&self, inventory: &Inventory) -> Result<Vec<Device>> {
        let pick = |&number: &usize| {
            let Some(device) = inventory.devices.get(number) else {
                let last = inventory.devices.len() - 1;
                bail!(Usage(format!("there is no device {number}: `adit -n` lists 0 to {last}")));
            };
            let unreachable =
                || Usage(format!("--backend does not include device {number} ({})", device.name));
            Ok(self.narrow(device).ok_or_else(unreachable)?)
        };
        self.numbers.iter().map(pick).collect()
    }

    /// `device` with only the adapters of the named back ends, in the order of their naming.
    fn narrow(&self, device: &Device) -> Option<Device> {
        if self.backends.is_empty() || (device.is_cpu() && self.backends.contains(&Backend::Cpu)) {
            return Some(device.clone());
        }
        let rank = |api| self.named_apis().position(|named| named == api);
        let mut adapters = device.adapters.clone();
        adapters.retain(|adapter| rank(adapter.backend()).is_some());
        adapters.sort_by_key(|adapter| rank(adapter.backend()));
        (!adapters.is_empty()).then(|| Device { adapters, ..device.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Backend::*;
    use adit_gpu::{Adapter, Kind};

    /// A card with both APIs, then lavapipe, PoCL and the CPU. `with_card` leaves it in.
    fn machine(with_card: bool) -> Inventory {
        let software =
            |api| vec![Adapter { kind: Kind::Software, ..Adapter::example(api, "software") }];
        let card =
            [Backend::Vulkan, Backend::OpenCl].map(|api| Adapter::example(api, "card")).to_vec();
        let adapters = [card, software(Backend::Vulkan), software(Backend::OpenCl), Vec::new()];
        let device = |(number, adapters)| Device { number, name: String::new(), adapters };
        let devices = adapters.into_iter().skip(usize::from(!with_card)).enumerate().map(device);
        Inventory { devices: devices.collect(), probes: Vec::new() }
    }

    fn picked(with_card: bool, scope: Scope, backends: &[Backend], numbers: &[usize]) -> String {
        let choice =
            Choice { backends: backends.into(), numbers: numbers.into(), opencl_library: None };
        let describe = |device: Device| {
            device
                .adapters
                .iter()
                .fold(device.to_string(), |text, adapter| format!("{text} {}", adapter.backend()))
        };
        match choice.select_from(&machine(with_card), scope) {
            Ok(devices) => devices.into_iter().map(describe).collect::<Vec<_>>().join(", "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn by_default_each_hardware_gpu_mines_once_or_else_the_cpu() {
        assert_eq!(picked(true, Scope::Best, &[], &[]), "GPU 0 vulkan opencl");
        assert_eq!(picked(false, Scope::Best, &[], &[]), "CPU");
        assert_eq!(picked(false, Scope::All, &[], &[]), "GPU 0 vulkan, GPU 1 opencl, CPU");
    }

    #[test]
    fn a_named_api_gives_its_hardware_or_else_its_software() {
        assert_eq!(picked(true, Scope::Best, &[OpenCl], &[]), "GPU 0 opencl");
        assert_eq!(
            picked(true, Scope::Best, &[OpenCl, Vulkan, Cpu], &[]),
            "GPU 0 opencl vulkan, CPU"
        );
        assert_eq!(picked(false, Scope::Best, &[OpenCl], &[]), "GPU 1 opencl");
        assert_eq!(picked(true, Scope::All, &[Vulkan], &[]), "GPU 0 vulkan, GPU 1 vulkan");
        assert_eq!(
            picked(true, Scope::Best, &[Metal], &[]),
            "no metal device: this system does not have that API"
        );
    }

    #[test]
    fn numbers_pick_any_device_that_the_back_ends_reach() {
        assert_eq!(picked(true, Scope::Best, &[], &[1, 3]), "GPU 1 vulkan, CPU");
        assert_eq!(
            picked(true, Scope::Best, &[], &[4]),
            "there is no device 4: `adit -n` lists 0 to 3"
        );
        assert_eq!(
            picked(true, Scope::Best, &[Vulkan], &[2]),
            "--backend does not include device 2 ()"
        );
    }
}
