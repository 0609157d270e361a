//! Temperatures, power and the battery, from whichever source answers.
//!
//! Any source may be denied or hang, so each is read in a worker of its own, with a time limit.

mod android;
mod nvml;
mod sysfs;

use crate::device::Device;
use crate::worker::{Supervision, Worker};
use adit_common::stop::Stop;
use adit_common::threads;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A source that has failed is asked again after this long.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Sysfs,
    Nvml,
    Dumpsys,
    Termux,
}

impl Source {
    fn present() -> Vec<Self> {
        if adit_common::system::is_android() {
            vec![Self::Sysfs, Self::Dumpsys, Self::Termux]
        } else {
            vec![Self::Sysfs, Self::Nvml]
        }
    }

    /// The last two start a program each time.
    fn interval(self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Sysfs | Self::Nvml) { 500 } else { 3000 })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["sysfs", "NVML", "dumpsys", "termux-battery-status"][*self as usize])
    }
}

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
    /// A sensor that is not connected reads far out of range.
    fn thermometer(name: &str, place: Place, celsius: f64) -> Option<Self> {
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    pub sensors: Vec<Sensor>,
    pub battery: Option<Battery>,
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

impl Place {
    pub fn of(device: &Device) -> Self {
        match device.kind() {
            Some(adit_gpu::Kind::Discrete) => {
                Self::Card(device.pci_address().unwrap_or_default().into())
            }
            _ => Self::Chip,
        }
    }
}

/// The worker's side.
#[derive(Default)]
pub struct Reader(nvml::Library);

impl Reader {
    pub fn read(&mut self, source: Source) -> Result<Readings, String> {
        let readings = match source {
            Source::Sysfs => sysfs::read(&adit_common::system::root()),
            Source::Nvml => self.0.read()?,
            Source::Dumpsys => android::dumpsys()?,
            Source::Termux => android::termux()?,
        };
        Some(readings)
            .filter(|readings| *readings != Readings::default())
            .ok_or("no sensor can be read".into())
    }
}

/// What a source last said, once it has been asked.
type Latest = Option<Result<Readings, String>>;

/// Keeps the readings fresh until `stop` is set.
#[derive(Clone)]
pub struct Sensors(Vec<(Source, Arc<Mutex<Latest>>)>);

impl Sensors {
    pub fn watch(stop: &Stop) -> Self {
        let watch = |source| {
            let (latest, supervision) = (
                Arc::<Mutex<Latest>>::default(),
                Supervision { time_limit: TIME_LIMIT, stop: stop.clone() },
            );
            let shared = Arc::clone(&latest);
            match threads::spawn("sensors", move || poll(source, &shared, &supervision)) {
                Ok(_) => (source, latest),
                Err(error) => (source, Arc::new(Mutex::new(Some(Err(error.to_string()))))),
            }
        };
        Self(Source::present().into_iter().map(watch).collect())
    }

    /// What each source says, or why it says nothing. Those that have not answered yet are left out.
    pub fn by_source(&self) -> Vec<(Source, Result<Readings, String>)> {
        self.0
            .iter()
            .filter_map(|(source, latest)| Some((*source, latest.lock().ok()?.clone()?)))
            .collect()
    }

    /// Whether every source has answered or failed.
    pub fn is_settled(&self) -> bool {
        self.by_source().len() == self.0.len()
    }

    pub fn readings(&self) -> Readings {
        let all = self.by_source().into_iter().filter_map(|(_, readings)| readings.ok());
        all.fold(Readings::default(), |earlier, more| Readings {
            sensors: [earlier.sensors, more.sensors].concat(),
            battery: earlier.battery.or(more.battery),
        })
    }
}

fn poll(source: Source, latest: &Mutex<Latest>, supervision: &Supervision) {
    let publish =
        |result| *latest.lock().expect("nothing panics while holding the readings") = Some(result);
    while !supervision.stop.is_set() {
        let Err(fault) = Worker::spawn(supervision).and_then(
            |mut worker| -> Result<std::convert::Infallible, _> {
                loop {
                    publish(Ok(worker.sense(source)?));
                    supervision.stop.sleep(source.interval());
                }
            },
        );
        publish(Err(fault.to_string().replace("the driver", "it")));
        supervision.stop.sleep(RETRY);
    }
}
