//! Asks each driver for its devices, and joins those that are the same hardware.

use super::Device;
use crate::drivers::DriverHost;
use adit_common::fault::Fault;
use adit_common::system;
use adit_gpu::opencl::search;
use adit_gpu::{Adapter, Backend, Driver, Kind};
use std::path::Path;
use std::{env, fs, thread};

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
    fn run(driver: Driver, drivers: &DriverHost) -> Self {
        let is_absent = matches!(&driver, Driver::OpenCl { library }
            if Path::new(library).is_absolute() && matches!(fs::exists(library), Ok(false)));
        let (mut result, mut remarks) = if is_absent {
            (Err(Fault::Driver(search::NOT_FOUND.into())), Vec::new())
        } else {
            drivers.list(&driver)
        };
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

    fn adapters(&self) -> &[Adapter] {
        self.result.as_deref().unwrap_or_default()
    }
}

impl Inventory {
    /// Asks the drivers of `apis`. For OpenCL that is `opencl_library`, if one is given.
    pub fn discover(apis: &[Backend], opencl_library: Option<&str>, drivers: &DriverHost) -> Self {
        let probe = |api| match (api, opencl_library) {
            (Backend::OpenCl, None) => search_opencl(drivers),
            (Backend::OpenCl, Some(library)) => {
                vec![Probe::run(Driver::OpenCl { library: library.into() }, drivers)]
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
        Self { devices: devices(probes.iter().map(Probe::adapters), cpu_name()), probes }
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
    for library in search::candidates(&system::root()) {
        let probe = Probe::run(Driver::OpenCl { library }, drivers);
        let has_gpu = probe.adapters().iter().any(|adapter| adapter.kind != Kind::Software);
        probes.push(probe);
        if has_gpu || drivers.stop.is_set() {
            break;
        }
    }
    probes
}

/// Joins the adapters that lead to the same hardware. Each item of `lists` comes from one driver.
fn devices<'r>(lists: impl Iterator<Item = &'r [Adapter]>, cpu_name: String) -> Vec<Device> {
    let mut gpus: Vec<Vec<Adapter>> = Vec::new();
    for list in lists {
        // Two entries of one driver are two GPUs, unless they have the same address.
        let mut claimed = Vec::new();
        for adapter in list {
            let unclaimed = |i: &usize| !claimed.contains(i);
            let find = |same: fn(&Adapter, &Adapter) -> bool, i: &usize| {
                gpus[*i].iter().any(|other| same(adapter, other))
            };
            let known = (0..gpus.len())
                .find(|i| find(same_address, i))
                .or_else(|| (0..gpus.len()).filter(unclaimed).find(|i| find(same_name, i)))
                .or_else(|| (0..gpus.len()).filter(unclaimed).find(|i| find(same_maker, i)));
            let index = known.unwrap_or_else(|| {
                gpus.push(Vec::new());
                gpus.len() - 1
            });
            claimed.push(index);
            if gpus[index].iter().all(|other| other.backend() != adapter.backend()) {
                gpus[index].push(adapter.clone());
            }
        }
    }
    gpus.sort_by_key(|adapters| adapters.iter().map(|adapter| adapter.kind).max());
    let gpus = gpus.into_iter().map(|mut adapters| {
        let name = adapters[0].name.clone();
        adapters.sort_by_key(|adapter| !adapter.is_preferred());
        (name, adapters)
    });
    let all = gpus.chain([(cpu_name, Vec::new())]).enumerate();
    all.map(|(number, (name, adapters))| Device { number, name, adapters }).collect()
}

fn same_address(a: &Adapter, b: &Adapter) -> bool {
    a.pci_address.is_some() && a.pci_address == b.pci_address
}

/// Names decide only where an address is missing, as it is on phones.
fn same_name(a: &Adapter, b: &Adapter) -> bool {
    (a.pci_address.is_none() || b.pci_address.is_none()) && a.name == b.name
}

/// APIs name one GPU differently, such as `Adreno (TM) 740` and `QUALCOMM Adreno(TM)`.
fn same_maker(a: &Adapter, b: &Adapter) -> bool {
    const MAKERS: [&[&str]; 7] = [
        &["nvidia", "geforce"],
        &["amd", "radeon", "gfx"],
        &["intel"],
        &["adreno", "qualcomm"],
        &["mali", "immortalis"],
        &["powervr"],
        &["apple"],
    ];
    let maker = |adapter: &Adapter| {
        let text = format!("{} {}", adapter.name, adapter.driver_version).to_lowercase();
        MAKERS.iter().position(|words| words.iter().any(|word| text.contains(word)))
    };
    (a.pci_address.is_none() || b.pci_address.is_none())
        && a.kind != Kind::Software
        && a.kind == b.kind
        && maker(a).is_some()
        && maker(a) == maker(b)
}

fn cpu_name() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    adit_common::text::printable(model.map_or(env::consts::ARCH, |(_, name)| name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(api: Backend, name: &str, address: &str) -> Adapter {
        Adapter { pci_address: Some(address.into()), ..Adapter::example(api, name) }
    }

    /// Each device as its name and how many adapters it has.
    fn joined(lists: &[&[Adapter]]) -> Vec<(String, usize)> {
        let devices = devices(lists.iter().copied(), "cpu".into());
        devices.into_iter().map(|device| (device.name, device.adapters.len())).collect()
    }

    #[test]
    fn twin_cards_are_told_apart_by_their_addresses() {
        let vulkan = [
            at(Backend::Vulkan, "RTX", "0000:01:00.0"),
            at(Backend::Vulkan, "RTX", "0000:02:00.0"),
        ];
        let opencl = [
            at(Backend::OpenCl, "RTX", "0000:02:00.0"),
            at(Backend::OpenCl, "RTX", "0000:03:00.0"),
        ];
        let counts: Vec<_> =
            joined(&[&vulkan, &opencl]).into_iter().map(|(_, count)| count).collect();
        assert_eq!(counts, [1, 2, 1, 0]);
    }

    #[test]
    fn twin_cards_with_no_addresses_pair_up_in_order() {
        let [vulkan, opencl] =
            [Backend::Vulkan, Backend::OpenCl].map(|api| vec![Adapter::example(api, "RTX"); 2]);
        assert_eq!(
            joined(&[&vulkan, &opencl]),
            [("RTX".into(), 2), ("RTX".into(), 2), ("cpu".into(), 0)]
        );
    }

    #[test]
    fn a_phones_gpu_is_one_device_under_all_its_names_and_libraries() {
        let vulkan = [Adapter::example(Backend::Vulkan, "Adreno (TM) 740")];
        let opencl = [Adapter::example(Backend::OpenCl, "QUALCOMM Adreno(TM)")];
        assert_eq!(
            joined(&[&vulkan, &opencl, &opencl]),
            [("Adreno (TM) 740".into(), 2), ("cpu".into(), 0)]
        );
    }

    #[test]
    fn hardware_is_numbered_before_software() {
        let software =
            Adapter { kind: Kind::Software, ..Adapter::example(Backend::Vulkan, "llvmpipe") };
        let names: Vec<_> = joined(&[&[software], &[Adapter::example(Backend::OpenCl, "RTX")]]);
        assert_eq!(names, [("RTX".into(), 1), ("llvmpipe".into(), 1), ("cpu".into(), 0)]);
    }
}
