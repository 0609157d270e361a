//! Linux's sensor files. Any of them may be missing or denied.

use super::{Battery, Place, Readings, Sensor};
use std::fs;
use std::path::{Path, PathBuf};

/// Parts of the names of the sensors on a processor. A phone has dozens of others.
const CHIP_NAMES: [&str; 9] =
    ["cpu", "gpu", "soc", "pkg", "tsens", "g3d", "big", "coretemp", "k10temp"];

fn text(folder: &Path, name: &str) -> Option<String> {
    Some(fs::read_to_string(folder.join(name)).ok()?.trim().to_owned())
}

fn number(folder: &Path, name: &str) -> Option<f64> {
    text(folder, name)?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn folders(parent: PathBuf) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// Thousandths of a degree are the rule, but some phones give tenths or whole degrees.
fn on_chip(folder: &Path, name_file: &str, value_file: &str) -> Option<Sensor> {
    let name = text(folder, name_file)?;
    // Qualcomm's "soc" is the battery's state of charge, and a "trip" zone gives a limit.
    let lower = name.to_lowercase();
    if lower == "soc"
        || lower.contains("trip")
        || !CHIP_NAMES.iter().any(|part| lower.contains(part))
    {
        return None;
    }
    let value = number(folder, value_file)?;
    Sensor::thermometer(
        &name,
        Place::Chip,
        value
            / if value > 1500.0 {
                1000.0
            } else if value > 150.0 {
                10.0
            } else {
                1.0
            },
    )
}

fn on_card(folder: &Path) -> Option<Sensor> {
    let name = text(folder, "name")
        .filter(|name| ["amdgpu", "radeon", "nouveau", "i915", "xe"].contains(&&**name))?;
    let address = fs::canonicalize(folder.join("device")).ok()?.file_name()?.to_str()?.into();
    let watts = number(folder, "power1_average")
        .or(number(folder, "power1_input"))
        .map(|micro| micro / 1e6);
    Some(Sensor {
        watts,
        ..Sensor::thermometer(&name, Place::Card(address), number(folder, "temp1_input")? / 1000.0)?
    })
}

pub fn read(root: &Path) -> Readings {
    let class = |name| folders(root.join("sys/class").join(name));
    let zones = class("thermal").into_iter().filter_map(|zone| on_chip(&zone, "type", "temp"));
    let monitors = class("hwmon").into_iter().filter_map(|monitor| {
        on_card(&monitor).or_else(|| on_chip(&monitor, "name", "temp1_input"))
    });

    // Android lets a shell read this one, but not always list its parent.
    let phone = root.join("sys/class/power_supply/battery");
    let is_battery = |supply: &PathBuf| {
        text(supply, "type").as_deref() == Some("Battery")
            && text(supply, "scope").as_deref() != Some("Device")
    };
    let supply = class("power_supply")
        .into_iter()
        .find(is_battery)
        .filter(|_| !phone.exists())
        .unwrap_or(phone);
    let warmth = number(&supply, "temp")
        .and_then(|tenths| Sensor::thermometer("battery", Place::Battery, tenths / 10.0));
    let battery = number(&supply, "capacity").zip(text(&supply, "status"));
    Readings {
        sensors: zones.chain(monitors).chain(warmth).collect(),
        battery: battery
            .map(|(percent, status)| Battery { percent, is_plugged: status != "Discharging" }),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_sensors_of_a_chip_a_card_and_a_battery_are_told_from_the_rest() {
        let root = tempfile::tempdir().unwrap();
        for (path, contents) in [
            ("thermal/thermal_zone0/type", "cpu-1-0-usr\n"),
            ("thermal/thermal_zone0/temp", "61300\n"),
            ("thermal/thermal_zone1/type", "tsens_tz_sensor3"),
            ("thermal/thermal_zone1/temp", "655"),
            ("thermal/thermal_zone2/type", "soc"),
            ("thermal/thermal_zone2/temp", "100"),
            ("thermal/thermal_zone3/type", "gpu"),
            ("thermal/thermal_zone3/temp", "-273000"),
            ("thermal/thermal_zone4/type", "modem"),
            ("thermal/thermal_zone4/temp", "90000"),
            ("thermal/thermal_zone5/type", "gpuss"),
            ("thermal/thermal_zone5/temp/unreadable", ""),
            ("hwmon/hwmon0/name", "amdgpu"),
            ("hwmon/hwmon0/temp1_input", "70000"),
            ("hwmon/hwmon0/power1_average", "150000000"),
            ("pci/0000:03:00.0/class", ""),
            ("power_supply/A-mouse/type", "Battery"),
            ("power_supply/A-mouse/scope", "Device"),
            ("power_supply/BAT0/type", "Battery"),
            ("power_supply/BAT0/capacity", "57"),
            ("power_supply/BAT0/status", "Not charging"),
            ("power_supply/BAT0/temp", "312"),
        ] {
            let path = root.path().join("sys/class").join(path);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, contents))
                .unwrap();
        }
        std::os::unix::fs::symlink(
            "../../pci/0000:03:00.0",
            root.path().join("sys/class/hwmon/hwmon0/device"),
        )
        .unwrap();

        let (readings, card) = (read(root.path()), Place::Card("0000:03:00.0".into()));
        assert_eq!(
            [&Place::Chip, &card, &Place::Battery].map(|place| readings.celsius(place)),
            [65.5, 70.0, 31.2].map(Some)
        );
        assert_eq!((readings.sensors.len(), readings.watts(&card)), (4, Some(150.0)));
        assert_eq!(readings.battery, Some(Battery { percent: 57.0, is_plugged: true }));
    }
}
