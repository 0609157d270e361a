//! What the sensors report.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// A card, by its PCI address.
    Card(String),
    /// The processor, with any GPU that is part of it.
    Chip,
    Battery,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sensor {
    pub name: String,
    pub place: Place,
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
}

impl Sensor {
    /// Returns `None` for a value far out of range, which is what an unconnected sensor reads.
    pub(super) fn thermometer(name: &str, place: Place, celsius: f64) -> Option<Self> {
        let name = adit_common::text::printable(name);
        (celsius > 0.0 && celsius < 150.0).then_some(Self {
            name,
            place,
            celsius: Some(celsius),
            watts: None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Battery {
    pub percent: f64,
    pub is_plugged: bool,
}

/// How things stand with the Android app that has started the program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AppState {
    /// Its reports have stopped, or have not begun.
    Silent,
    Watching {
        thermal_status: u8,
        has_notification: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    pub sensors: Vec<Sensor>,
    pub battery: Option<Battery>,
    /// This is `None` outside the app.
    pub app: Option<AppState>,
}

impl Readings {
    /// The highest temperature at `place`.
    pub fn celsius(&self, place: &Place) -> Option<f64> {
        self.at(place).filter_map(|sensor| sensor.celsius).reduce(f64::max)
    }

    pub fn watts(&self, place: &Place) -> Option<f64> {
        self.at(place).find_map(|sensor| sensor.watts)
    }

    fn at(&self, place: &Place) -> impl Iterator<Item = &Sensor> {
        self.sensors.iter().filter(move |sensor| sensor.place == *place)
    }
}
