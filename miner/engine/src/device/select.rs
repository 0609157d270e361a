//! Which devices a command uses.

use super::hardware::Device;
use super::inventory::{Inventory, Probe};
use crate::drivers::DriverHost;
use adit_common::fault::Fault;
use adit_gpu::Backend;
use std::time::Duration;
use tracing::info;

/// A user may have named other back ends because this one hangs, so it is not waited for as long.
const UNWANTED_DRIVER_TIME: Duration = Duration::from_secs(8);

/// How much a command takes of what the user has not ruled out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The hardware GPUs. Software ones and the CPU stand in only where there is none.
    Best,
    /// Every device. An API that was named has to have one.
    All,
}

/// What the user said about which devices to use. An empty list rules nothing out.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub backends: Vec<Backend>,
    pub numbers: Vec<usize>,
    pub opencl_library: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("there is no device {number}, since the last is {last}")]
    NoSuchNumber { number: usize, last: usize },
    #[error("no chosen back end reaches device {number} ({name})")]
    NotReached { number: usize, name: String },
    /// A named back end has no device. The text says why.
    #[error("{0}")]
    NoDevice(String),
    #[error("stopped")]
    Stopped,
}

impl Choice {
    /// Whether the user has named neither a back end nor a device.
    pub fn is_open(&self) -> bool {
        self.backends.is_empty() && self.numbers.is_empty()
    }

    /// Whether the named back ends, if there are any, include `backend`.
    pub fn allows(&self, backend: Backend) -> bool {
        self.backends.is_empty() || self.backends.contains(&backend)
    }

    fn named_apis(&self) -> impl Iterator<Item = Backend> {
        self.backends.iter().copied().filter(|&backend| backend != Backend::Cpu)
    }

    /// Asks every driver, whichever back ends are named, because the numbers of the devices count them all.
    pub fn discover(&self, drivers: &DriverHost) -> Inventory {
        let is_wanted = |api| self.allows(api) || !self.numbers.is_empty();
        let hasty = DriverHost {
            time_limit: drivers.time_limit.min(UNWANTED_DRIVER_TIME),
            ..drivers.clone()
        };
        let apis: Vec<_> = Backend::GPU_APIS
            .iter()
            .map(|&api| (api, if is_wanted(api) { drivers } else { &hasty }))
            .collect();
        let inventory = Inventory::discover(&apis, self.opencl_library.as_deref());
        for Probe { driver, result, .. } in
            inventory.probes.iter().filter(|probe| !is_wanted(probe.driver.backend()))
        {
            if let Err(fault @ Fault::Transient(_)) = result {
                info!(
                    "{} is not used, and was asked only so that devices keep their numbers: {fault}",
                    driver.backend()
                );
            }
        }
        inventory
    }

    /// The chosen devices, each with only the adapters that may be used. There is at least one.
    pub fn select(&self, scope: Scope, drivers: &DriverHost) -> Result<Vec<Device>, SelectError> {
        let inventory = self.discover(drivers);
        if drivers.stop.is_set() {
            return Err(SelectError::Stopped);
        }
        self.select_from(&inventory, scope)
    }

    pub fn select_from(
        &self,
        inventory: &Inventory,
        scope: Scope,
    ) -> Result<Vec<Device>, SelectError> {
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
            return Err(SelectError::NoDevice(missing.join("; ")));
        }
        missing.iter().for_each(|why| info!("{why}"));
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
            info!("no opencl device: {}", inventory.why_no_device(Backend::OpenCl));
        }
        let mut devices = inventory.devices.clone();
        if scope == Scope::Best && devices.iter().any(Device::is_hardware_gpu) {
            devices.retain(Device::is_hardware_gpu);
        } else if scope == Scope::Best {
            info!("No GPU found, so the CPU does the work (`adit devices` shows what was tried)");
            devices.retain(Device::is_cpu);
        }
        devices
    }

    fn by_number(&self, inventory: &Inventory) -> Result<Vec<Device>, SelectError> {
        let pick = |&number: &usize| {
            let last = inventory.devices.len() - 1;
            let device =
                inventory.devices.get(number).ok_or(SelectError::NoSuchNumber { number, last })?;
            self.narrow(device)
                .ok_or_else(|| SelectError::NotReached { number, name: device.name.clone() })
        };
        self.numbers.iter().map(pick).collect()
    }

    /// `device` with only the adapters of the named back ends, in the order in which they were named.
    pub fn narrow(&self, device: &Device) -> Option<Device> {
        if self.backends.is_empty() { Some(device.clone()) } else { device.through(&self.backends) }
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
    fn a_named_api_uses_its_hardware_or_else_its_software() {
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
            "there is no device 4, since the last is 3"
        );
        assert_eq!(
            picked(true, Scope::Best, &[Vulkan], &[2]),
            "no chosen back end reaches device 2 ()"
        );
    }
}
