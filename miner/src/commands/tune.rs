//! `adit tune`: the thorough search, for each device in turn.

use super::{notifier, print};
use crate::device::tuner::{Effort, Tuned, Tuner};
use crate::device::{Algorithm, Choice, Ladder, Pipeline, Scope, Scrypt, Settings};
use crate::hasher::Hasher;
use crate::text;
use anyhow::{Context, Result};
use std::time::Duration;

pub fn run(trial: Duration, choice: &Choice, settings: &Settings) -> Result<()> {
    for device in &choice.select(Scope::Best, &settings.supervision)? {
        let (progress, effort) = (&notifier(device), Effort::thorough(trial));
        let tune = || {
            let (running, ()) =
                Ladder::<Scrypt>::untuned(device, settings, progress).climb(&Scrypt::self_test)?;
            let work = &|hasher: &mut dyn Hasher, time| {
                Pipeline::new(hasher).measure(time, &mut |_| false)
            };
            anyhow::Ok(Tuner { device, settings, effort, work, progress }.run(running)?)
        };
        let Tuned { best, saved, .. } =
            tune().with_context(|| format!("{device} ({}) could not be tuned", device.name))?;
        print(format_args!(
            "{device} ({}): {} with {}; {saved}",
            device.name,
            text::rate(best.rate),
            best.name()
        ))?;
    }
    Ok(())
}
