//! The batteries of a Windows or macOS machine.

use super::batteries::{self, Flow, Pack};
use super::{Place, Readings, Sensor};
use adit_common::text::printable;
use starship_battery::units::ratio::percent;
use starship_battery::units::thermodynamic_temperature::degree_celsius;
use starship_battery::{Battery, Manager, State};

pub fn read() -> Result<Readings, String> {
    let listed = Manager::new().and_then(|manager| manager.batteries());
    // A pack that cannot be read, such as that of an empty bay, does not hide the others.
    let found: Vec<_> = listed.map_err(|error| printable(&error.to_string()))?.flatten().collect();
    let packs: Vec<_> = found.iter().map(pack).filter(|pack| pack.percent.is_finite()).collect();
    // Without a charger, a Mac's pack is always discharging. On Windows it may be idle, but is then not full.
    let is_fed = |battery: &Battery| matches!(battery.state(), State::Charging | State::Full);
    let is_charger_online = cfg!(windows).then(|| found.iter().any(is_fed));
    let battery = batteries::combine(&packs, is_charger_online).ok_or("not found")?;
    Ok(Readings {
        sensors: found.iter().filter_map(thermometer).collect(),
        battery: Some(battery),
        app: None,
    })
}

fn pack(battery: &Battery) -> Pack {
    Pack {
        percent: battery.state_of_charge().get::<percent>().into(),
        capacity: Some(battery.energy_full().value.into()),
        flow: match battery.state() {
            State::Charging => Flow::Charging,
            State::Discharging => Flow::Discharging,
            // Windows says only this of a pack that is nearly empty and is not charging.
            State::Empty if cfg!(windows) => Flow::Discharging,
            _ => Flow::Idle,
        },
    }
}

fn thermometer(battery: &Battery) -> Option<Sensor> {
    let celsius = battery.temperature()?.get::<degree_celsius>();
    Sensor::thermometer("battery", Place::Battery, celsius.into())
}
