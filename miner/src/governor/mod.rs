//! Keeps devices from overheating and batteries from draining, by having them rest.

pub mod policy;

pub use policy::Limits;

use crate::device::options::Intensity;
use crate::device::{Device, Settings};
use crate::log;
use crate::sensors::{Place, Sensors};
use adit_common::stop::Stop;
use adit_common::threads;
use policy::{Policy, Reason, Verdict};
use std::io;
use std::mem::discriminant;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How much of the time a device may work. The governor sets it, and so may the user.
#[derive(Debug)]
pub struct Throttle {
    duty: AtomicU64,
    is_paused: AtomicBool,
    intensity: Mutex<Option<Intensity>>,
    cutoffs: AtomicU64,
    slowdowns: AtomicU64,
}

impl Throttle {
    pub fn new(duty: f64) -> Self {
        Self {
            duty: duty.to_bits().into(),
            is_paused: false.into(),
            intensity: Mutex::default(),
            cutoffs: 0.into(),
            slowdowns: 0.into(),
        }
    }

    /// From 0 to 1.
    pub fn duty(&self) -> f64 {
        if self.is_paused() { 0.0 } else { f64::from_bits(self.duty.load(Relaxed)) }
    }

    /// Does `work` once the device may, and then rests for as long as that has earned.
    pub fn pace<T>(&self, stop: &Stop, work: impl FnOnce() -> T) -> T {
        let mut duty = self.duty();
        while duty == 0.0 && !stop.is_set() {
            stop.sleep(Duration::from_millis(20));
            duty = self.duty();
        }
        let (started, result) = (Instant::now(), work());
        stop.sleep(earned_rest(started.elapsed(), duty));
        result
    }

    /// The intensity that the user has last asked for.
    pub fn intensity(&self) -> Option<Intensity> {
        *self.intensity.lock().expect("nothing panics while holding the intensity")
    }

    pub fn set_intensity(&self, intensity: Option<Intensity>) {
        *self.intensity.lock().expect("nothing panics while holding the intensity") = intensity;
    }

    /// How often heat has paused the device.
    pub fn cutoffs(&self) -> u64 {
        self.cutoffs.load(Relaxed)
    }

    /// How often heat has made the device rest for part of the time.
    pub fn slowdowns(&self) -> u64 {
        self.slowdowns.load(Relaxed)
    }

    /// Whether the user has paused it.
    pub fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
    }
}

/// Gives each device's throttle, and the sensors if they are watched: for the governor, or because
/// they are `wanted`.
pub fn start(
    devices: &[Device],
    settings: &Settings,
    wanted: bool,
) -> io::Result<(Vec<Arc<Throttle>>, Option<Sensors>)> {
    let (limits, stop) =
        (|device: &Device| settings.limits_for(device.number), settings.supervision.stop.clone());
    // A governed device waits for the first readings.
    let throttle = |device| {
        let throttle = Throttle::new(if limits(device).is_active() { 0.0 } else { 1.0 });
        throttle.set_intensity(settings.options_for(device.number).intensity());
        Arc::new(throttle)
    };
    let throttles: Vec<_> = devices.iter().map(throttle).collect();
    let mut governed: Vec<_> =
        (devices.iter().zip(&throttles).filter(|(device, _)| limits(device).is_active()))
            .map(|(device, throttle)| {
                (
                    device.to_string(),
                    Policy::new(limits(device), Place::of(device)),
                    Arc::clone(throttle),
                    None,
                )
            })
            .collect();
    let watches_battery = devices.iter().any(|device| limits(device).watches_battery());
    let sensors = (wanted || !governed.is_empty()).then(|| Sensors::watch(&stop));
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
                    log::line(format_args!(
                        "No battery can be read, so nothing pauses on battery or at a low charge. \
                         `adit devices` shows what was tried"
                    ));
                }
                for (label, policy, throttle, reason) in &mut governed {
                    let verdict = policy.judge(&readings);
                    throttle.duty.store(verdict.duty.to_bits(), Relaxed);
                    let kind = verdict.reason.as_ref().map(discriminant);
                    if std::mem::replace(reason, kind) != kind {
                        log::line(format_args!("{label}: {}", explain(verdict)));
                        match verdict.reason {
                            Some(Reason::Hot(_)) => throttle.cutoffs.fetch_add(1, Relaxed),
                            Some(Reason::Warm(_)) => throttle.slowdowns.fetch_add(1, Relaxed),
                            _ => 0,
                        };
                    }
                }
                stop.sleep(Duration::from_secs(1));
            }
        })?;
    }
    Ok((throttles, sensors))
}

/// The rest that brings a time of work down to the share `duty`. A paused device earns none, as it waits anyway.
pub fn earned_rest(worked: Duration, duty: f64) -> Duration {
    if duty > 0.0 { worked.mul_f64(1.0 / duty - 1.0) } else { Duration::ZERO }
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
