//! The governor's thread, which sets each device's throttle from the sensors.

use super::monitor::Sensors;
use super::policy::{Policy, Reason, Verdict};
use super::throttle::{Throttle, ThrottleState};
use crate::device::Device;
use crate::sensors::{AppState, Readings};
use crate::settings::Settings;
use adit_common::stop::Stop;
use adit_common::threads;
use std::io;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;
use tracing::info;

/// Returns a throttle for each device, and the sensors that govern them. If none are given, they are
/// read only when a device has limits.
pub fn start(
    devices: &[Device],
    settings: &Settings,
    sensors: Option<Sensors>,
) -> io::Result<(Vec<Arc<Throttle>>, Option<Sensors>)> {
    let is_in_app = sensors.as_ref().is_some_and(|sensors| sensors.readings().app.is_some());
    let throttle = |device: &Device| {
        let (throttle, limits) = (Throttle::default(), settings.limits_for(device.number));
        *throttle.lock() = ThrottleState {
            // A governed device waits for the first readings.
            allowed_duty: if limits.is_active() || is_in_app { 0.0 } else { 1.0 },
            limits,
            intensity: settings.options_for(device.number).intensity(),
            ..ThrottleState::default()
        };
        Arc::new(throttle)
    };
    let throttles: Vec<_> = devices.iter().map(throttle).collect();
    let has_limits = throttles.iter().any(|throttle| throttle.state().limits.is_active());
    let sensors = sensors.or_else(|| has_limits.then(|| Sensors::watch(&settings.drivers)));
    if let Some(sensors) = sensors.clone() {
        let governed = devices.iter().zip(&throttles).map(|(device, throttle)| Governed {
            label: device.to_string(),
            policy: Policy::new(throttle.state().limits, device.sensor_place()),
            throttle: Arc::clone(throttle),
        });
        let (governed, stop) = (governed.collect(), settings.stop().clone());
        threads::spawn("governor", move || govern(governed, &sensors, &stop))?;
    }
    Ok((throttles, sensors))
}

struct Governed {
    label: String,
    policy: Policy,
    throttle: Arc<Throttle>,
}

impl Governed {
    fn judge(&mut self, readings: &Readings) {
        let before = self.throttle.state();
        self.policy.set_limits(before.limits);
        let verdict = self.policy.judge(readings);
        let [old, new] =
            [before.reason, verdict.reason].map(|reason| reason.as_ref().map(discriminant));
        let is_new = old != new;
        if is_new {
            info!("{}: {}", self.label, explain(verdict));
        }
        let mut throttle = self.throttle.lock();
        (throttle.allowed_duty, throttle.reason) = (verdict.duty, verdict.reason);
        match verdict.reason.filter(|_| is_new) {
            Some(Reason::Hot(_) | Reason::PhoneHot) => throttle.cutoffs += 1,
            Some(Reason::Warm(_) | Reason::PhoneWarm) => throttle.slowdowns += 1,
            _ => {}
        }
    }
}

fn govern(mut devices: Vec<Governed>, sensors: &Sensors, stop: &Stop) {
    let is_informed = || {
        let readings = sensors.readings();
        sensors.is_settled() || readings.battery.is_some() && !readings.sensors.is_empty()
    };
    while !is_informed() && !stop.is_set() {
        stop.sleep(Duration::from_millis(20));
    }
    let mut lacked_battery = false;
    while !stop.is_set() {
        let readings = sensors.readings();
        let lacks_battery = readings.battery.is_none()
            && readings.app != Some(AppState::Silent)
            && devices.iter().any(|device| device.throttle.state().limits.watches_battery());
        if !std::mem::replace(&mut lacked_battery, lacks_battery) && lacks_battery {
            info!(
                "No battery can be read, so nothing pauses on battery or at a low charge. \
                 `adit devices` shows what was tried"
            );
        }
        devices.iter_mut().for_each(|device| device.judge(&readings));
        stop.sleep(Duration::from_secs(1));
    }
}

fn explain(Verdict { duty, reason }: Verdict) -> String {
    match reason {
        None => "working at full speed".into(),
        Some(Reason::AppSilent) => "paused until the app reports on the phone again".into(),
        Some(Reason::NoNotification) => "paused until the app may show its notification".into(),
        Some(Reason::PhoneHot) => "paused, because Android says that the phone is too hot".into(),
        Some(Reason::PhoneWarm) => {
            "working half of the time, because Android says that the phone is warm".into()
        }
        Some(Reason::Hot(celsius)) => format!("paused at {celsius:.0} °C, until it has cooled"),
        Some(Reason::Warm(celsius)) => format!(
            "working part of the time, to keep to its target temperature (now {celsius:.0} °C)"
        ),
        Some(Reason::OnBattery) => "paused on battery. Plug in, or pass --allow-battery".into(),
        Some(Reason::LowCharge(percent)) => format!(
            "paused at {percent:.0}% charge, until the battery has recovered (see --min-charge)"
        ),
        Some(Reason::Blind) if duty == 1.0 => "Warning: no temperature sensor can be read, so \
             --temp-cutoff and --temp-target are not enforced, and it works at full speed. \
             `adit devices` shows what was tried"
            .into(),
        Some(Reason::Blind) => format!(
            "WARNING: NO TEMPERATURE SENSOR CAN BE READ, so nothing guards against overheating, and it works only {:.0}% of the \
             time. `adit devices` shows what was tried",
            100.0 * duty
        ),
    }
}
