//! What the Android app tells of the phone. A process that an app has started may read no sensor itself.

use super::readings::{AppState, Battery, Place, Readings, Sensor};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The app reports every two seconds. After this long without a report, nothing is known of the phone.
const MAX_SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AppReport {
    /// A TV box has none.
    pub battery: Option<Battery>,
    pub battery_celsius: Option<f64>,
    /// One of the `THERMAL_STATUS_*` values of Android's `PowerManager`, from 0 to 6.
    pub thermal_status: u8,
    /// Whether the user can see the notification that tells of the mining.
    pub has_notification: bool,
}

/// The latest report. Every clone shares it.
#[derive(Clone, Default)]
pub struct AppFeed(Arc<Mutex<Option<(AppReport, Instant)>>>);

impl AppFeed {
    fn latest(&self) -> MutexGuard<'_, Option<(AppReport, Instant)>> {
        self.0.lock().expect("nothing panics while holding the report")
    }

    pub fn handle_report(&self, report: AppReport, now: Instant) {
        *self.latest() = Some((report, now));
    }

    pub fn readings(&self, now: Instant) -> Readings {
        let Some((report, _)) = self.latest().filter(|&(_, came)| now < came + MAX_SILENCE) else {
            return Readings { app: Some(AppState::Silent), ..Readings::default() };
        };
        let thermometer = |celsius| Sensor::thermometer("battery", Place::Battery, celsius);
        Readings {
            sensors: Vec::from_iter(report.battery_celsius.and_then(thermometer)),
            battery: report.battery,
            app: Some(AppState::Watching {
                thermal_status: report.thermal_status,
                has_notification: report.has_notification,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_holds_for_ten_seconds() {
        let (feed, start) = (AppFeed::default(), Instant::now());
        assert_eq!(feed.readings(start).app, Some(AppState::Silent));
        let battery = Some(Battery { percent: 80.0, is_plugged: true });
        let report =
            AppReport { battery, battery_celsius: None, thermal_status: 1, has_notification: true };
        feed.handle_report(report, start);
        let [fresh, old] =
            [9, 10].map(|seconds| feed.readings(start + Duration::from_secs(seconds)));
        assert_eq!(
            (fresh.app, fresh.battery),
            (Some(AppState::Watching { thermal_status: 1, has_notification: true }), battery)
        );
        assert_eq!((old.app, old.battery), (Some(AppState::Silent), None));
    }
}
