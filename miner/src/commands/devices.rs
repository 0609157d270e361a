//! `adit devices`: what can mine, and what became of each driver that was tried.

use super::print;
use crate::cpu::Isa;
use crate::device::{Choice, Device, Inventory, Probe, Settings};
use crate::gpu::{Driver, Route};
use crate::text;
use anyhow::Result;
use serde_json::{Value, json};

pub fn run(choice: &Choice, settings: &Settings, as_json: bool) -> Result<()> {
    let Inventory { devices, probes } = choice.discover(&settings.supervision);
    if as_json {
        let devices: Vec<_> = devices.iter().map(|device| device_json(device, settings)).collect();
        let drivers: Vec<_> = probes.iter().map(probe_json).collect();
        return print(format_args!("{:#}", json!({ "devices": devices, "drivers": drivers })));
    }

    print("Devices")?;
    for device in &devices {
        let kind = device.kind().map_or("CPU".into(), |kind| kind.to_string());
        print(format_args!("{:>3}  {} ({kind})", device.number, device.name))?;
        for route in &device.routes {
            print(format_args!("     {:6}  {}", route.api(), route.driver_version))?;
            print(format_args!("             {}", limits(route)))?;
        }
        if device.is_cpu() {
            let threads = text::counted(settings.threads.get(), "thread");
            print(format_args!("     cpu     {threads}; {}", instruction_sets().join(", ")))?;
        }
    }
    if !probes.is_empty() {
        print("\nDrivers")?;
    }
    for probe in &probes {
        let library = library(&probe.driver)
            .map_or(String::new(), |library| format!("{}: ", text::one_line(library)));
        let result = match &probe.result {
            Ok(routes) => text::counted(routes.len() as u64, "device"),
            Err(fault) => fault.to_string(),
        };
        print(format_args!("  {:6}  {library}{result}", probe.driver.api()))?;
        probe.remarks.iter().try_for_each(|remark| print(format_args!("          {remark}")))?;
    }
    Ok(())
}

fn instruction_sets() -> Vec<String> {
    Isa::available().iter().map(Isa::to_string).collect()
}

fn library(driver: &Driver) -> Option<&str> {
    match driver {
        Driver::OpenCl { library } => Some(library),
        Driver::Wgpu(_) => None,
    }
}

fn limits(route: &Route) -> String {
    let limits = route.limits;
    let facts = [
        (!route.has_compiler).then(|| "no compiler".into()),
        limits.compute_units.map(|units| text::counted(units, "compute unit")),
        limits.memory_bytes.map(text::bytes),
        Some(format!("buffers up to {}", text::bytes(limits.buffer_bytes))),
        Some(format!(
            "workgroups up to {} with {}",
            limits.worksize,
            text::bytes(limits.workgroup_bytes.into())
        )),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn device_json(device: &Device, settings: &Settings) -> Value {
    let route = |route: &Route| {
        json!({
            "backend": route.api(),
            "driver": route.driver_version,
            "library": library(&route.driver),
            "pci_address": route.pci_address,
            "has_compiler": route.has_compiler,
            "compute_units": route.limits.compute_units,
            "memory_bytes": route.limits.memory_bytes,
            "max_buffer_bytes": route.limits.buffer_bytes,
            "max_worksize": route.limits.worksize,
            "max_workgroup_bytes": route.limits.workgroup_bytes,
        })
    };
    let cpu = json!({ "backend": "cpu", "threads": settings.threads, "instruction_sets": instruction_sets() });
    let backends: Vec<_> =
        device.routes.iter().map(route).chain(device.is_cpu().then_some(cpu)).collect();
    let kind = device.kind().map_or(json!("cpu"), |kind| json!(kind));
    json!({ "number": device.number, "name": device.name, "kind": kind, "backends": backends })
}

fn probe_json(probe: &Probe) -> Value {
    json!({
        "backend": probe.driver.api(),
        "library": library(&probe.driver),
        "devices": probe.result.as_ref().map_or(0, Vec::len),
        "error": probe.result.as_ref().err().map(ToString::to_string),
        "remarks": probe.remarks,
    })
}
