//! Linux's sensor files. Any of them may be missing or denied.

use super::batteries::{self, Flow, Pack};
use super::{Place, Readings, Sensor};
use std::fs;
use std::path::{Path, PathBuf};

/// Parts of the names of the sensors on a processor. A phone has dozens of others.
const CHIP_NAMES: [&str; 8] = ["cpu", "gpu", "pkg", "tsens", "g3d", "big", "coretemp", "k10temp"];

/// "soc" stands for a system on a chip only beside one of these, as in `soc_thermal` and `soc_max`.
/// In Qualcomm's `soc`, `socd` and the like, it stands for the battery's state of charge.
const THERMOMETER_NAMES: [&str; 4] = ["therm", "temp", "dts", "max"];

fn is_on_chip(name: &str) -> bool {
    let name = name.to_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    // A "trip" zone gives a limit, and a "bcl" zone the level of the battery's current limiter.
    !has_any(&["trip", "bcl"])
        && (has_any(&CHIP_NAMES) || has_any(&["soc"]) && has_any(&THERMOMETER_NAMES))
}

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
    let name = text(folder, name_file).filter(|name| is_on_chip(name))?;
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
    // Intel's xe has no first thermometer. Its second is the GPU's, and its third the memory's.
    let millidegrees = number(folder, if name == "xe" { "temp2_input" } else { "temp1_input" })?;
    Some(Sensor {
        watts,
        ..Sensor::thermometer(&name, Place::Card(address), millidegrees / 1000.0)?
    })
}

fn pack(supply: &Path) -> Option<Pack> {
    Some(Pack {
        percent: percent(supply).filter(|_| number(supply, "present") != Some(0.0))?,
        capacity: number(supply, "energy_full").or(number(supply, "charge_full")),
        flow: match &*text(supply, "status")? {
            "Charging" => Flow::Charging,
            "Discharging" => Flow::Discharging,
            _ => Flow::Idle,
        },
    })
}

/// A driver need not give `capacity`, and a worn gauge may read above 100.
fn percent(supply: &Path) -> Option<f64> {
    let share = |now, full| Some(100.0 * number(supply, now)? / number(supply, full)?);
    let all = [
        number(supply, "capacity"),
        share("energy_now", "energy_full"),
        share("charge_now", "charge_full"),
    ];
    all.into_iter()
        .flatten()
        .find(|percent| percent.is_finite())
        .map(|percent| percent.clamp(0.0, 100.0))
}

/// Whether any of `supplies` is a charger that gives power. It is `None` if that cannot be known.
fn is_charger_online(supplies: &[PathBuf]) -> Option<bool> {
    let is_charger = |supply: &&PathBuf| {
        text(supply, "type").is_none_or(|kind| !["Battery", "BMS"].contains(&&*kind))
    };
    let chargers = supplies.iter().filter(is_charger);
    let online: Option<Vec<_>> = chargers.map(|charger| number(charger, "online")).collect();
    online?.into_iter().map(|online| online > 0.0).max()
}

