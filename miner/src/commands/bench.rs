//! `adit bench`: each device in turn, through the same pipeline and checks as in mining.

use super::{notifier, print};
use crate::device::{Choice, Device, FallbackChain, Measured, Scope, Settings};
use crate::log;
use crate::sensors::{Place, Sensors};
use adit_common::text;
use anyhow::{Result, bail};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// The time is cut into this many parts, whose rates give the spread.
const PARTS: u32 = 5;

pub fn run<A: Measured>(
    time: Duration,
    choice: &Choice,
    settings: &Settings,
    as_json: bool,
) -> Result<()> {
    let (sensors, mut results, mut failures) =
        (Sensors::watch(&settings.supervision.stop), Vec::new(), Vec::new());
    for device in choice.select(Scope::Best, &settings.supervision)? {
        match measure::<A>(&device, time, settings, &sensors) {
            Ok((_, json)) if as_json => results.push(json),
            Ok((text, _)) => print(text)?,
            Err(error) => {
                failures.push(format!("{device} ({}) could not be measured: {error}", device.name))
            }
        }
    }
    if as_json {
        print(format_args!("{:#}", json!({ "results": results, "errors": failures })))?;
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Gives the result for people and for programs.
fn measure<A: Measured>(
    device: &Device,
    time: Duration,
    settings: &Settings,
    sensors: &Sensors,
) -> Result<(String, Value)> {
    let notify = notifier(device);
    let (mut running, ()) =
        FallbackChain::<A>::new(device, settings, &notify).start_best(&A::self_test)?;
    log::line(format_args!("{device}: measuring for {}", text::span(time.as_secs_f64())));
    let (mut rates, mut powers, started) = (Vec::new(), Vec::new(), Instant::now());
    A::measure(&mut running.open, time / PARTS, &mut |rate| {
        rates.push(rate);
        // A power sensor takes about two seconds to follow the load.
        if started.elapsed() >= Duration::from_secs(2) {
            powers.extend(sensors.readings().watts(&Place::of(device)));
        }
        rates.len() < PARTS as usize
    })?;
    let rate = mean(&rates);
    let deviation =
        (rates.iter().map(|part| (part - rate).powi(2)).sum::<f64>() / f64::from(PARTS - 1)).sqrt();
    let (watts, traffic) = ((!powers.is_empty()).then(|| mean(&powers)), A::traffic(&mut running));
    let share = traffic.map(|(copy, bytes)| rate * bytes / copy);

    let mut text = format!(
        "{device} ({})\n  rate    {}, give or take {:.1}%\n  setup   {}",
        device.name,
        A::show(rate),
        100.0 * deviation / rate,
        running.name(),
    );
    if let Some(((copy, _), share)) = traffic.zip(share) {
        text += &format!(
            "\n  memory  {:.0}% of the {:.0} GB/s that a copy moves",
            100.0 * share,
            copy / 1e9
        );
    }
    if let Some(watts) = watts {
        text += &format!("\n  power   {watts:.0} W, {}", A::show(rate / watts).replace("/s", "/J"));
    }
    let json = json!({
        "device": device.number,
        "name": device.name,
        "algorithm": A::NAME,
        "backend": running.variant.backend(),
        "form": running.variant.form(),
        "setup": running.setup,
        (A::RATE): rate,
        "standard_deviation": deviation,
        "copy_bytes_per_second": traffic.map(|(copy, _)| copy),
        "share_of_copy": share,
        "watts": watts,
        (A::RATE.replace("second", "joule")): watts.map(|watts| rate / watts),
    });
    Ok((text, json))
}
