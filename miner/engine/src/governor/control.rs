//! The governor's thread, which sets each device's throttle from the sensors.

use super::monitor::Sensors;
use super::policy::{Policy, Reason, Verdict};
use super::throttle::Throttle;
use crate::device::Device;
use crate::settings::Settings;
use adit_common::threads;
use std::io;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;
use tracing::info;

/// Returns a throttle for each device. It also returns the sensors if they are being read, which is so
/// when a device has limits, or when they are `wanted`.
pub fn start(
    devices: &[Device],
    settings: &Settings,
    wanted: bool,
) -> io::Result<(Vec<Arc<Throttle>>, Option<Sensors>)> {
    let (limits, stop) =
        (|device: &Device| settings.limits_for(device.number), settings.stop().clone());
    // A governed device waits for the first readings.
    let throttle = |device| {
        let throttle = Throttle::default();
        throttle.lock().allowed_duty = if limits(device).is_active() { 0.0 } else { 1.0 };
        throttle.lock().intensity = settings.options_for(device.number).intensity();
        Arc::new(throttle)
    };
    let throttles: Vec<_> = devices.iter().map(throttle).collect();
    let mut governed: Vec<_> =
        (devices.iter().zip(&throttles).filter(|(device, _)| limits(device).is_active()))
            .map(|(device, throttle)| {
                (
                    device.to_string(),
                    Policy::new(limits(device), device.sensor_place()),
                    Arc::clone(throttle),
                    None,
                )
            })
            .collect();
    let watches_battery = devices.iter().any(|device| limits(device).watches_battery());
    let sensors = (wanted || !governed.is_empty()).then(|| Sensors::watch(&settings.drivers));
    if let Some(sensors) = sensors.clone().filter(|_| !governed.is_empty()) {
        threads::spawn("governor", move || {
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
                let lacks_battery = watches_battery && readings.battery.is_none();
                if !std::mem::replace(&mut lacked_battery, lacks_battery) && lacks_battery {
                    info!(
                        "No battery can be read, so nothing pauses on battery or at a low charge. \
                         `adit devices` shows what was tried"
                    );
                }
                for (label, policy, throttle, reason) in &mut governed {
                    let verdict = policy.judge(&readings);
                    throttle.lock().allowed_duty = verdict.duty;
                    let kind = verdict.reason.as_ref().map(discriminant);
                    if std::mem::replace(reason, kind) != kind {
                        info!("{label}: {}", explain(verdict));
                        match verdict.reason {
                            Some(Reason::Hot(_)) => throttle.lock().cutoffs += 1,
                            Some(Reason::Warm(_)) => throttle.lock().slowdowns += 1,
                            _ => {}
                        }
                    }
                }
                stop.sleep(Duration::from_secs(1));
            }
        })?;
    }
    Ok((throttles, sensors))
}

fn explain(Verdict { duty, reason }: Verdict) -> String {
    match reason {
        None => "working at full speed".into(),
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
