//! Asks each driver for its devices.

use super::{Device, join};
use crate::drivers::DriverHost;
use adit_common::fault::Fault;
use adit_common::system;
use adit_gpu::opencl::search::{self, Candidate};
use adit_gpu::{Adapter, Backend, Driver, Kind};
use std::thread;

pub struct Inventory {
    /// Discrete GPUs, integrated ones, software ones, and last the CPU.
    pub devices: Vec<Device>,
    pub probes: Vec<Probe>,
}

/// What came of asking one driver.
pub struct Probe {
    pub driver: Driver,
    pub result: Result<Vec<Adapter>, Fault>,
    /// What the Vulkan loader said of drivers beneath it that failed.
    pub remarks: Vec<String>,
}

impl Probe {
    fn opencl(Candidate { library, is_absent }: Candidate, drivers: &DriverHost) -> Self {
        let driver = Driver::OpenCl { library };
        if is_absent {
            let result = Err(Fault::Driver(search::NOT_FOUND.into()));
            return Self { driver, result, remarks: Vec::new() };
        }
        Self::run(driver, drivers)
    }

    fn run(driver: Driver, drivers: &DriverHost) -> Self {
        let (mut result, mut remarks) = drivers.list(&driver);
        for adapter in result.iter_mut().flatten().filter(|adapter| adapter.kind != Kind::Discrete)
        {
            // Its memory is the system's, whatever its driver says.
            let own = adapter.limits.memory_bytes.unwrap_or(u64::MAX);
            adapter.limits.memory_bytes = Some(own.min(system::available_memory()));
        }
        remarks.retain(|_| driver.backend() == Backend::Vulkan);
        if let Err(fault) = &result {
            tracing::debug!("{driver:?} offers no device: {fault}");
        }
        Self { driver, result, remarks }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(&self.result, Err(Fault::Driver(why)) if why == search::NOT_FOUND)
    }

    /// Whether the driver has crashed or hung, and has not just said that it has no device.
    pub fn has_died(&self) -> bool {
        match &self.result {
            Err(Fault::Driver(why)) => ["trapped", "aborted", "crashed"]
                .iter()
                .any(|how| why.starts_with(&format!("the driver {how}"))),
            Err(Fault::Transient(_) | Fault::Killed(_)) => true,
            _ => false,
        }
    }

    fn adapters(&self) -> &[Adapter] {
        self.result.as_deref().unwrap_or_default()
    }
}

impl Inventory {
    /// Asks the drivers of each API, through the host that comes with it. For OpenCL that is `opencl_library`, if one is given.
    pub fn discover(apis: &[(Backend, &DriverHost)], opencl_library: Option<&str>) -> Self {
        let probe = |(api, drivers): (Backend, &DriverHost)| match (api, opencl_library) {
            (Backend::OpenCl, None) => search_opencl(drivers),
            (Backend::OpenCl, Some(library)) => {
                vec![Probe::opencl(Candidate::named(library), drivers)]
            }
            _ => vec![Probe::run(Driver::Wgpu(api), drivers)],
        };
        let probes: Vec<_> = thread::scope(|scope| {
            let start =
                |&api| (api, thread::Builder::new().spawn_scoped(scope, move || probe(api)));
            let threads: Vec<_> = apis.iter().map(start).collect();
            let finish =
                |(api, thread): (_, std::io::Result<thread::ScopedJoinHandle<'_, _>>)| match thread
                {
                    Ok(thread) => thread.join().expect("a probe does not panic"),
                    Err(_) => probe(api),
                };
            threads.into_iter().flat_map(finish).collect()
        });
        Self {
            devices: join::devices(probes.iter().flat_map(Probe::adapters), system::cpu_name()),
            probes,
        }
    }

    /// Why `api` offers no device.
    pub fn why_no_device(&self, api: Backend) -> String {
        let probes = || self.probes.iter().filter(|probe| probe.driver.backend() == api);
        let is_telling = |probe: &&Probe| probes().count() == 1 || !probe.is_not_found();
        let reasons: Vec<_> = (probes().filter(is_telling))
            .filter_map(|probe| match (&probe.driver, probe.result.as_ref().err()?) {
                (Driver::OpenCl { library }, fault) => Some(format!("{library}: {fault}")),
                (Driver::Wgpu(_), fault) => Some(fault.to_string()),
            })
            .collect();
        match probes().count() {
            0 => "this system does not have that API".into(),
            _ if reasons.is_empty() => "no OpenCL library was found".into(),
            _ => reasons.join("; "),
        }
    }
}

/// Tries the libraries in turn until one offers a GPU. A library may load and still offer none.
fn search_opencl(drivers: &DriverHost) -> Vec<Probe> {
    let mut probes = Vec::new();
    for candidate in search::candidates(&system::root()) {
        let probe = Probe::opencl(candidate, drivers);
        let has_gpu = probe.adapters().iter().any(|adapter| adapter.kind != Kind::Software);
        probes.push(probe);
        if has_gpu || drivers.stop.is_set() {
            break;
        }
    }
    probes
}
