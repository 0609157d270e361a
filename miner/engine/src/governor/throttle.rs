//! How hard one device may work. The governor and the user set it, and the device's thread reads it.

use super::policy::Reason;
use crate::limits::Limits;
use crate::options::Intensity;
use adit_common::stop::Stop;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The setting of a [`Throttle`] at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThrottleState {
    /// The share of the time, from 0 to 1, for which the governor lets the device work.
    pub allowed_duty: f64,
    /// Why that share is less than 1, or why the limits cannot be kept.
    pub reason: Option<Reason>,
    pub limits: Limits,
    /// Whether the user has paused the device.
    pub is_paused: bool,
    /// The intensity that the user last asked for.
    pub intensity: Option<Intensity>,
    /// How often heat has paused the device.
    pub cutoffs: u64,
    /// How often heat has made the device rest for part of the time.
    pub slowdowns: u64,
}

impl ThrottleState {
    /// The share of the time, from 0 to 1, for which the device may work.
    pub fn duty(self) -> f64 {
        if self.is_paused { 0.0 } else { self.allowed_duty }
    }
}

#[derive(Debug, Default)]
pub struct Throttle(Mutex<ThrottleState>);

impl Throttle {
    pub(crate) fn lock(&self) -> MutexGuard<'_, ThrottleState> {
        self.0.lock().expect("nothing panics while holding the throttle")
    }

    pub fn state(&self) -> ThrottleState {
        *self.lock()
    }

    pub fn duty(&self) -> f64 {
        self.state().duty()
    }

    /// Waits until the device may work, does `work`, and then rests for as long as the duty demands.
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
}

/// How long to rest after `worked`, so that the work takes the share `duty` of the time. A paused device
/// needs no rest, because it waits anyway.
pub fn earned_rest(worked: Duration, duty: f64) -> Duration {
    if duty > 0.0 { worked.mul_f64(1.0 / duty - 1.0) } else { Duration::ZERO }
}
