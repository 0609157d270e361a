//! `adit tune`: the thorough search, for each device in turn.

use super::on_device::notifier;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::device::Scope;
use adit_engine::fallback::FallbackChain;
use adit_engine::governor;
use adit_engine::inspect::Inspectable;
use adit_engine::progress;
use adit_engine::tuning::{self, Effort, Tuned, Tuner};
use anyhow::{Context, Result};
use std::time::Duration;

pub fn run<A: Inspectable>(
    algorithm: &A,
    trial: Duration,
    Setup { choice, settings }: &Setup,
) -> Result<()> {
    let devices = choice.select(Scope::Best, &settings.drivers)?;
    let (throttles, _) = governor::start(&devices, settings, None)?;
    for (device, throttle) in devices.iter().zip(throttles) {
        let (notify, effort) = (&notifier(device), Effort::thorough(trial));
        let work = &|open: &mut A::Open, time| {
            let measure = || algorithm.measure(open, time, &mut |_| false);
            throttle.pace(settings.stop(), || progress::log_during(device, "measuring", measure))
        };
        let tuner = Tuner {
            algorithm,
            device,
            settings,
            effort,
            work,
            on_trial: notify,
            notify,
            improved: &|_| (),
        };
        let Tuned { running, rate, saved } = search(&tuner)
            .with_context(|| format!("{device} ({}) could not be tuned", device.name))?;
        let choice = format!("{} with {}", text::rate(rate), running.name());
        let path = saved.with_context(|| format!("{device}: {choice} could not be saved"))?;
        print(format_args!("{device} ({}): {choice}; saved in {}", device.name, path.display()))?;
    }
    Ok(())
}

/// Goes on with a saved search that is unfinished, or else starts afresh. One kill of its worker is excused.
fn search<A: Inspectable>(tuner: &Tuner<'_, A>) -> Result<Tuned<A>> {
    let &Tuner { algorithm, device, settings, notify, .. } = tuner;
    let attempt = || {
        let earlier = tuning::load(algorithm, device, settings);
        let mut chain = FallbackChain::untuned(algorithm, device, settings, notify);
        if let Some(saved) = earlier.as_ref().filter(|saved| saved.stages_done.is_some()) {
            notify("tuning from where the last search left off");
            chain.move_to(saved.variant.clone());
        }
        anyhow::Ok(tuner.run(chain.start_best(notify)?, earlier))
    };
    match attempt()? {
        Err(fault @ Fault::Killed(_)) => {
            notify(&format!("{fault}. Starting it again"));
            Ok(attempt()??)
        }
        tuned => Ok(tuned?),
    }
}
