//! Keeps the sensors' readings fresh. Any source may be denied or hang, so each has a thread and a
//! worker of its own, with a time limit.

use crate::drivers::DriverHost;
use crate::sensors::{AppFeed, Readings, Source};
use adit_common::threads;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// A source that has failed is asked again after this long.
const RETRY: Duration = Duration::from_secs(30);

/// What a source last said, once it has been asked.
type Latest = Option<Result<Readings, String>>;

/// Keeps the readings fresh until the program stops.
#[derive(Clone)]
pub struct Sensors {
    sources: Vec<(Source, Arc<Mutex<Latest>>)>,
    app: Option<AppFeed>,
}

impl Sensors {
    pub fn watch(drivers: &DriverHost) -> Self {
        Self::start(Source::present(), None, drivers)
    }

    /// The app's reports, and the chip's temperature on the phones that let an app read it.
    pub fn in_app(app: AppFeed, drivers: &DriverHost) -> Self {
        Self::start(vec![Source::Sysfs], Some(app), drivers)
    }

    fn start(sources: Vec<Source>, app: Option<AppFeed>, drivers: &DriverHost) -> Self {
        let watch = |source| {
            let (latest, drivers) = (
                Arc::<Mutex<Latest>>::default(),
                DriverHost { time_limit: TIME_LIMIT, ..drivers.clone() },
            );
            let shared = Arc::clone(&latest);
            match threads::spawn("sensors", move || poll(source, &shared, &drivers)) {
                Ok(_) => (source, latest),
                Err(error) => (source, Arc::new(Mutex::new(Some(Err(error.to_string()))))),
            }
        };
        Self { sources: sources.into_iter().map(watch).collect(), app }
    }

    /// What each source says, or why it says nothing. Those that have not answered yet are left out.
    pub fn by_source(&self) -> Vec<(Source, Result<Readings, String>)> {
        self.sources
            .iter()
            .filter_map(|(source, latest)| Some((*source, latest.lock().ok()?.clone()?)))
            .collect()
    }

    /// Whether every source has answered or failed.
    pub fn is_settled(&self) -> bool {
        self.by_source().len() == self.sources.len()
    }

    pub fn readings(&self) -> Readings {
        let all = self.by_source().into_iter().filter_map(|(_, readings)| readings.ok());
        let from_app = self.app.as_ref().map(|app| app.readings(Instant::now()));
        all.fold(from_app.unwrap_or_default(), |earlier, more| Readings {
            app: earlier.app,
            sensors: [earlier.sensors, more.sensors].concat(),
            battery: earlier.battery.or(more.battery),
        })
    }
}

fn poll(source: Source, latest: &Mutex<Latest>, drivers: &DriverHost) {
    let publish =
        |result| *latest.lock().expect("nothing panics while holding the readings") = Some(result);
    while !drivers.stop.is_set() {
        let Err(fault) =
            drivers.sensor_reader().and_then(|mut read| -> Result<std::convert::Infallible, _> {
                loop {
                    publish(Ok(read(source)?));
                    drivers.stop.sleep(source.interval());
                }
            });
        publish(Err(fault.to_string().replace("the driver", "it")));
        drivers.stop.sleep(RETRY);
    }
}
