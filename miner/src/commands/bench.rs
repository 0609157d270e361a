//! `adit bench`: each device in turn, through the same pipeline and checks as in mining.

use super::{notifier, print};
use crate::cli::Bench;
use crate::device::{Choice, Device, Ladder, Measured, Running, Scope, Settings};
use crate::{log, text};
use anyhow::{Result, bail};
use serde_json::json;
use std::time::Duration;

pub fn run<A: Measured>(
    bench: &Bench,
    choice: &Choice,
    settings: &Settings,
    as_json: bool,
) -> Result<()> {
    let (mut rows, mut results, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for device in choice.select(Scope::Best, &settings.supervision)? {
        match measure::<A>(&device, bench.seconds, settings) {
            Ok((Running { rung, setup, .. }, rate)) => {
                results.push(json!({
                    "device": device.number,
                    "name": device.name,
                    "algorithm": A::NAME,
                    "backend": rung.backend(),
                    "form": rung.form(),
                    "setup": setup,
                    (A::RATE): rate,
                }));
                rows.push([
                    device.to_string(),
                    A::show(rate),
                    device.name,
                    rung.to_string(),
                    setup,
                ]);
            }
            Err(error) => {
                failures.push(format!("{device} ({}) could not be measured: {error}", device.name))
            }
        }
    }
    if as_json {
        print(format_args!("{:#}", json!({ "results": results, "errors": failures })))?;
    } else if !rows.is_empty() {
        print(text::table(&rows))?;
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(())
}

fn measure<A: Measured>(
    device: &Device,
    time: Duration,
    settings: &Settings,
) -> Result<(Running<A>, f64)> {
    let notify = notifier(device);
    let (mut running, ()) = Ladder::<A>::new(device, settings, &notify).climb(&A::self_test)?;
    log::line(format_args!("{device}: measuring for {}", text::span(time.as_secs_f64())));
    let rate = A::measure(&mut running.open, time)?;
    Ok((running, rate))
}
