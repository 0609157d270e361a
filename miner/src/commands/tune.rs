//! `adit tune`: the thorough search, for each device in turn.

use super::{notifier, print};
use crate::device::tuner::{Effort, Tuned, Tuner};
use crate::device::{Algorithm, Choice, FallbackChain, Pipeline, Scope, Scrypt, Settings};
use crate::governor;
use crate::hasher::Scanner;
use adit_common::text;
use anyhow::{Context, Result};
use std::time::Duration;

pub fn run(trial: Duration, choice: &Choice, settings: &Settings) -> Result<()> {
    let devices = choice.select(Scope::Best, &settings.supervision)?;
    let (throttles, _) = governor::start(&devices, settings, false)?;
    for (device, throttle) in devices.iter().zip(throttles) {
        let (progress, effort) = (&notifier(device), Effort::thorough(trial));
        let work = &|scanner: &mut dyn Scanner, time| {
            let measure = || Pipeline::new(scanner).measure(time, &mut |_| false);
            throttle.pace(&settings.supervision.stop, measure)
        };
        let tune = || {
            let (running, ()) = FallbackChain::<Scrypt>::untuned(device, settings, progress)
                .start_best(&Scrypt::self_test)?;
            anyhow::Ok(Tuner { device, settings, effort, work, progress }.run(running)?)
        };
        let Tuned { best, saved, .. } =
            tune().with_context(|| format!("{device} ({}) could not be tuned", device.name))?;
        let choice = format!("{} with {}", text::rate(best.rate), best.name);
        let path = saved.with_context(|| format!("{device}: {choice} could not be saved"))?;
        print(format_args!("{device} ({}): {choice}; saved in {}", device.name, path.display()))?;
    }
    Ok(())
}
