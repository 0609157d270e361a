//! `adit bench`: each device in turn, through the same pipeline and checks as in mining.

use super::{notifier, print};
use crate::cli::Bench;
use crate::device::{Choice, Device, Ladder, Pipeline, Running, Scope, Settings, check};
use crate::{log, text};
use anyhow::{Result, bail};
use serde_json::json;
use std::time::Duration;

pub fn run(bench: &Bench, choice: &Choice, settings: &Settings, as_json: bool) -> Result<()> {
    let (mut rows, mut results, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for device in choice.select(Scope::Best, &settings.supervision)? {
        match measure(&device, bench.seconds, settings) {
            Ok((Running { rung, setup, .. }, rate)) => {
                results.push(json!({
                    "device": device.number,
                    "name": device.name,
                    "algorithm": "scrypt",
                    "backend": rung.backend(),
                    "form": rung.form(),
                    "setup": setup,
                    "hashes_per_second": rate,
                }));
                rows.push([
                    device.to_string(),
                    text::rate(rate),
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

fn measure(device: &Device, time: Duration, settings: &Settings) -> Result<(Running, f64)> {
    let notify = notifier(device);
    let (mut running, ()) = Ladder::new(device, settings, &notify).climb(&check::self_test)?;
    log::line(format_args!("{device}: measuring for {}", text::span(time.as_secs_f64())));
    let rate = Pipeline::new(&mut *running.hasher).measure(time)?;
    Ok((running, rate))
}