pub fn read(root: &Path) -> Readings {
    let class = |name| folders(root.join("sys/class").join(name));
    let zones = class("thermal").into_iter().filter_map(|zone| on_chip(&zone, "type", "temp"));
    let monitors = class("hwmon").into_iter().filter_map(|monitor| {
        on_card(&monitor).or_else(|| on_chip(&monitor, "name", "temp1_input"))
    });

    // The battery of a mouse or a headset has the scope "Device".
    let mut supplies = class("power_supply");
    supplies.retain(|supply| text(supply, "scope").as_deref() != Some("Device"));
    let is_battery = |supply: &&PathBuf| text(supply, "type").as_deref() == Some("Battery");
    // A phone lists the parts of its one battery as further ones. Android lets a shell read this folder,
    // but not always list its parent.
    let phone = root.join("sys/class/power_supply/battery");
    let batteries =
        if phone.exists() { vec![&phone] } else { supplies.iter().filter(is_battery).collect() };
    let warmths = batteries.iter().filter_map(|battery| {
        Sensor::thermometer("battery", Place::Battery, number(battery, "temp")? / 10.0)
    });
    let packs: Vec<_> = batteries.iter().filter_map(|battery| pack(battery)).collect();
    Readings {
        app: None,
        sensors: zones.chain(monitors).chain(warmths).collect(),
        battery: batteries::combine(&packs, is_charger_online(&supplies)),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::sensors::Battery;

    /// The readings of a machine that has `files` in `/sys/class`. Its `hwmon0` belongs to a card.
    fn readings(files: &[(&str, &str)]) -> Readings {
        let root = tempfile::tempdir().unwrap();
        let class = root.path().join("sys/class");
        for (path, contents) in
            [("pci/0000:03:00.0/class", ""), ("hwmon/hwmon0/uevent", "")].iter().chain(files)
        {
            let path = class.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        std::os::unix::fs::symlink("../../pci/0000:03:00.0", class.join("hwmon/hwmon0/device"))
            .unwrap();
        read(root.path())
    }

    fn card() -> Place {
        Place::Card("0000:03:00.0".into())
    }

    #[test]
    fn the_sensors_of_a_chip_a_card_and_a_battery_are_told_from_the_rest() {
        let readings = readings(&[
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
            ("power_supply/A-mouse/type", "Battery"),
            ("power_supply/A-mouse/scope", "Device"),
            ("power_supply/BAT0/type", "Battery"),
            ("power_supply/BAT0/capacity", "57"),
            ("power_supply/BAT0/status", "Not charging"),
            ("power_supply/BAT0/temp", "312"),
        ]);
        let card = card();
        assert_eq!(
            [&Place::Chip, &card, &Place::Battery].map(|place| readings.celsius(place)),
            [65.5, 70.0, 31.2].map(Some)
        );
        assert_eq!((readings.sensors.len(), readings.watts(&card)), (4, Some(150.0)));
        assert_eq!(readings.battery, Some(Battery { percent: 57.0, is_plugged: true }));
    }

    #[test]
    fn an_arc_card_is_read_by_its_second_thermometer() {
        let files = [
            ("hwmon/hwmon0/name", "xe"),
            ("hwmon/hwmon0/temp2_input", "64000"),
            ("hwmon/hwmon0/temp3_input", "72000"),
        ];
        assert_eq!(readings(&files).celsius(&card()), Some(64.0));
    }

    #[test]
    fn a_charge_gauge_is_not_taken_for_a_thermometer() {
        let celsius = |name| {
            let files = [("thermal/zone/type", name), ("thermal/zone/temp", "90")];
            readings(&files).celsius(&Place::Chip)
        };
        for gauge in ["soc", "socd", "SOC", "pm8150b-soc", "bcl-soc", "soc-step", "battery_soc"] {
            assert_eq!(celsius(gauge), None, "{gauge}");
        }
        for thermometer in ["soc_thermal", "soc-thermal", "soc_max", "soc_dts0", "soc_therm"] {
            assert_eq!(celsius(thermometer), Some(90.0), "{thermometer}");
        }
    }

    #[test]
    fn a_battery_with_no_percentage_or_too_high_a_one_is_still_read() {
        for (file, value, percent) in [("energy_now", "10", 20.0), ("capacity", "255", 100.0)] {
            let files = [
                ("power_supply/BAT0/type", "Battery"),
                ("power_supply/BAT0/status", "Discharging"),
                ("power_supply/BAT0/energy_full", "50"),
                (&format!("power_supply/BAT0/{file}"), value),
            ];
            assert_eq!(readings(&files).battery, Some(Battery { percent, is_plugged: false }));
        }
    }

    #[test]
    fn an_idle_battery_is_plugged_in_unless_every_charger_is_known_to_be_offline() {
        for (usb_online, is_plugged) in [("0", false), ("1", true), ("2", true), ("denied", true)] {
            let files = [
                ("power_supply/AC/type", "Mains"),
                ("power_supply/AC/online", "0"),
                ("power_supply/usb/type", "USB"),
                ("power_supply/usb/online", usb_online),
                ("power_supply/BAT0/type", "Battery"),
                ("power_supply/BAT0/capacity", "80"),
                ("power_supply/BAT0/status", "Not charging"),
                ("power_supply/BAT1/type", "Battery"),
                ("power_supply/BAT1/present", "0"),
                ("power_supply/BAT1/capacity", "0"),
                ("power_supply/BAT1/status", "Unknown"),
            ];
            assert_eq!(readings(&files).battery, Some(Battery { percent: 80.0, is_plugged }));
        }
    }
}
