//! Finds how many hashes it takes to fill a GPU that shares the system's memory.
//!
//! Nothing tells how large such a GPU is, and too much at once can freeze a phone. So it starts with few
//! hashes in flight, and they are doubled for as long as that gains. This happens inside the running
//! worker, and nothing is compiled.

use super::trial::{EXCUSED_KILLS, Trial, Work};
use crate::algorithm::Algorithm;
use crate::options::LaunchOptions;
use crate::settings::Settings;
use crate::variant::{Running, Variant};
use adit_common::fault::Fault;
use std::num::NonZeroU32;
use std::time::Duration;

/// While a GPU is far from full, a doubling gains so much that a short measurement shows it.
const SHORT_TRIAL: Duration = Duration::from_millis(30);
/// A doubling that seems to gain nothing is measured again for this long, before the growth ends.
const LONG_TRIAL: Duration = Duration::from_millis(150);

/// Whether `variant` starts small. It does not where the user or a saved tuning has set its size.
pub fn can_grow<A: Algorithm>(variant: &Variant) -> bool {
    let LaunchOptions { intensity, thread_concurrency, .. } = variant.options;
    A::IS_TUNED && variant.shares_memory() && intensity.is_none() && thread_concurrency.is_none()
}

pub struct Grown<A: Algorithm> {
    /// The device, in the size that was fastest.
    pub running: Running<A>,
    /// What went wrong in the next size, if that is what ended the growth.
    pub fault: Option<Fault>,
}

impl<A: Algorithm> Grown<A> {
    /// The device, once `notify` has been told of any fault.
    pub fn with_notice(self, notify: &dyn Fn(&str)) -> Running<A> {
        if let Some(fault) = self.fault {
            let hashes = A::batch(&self.running.open);
            notify(&format!("it stays at {hashes} hashes at once, because more failed: {fault}"));
        }
        self.running
    }
}

/// Each size passes the self-test before it is measured, and `on_trial` is told how it came out.
pub fn grow<A: Algorithm>(
    algorithm: &A,
    settings: &Settings,
    mut running: Running<A>,
    work: Work<'_, A>,
    on_trial: &dyn Fn(&str),
) -> Result<Grown<A>, Fault> {
    let mut best = Trial::run(&mut running, work, SHORT_TRIAL)?;
    on_trial(&best.to_string());
    let mut kills = 0;
    loop {
        let (hashes, mut smaller) = (A::batch(&running.open), running.variant.clone());
        smaller.options.thread_concurrency = NonZeroU32::new(hashes);
        let thread_concurrency = NonZeroU32::new(2 * hashes);
        let mut doubled = || {
            running.resize(LaunchOptions { thread_concurrency, ..smaller.options })?;
            // The memory allows no more.
            if A::batch(&running.open) == hashes {
                return Ok(None);
            }
            algorithm.self_test(&mut running.open)?;
            let mut trial = Trial::run(&mut running, work, SHORT_TRIAL)?;
            if !trial.beats(&best) && trial.scan < LONG_TRIAL.as_secs_f64() {
                trial = Trial::run(&mut running, work, LONG_TRIAL)?;
            }
            on_trial(&trial.to_string());
            Ok(trial.beats(&best).then_some(trial))
        };
        match doubled() {
            Ok(Some(trial)) => (best, kills) = (trial, 0),
            Ok(None) => {
                running.resize(smaller.options)?;
                return Ok(Grown { running, fault: None });
            }
            Err(Fault::Stopped) => return Err(Fault::Stopped),
            // The driver, its watchdog or the system has set a limit, and the worker is lost.
            Err(fault) => {
                drop(running);
                running = smaller.start_tested(algorithm, settings)?;
                kills += 1;
                if !matches!(fault, Fault::Killed(_)) || kills > EXCUSED_KILLS {
                    return Ok(Grown { running, fault: Some(fault) });
                }
            }
        }
    }
}
