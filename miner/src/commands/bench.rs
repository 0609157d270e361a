//! `adit bench`: each device in turn, through the same pipeline and checks as in mining.

use super::on_device::{grown, notifier};
use super::provenance;
use super::rates::Rate;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::text;
use adit_engine::device::{Device, Scope};
use adit_engine::fallback::FallbackChain;
use adit_engine::governor::Sensors;
use adit_engine::inspect::Inspectable;
use adit_engine::settings::Settings;
use adit_engine::{progress, tuning};
use anyhow::{Result, bail};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tracing::info;

/// The time is cut into this many parts, whose rates give the spread.
const PARTS: u32 = 5;
/// Once it is this much over its time, the measurement makes do with two parts.
const MAX_OVERTIME: Duration = Duration::from_secs(10);

pub fn run(
    algorithm: &impl Inspectable,
    time: Duration,
    Setup { choice, settings }: &Setup,
    as_json: bool,
) -> Result<()> {
    let (sensors, mut results, mut failures) =
        (Sensors::watch(&settings.drivers), Vec::new(), Vec::new());
    for device in choice.select(Scope::Best, &settings.drivers)? {
        match measure(algorithm, &device, time, settings, &sensors) {
            Ok((_, json)) if as_json => results.push(json),
            Ok((text, _)) => print(text)?,
            Err(error) => {
                failures.push(format!("{device} ({}) could not be measured: {error}", device.name))
            }
        }
    }
    if as_json {
        print(format_args!(
            "{:#}",
            provenance::stamped(json!({ "results": results, "errors": failures }))
        ))?;
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the result as text and as JSON.
fn measure<A: Inspectable>(
    algorithm: &A,
    device: &Device,
    time: Duration,
    settings: &Settings,
    sensors: &Sensors,
) -> Result<(String, Value)> {
    let notify = notifier(device);
    let mut running =
        FallbackChain::new(algorithm, device, settings, &notify).start_best(&notify)?;
    if tuning::can_grow::<A>(&running.variant) {
        running = grown(algorithm, device, settings, running)?.with_notice(&notify);
    }
    info!("{device}: measuring for {}", text::span(time.as_secs_f64()));
    let (mut rates, mut powers, started) = (Vec::new(), Vec::new(), Instant::now());
    let wants_more = &mut |rate| {
        rates.push(rate);
        // A power sensor takes about two seconds to follow the load.
        if started.elapsed() >= Duration::from_secs(2) {
            powers.extend(sensors.readings().watts(&device.sensor_place()));
        }
        // A part is at least one scan, which at a large N takes many seconds.
        rates.len() < if started.elapsed() < time + MAX_OVERTIME { PARTS as usize } else { 2 }
    };
    let measure = || algorithm.measure(&mut running.open, time / PARTS, wants_more);
    progress::log_during(device, "measuring", measure)?;
    let rate = mean(&rates);
    let squares: f64 = rates.iter().map(|part| (part - rate).powi(2)).sum();
    let deviation = (squares / (rates.len() - 1) as f64).sqrt();
    let (watts, traffic) =
        ((!powers.is_empty()).then(|| mean(&powers)), algorithm.traffic(&mut running));
    let share = traffic.map(|traffic| rate * traffic.bytes_per_hash / traffic.copy_bandwidth);
    let (unit, others) =
        (Rate::named(A::RATE), algorithm.measure_others(&mut running.open, time / PARTS)?);

    let mut text = format!("{device} ({})", device.name);
    text += &unit.line(rate, &format!(", give or take {:.1}%", 100.0 * deviation / rate));
    text.extend(others.iter().map(|&(key, value)| Rate::named(key).line(value, "")));
    text += &format!("\n  setup   {}", running.name());
    if let Some((traffic, share)) = traffic.zip(share) {
        text += &format!(
            "\n  memory  uses {:.0}% of the bandwidth (a plain copy reaches {:.1} GB/s)",
            100.0 * share,
            traffic.copy_bandwidth / 1e9
        );
    }
    if let Some(watts) = watts {
        text +=
            &format!("\n  power   {watts:.0} W, {}", unit.show(rate / watts).replace("/s", "/J"));
    }
    let mut json = json!({
        "device": device.number,
        "name": device.name,
        "algorithm": A::NAME,
        "backend": running.variant.backend(),
        "driver": provenance::driver(&running.variant),
        "form": running.variant.code_name(),
        "setup": running.setup,
        (A::RATE): rate,
        "standard_deviation": deviation,
        "copy_bytes_per_second": traffic.map(|traffic| traffic.copy_bandwidth),
        "share_of_copy": share,
        "watts": watts,
        (A::RATE.replace("second", "joule")): watts.map(|watts| rate / watts),
    });
    others.into_iter().for_each(|(key, value)| json[key] = json!(value));
    Ok((text, json))
}
