//! `adit devices`: what can mine, and what became of each driver and sensor that was tried.

use super::provenance::{self, VERSION};
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::text;
use adit_cpu::Isa;
use adit_engine::device::{Device, Inventory, Probe};
use adit_engine::governor::Sensors;
use adit_engine::sensors::{Battery, Readings, Sensor, Source};
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Driver};
use anyhow::Result;
use serde_json::{Value, json};

pub fn run(Setup { choice, settings }: &Setup, as_json: bool) -> Result<()> {
    let sensors = Sensors::watch(&settings.drivers);
    let Inventory { devices, mut probes } = choice.discover(&settings.drivers);
    let devices: Vec<_> = devices
        .iter()
        .filter_map(|device| {
            choice.narrow(device).or_else(|| device.is_cpu().then(|| device.clone()))
        })
        .collect();
    probes.retain(|probe| choice.allows(probe.driver.backend()));
    while !sensors.is_settled() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let (sensors, system) = (sensors.by_source(), provenance::system());
    if as_json {
        let devices: Vec<_> = devices.iter().map(|device| device_json(device, settings)).collect();
        let drivers: Vec<_> = probes.iter().map(probe_json).collect();
        let sensors: Vec<_> = sensors.iter().map(sensors_json).collect();
        let report = json!({ "adit": VERSION, "system": system, "devices": devices, "drivers": drivers, "sensors": sensors });
        return print(format_args!("{report:#}"));
    }

    print(format_args!("adit {VERSION} on {system}\n\nDevices"))?;
    for device in &devices {
        let kind = device.kind().map_or("CPU".into(), |kind| kind.to_string());
        print(format_args!("{:>3}  {} ({kind})", device.number, device.name))?;
        for adapter in &device.adapters {
            print(format_args!("     {:6}  {}", adapter.backend(), adapter.driver_version))?;
            print(format_args!("             {}", limits(adapter)))?;
        }
        if device.is_cpu() {
            let threads = text::counted(settings.threads.get(), "thread");
            print(format_args!("     cpu     {threads}; {}", instruction_sets().join(", ")))?;
        }
    }
    print_drivers(&probes)?;
    print("\nSensors")?;
    for (source, readings) in &sensors {
        print(format_args!(
            "  {source}: {}",
            readings.as_ref().map_or_else(String::clone, summary)
        ))?;
    }
    Ok(())
}

/// A phone has dozens of places for an OpenCL library. The empty ones get one line, unless debugging.
fn print_drivers(probes: &[Probe]) -> Result<()> {
    if !probes.is_empty() {
        print("\nDrivers")?;
    }
    let absent = probes.iter().filter(|probe| probe.is_not_found()).count();
    let is_brief = absent > 1 && !tracing::enabled!(tracing::Level::DEBUG);
    for probe in probes.iter().filter(|probe| !(is_brief && probe.is_not_found())) {
        let library = library(&probe.driver)
            .map_or(String::new(), |library| format!("{}: ", text::one_line(library)));
        let result = match &probe.result {
            Ok(adapters) => text::counted(adapters.len() as u64, "device"),
            Err(fault) => fault.to_string(),
        };
        print(format_args!("  {:6}  {library}{result}", probe.driver.backend()))?;
        probe.remarks.iter().try_for_each(|remark| print(format_args!("          {remark}")))?;
    }
    let has_answered = |probe: &Probe| library(&probe.driver).is_some() && probe.result.is_ok();
    if is_brief {
        let other = if probes.iter().any(has_answered) { " other" } else { "" };
        print(format_args!(
            "  opencl  not found under {absent}{other} names and paths, which --debug lists"
        ))?;
    }
    Ok(())
}

fn summary(readings: &Readings) -> String {
    let sensors = readings.sensors.iter().map(|Sensor { name, celsius, watts, .. }| {
        let values = [
            celsius.map(|celsius| format!(" {celsius:.0} °C")),
            watts.map(|watts| format!(" {watts:.0} W")),
        ];
        values.into_iter().flatten().fold(name.clone(), |text, value| text + &value)
    });
    let charge = |Battery { percent, is_plugged }| {
        format!("charge {percent:.0}%, {}", if is_plugged { "plugged in" } else { "on battery" })
    };
    sensors.chain(readings.battery.map(charge)).collect::<Vec<_>>().join(", ")
}

fn sensors_json((source, result): &(Source, Result<Readings, String>)) -> Value {
    let Readings { sensors, battery, .. } = result.clone().unwrap_or_default();
    let sensors = sensors.iter().map(
        |sensor| json!({ "name": sensor.name, "celsius": sensor.celsius, "watts": sensor.watts }),
    );
    json!({
        "source": source,
        "readings": Value::from_iter(sensors),
        "charge_percent": battery.map(|battery| battery.percent),
        "is_plugged": battery.map(|battery| battery.is_plugged),
        "error": result.as_ref().err(),
    })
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

fn limits(adapter: &Adapter) -> String {
    let limits = adapter.limits;
    let facts = [
        (!adapter.has_compiler).then(|| "no compiler".into()),
        (!adapter.has_int64).then(|| "no 64-bit integers".into()),
        adapter.shuffles.is_none().then(|| "no subgroup shuffle".into()),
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
    let adapter = |adapter: &Adapter| {
        json!({
            "backend": adapter.backend(),
            "driver": adapter.driver_version,
            "library": library(&adapter.driver),
            "pci_address": adapter.pci_address,
            "has_compiler": adapter.has_compiler,
            "has_int64": adapter.has_int64,
            "has_shuffle": !adapter.shuffles.is_none(),
            "compute_units": adapter.limits.compute_units,
            "memory_bytes": adapter.limits.memory_bytes,
            "max_buffer_bytes": adapter.limits.buffer_bytes,
            "max_worksize": adapter.limits.worksize,
            "max_workgroup_bytes": adapter.limits.workgroup_bytes,
        })
    };
    let cpu = json!({ "backend": "cpu", "threads": settings.threads, "instruction_sets": instruction_sets() });
    let backends: Vec<_> =
        device.adapters.iter().map(adapter).chain(device.is_cpu().then_some(cpu)).collect();
    let kind = device.kind().map_or(json!("cpu"), |kind| json!(kind));
    json!({ "number": device.number, "name": device.name, "kind": kind, "backends": backends })
}

fn probe_json(probe: &Probe) -> Value {
    json!({
        "backend": probe.driver.backend(),
        "library": library(&probe.driver),
        "devices": probe.result.as_ref().map_or(0, Vec::len),
        "error": probe.result.as_ref().err().map(ToString::to_string),
        "remarks": probe.remarks,
    })
}
