//! Runs the trials in waves, with different devices side by side, and logs each verdict as it comes.
//!
//! Most of a trial's time goes into compiling, which takes one core. So where there are cores to spare, a
//! wave has several trials of each device.

use super::row::Outcome;
use super::trial::{Trial, Turn, Verdict};
use adit_common::threads;
use adit_engine::device::Device;
use adit_engine::settings::Settings;
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};
use tracing::info;

/// A card gets one trial at a time for each this much of its memory. A trial that waits for its turn holds
/// a context, and for Bitecoin up to 9 GiB.
const BYTES_PER_TRIAL: u64 = 12 << 30;

/// Returns the verdicts in the order of `trials`, without those that the user has stopped. With `time`,
/// the trials go on for that long in all.
pub fn run(
    trials: &[Trial<'_>],
    time: Option<Duration>,
    settings: &Settings,
) -> Result<Vec<Verdict>> {
    let cores = if time.is_some() { 1 } else { settings.threads.get().into() };
    let (waves, started) = (waves(trials, cores), Instant::now());
    let (machine, done) = (RwLock::new(()), AtomicUsize::new(0));
    let cards: BTreeMap<_, _> =
        (trials.iter().map(|trial| trial.device).filter(|device| device.is_hardware_gpu()))
            .map(|device| (device.number, Mutex::new(())))
            .collect();
    // With `may_be_crowded`, a trial that could not run gives no verdict.
    let run = |index: usize, deadline, may_be_crowded: bool| {
        let trial = &trials[index];
        let turn = Turn { machine: &machine, device: cards.get(&trial.device.number), deadline };
        let verdict = (!settings.stop().is_set()).then(|| (trial.run)(&turn))??;
        let Verdict { row, .. } = &verdict;
        if may_be_crowded && row.result == Outcome::Error {
            info!("{} could not run beside the others, and will be tried alone", row.title());
            return None;
        }
        let speed = Some(row.speed())
            .filter(|speed| !speed.is_empty())
            .map_or(String::new(), |speed| format!(", {speed}"));
        info!(
            "{} of {}: {}: {}{speed}",
            done.fetch_add(1, Ordering::Relaxed) + 1,
            trials.len(),
            row.title(),
            row.verdict()
        );
        Some(verdict)
    };

    let mut verdicts = BTreeMap::new();
    for (number, wave) in (1..).zip(&waves) {
        let deadline = time.map(|time| started + time * number / waves.len() as u32);
        let has_company = |index: usize| {
            wave.iter()
                .filter(|&&other| trials[other].device.number == trials[index].device.number)
                .count()
                > 1
        };
        let results = thread::scope(|scope| {
            let start = |&index: &usize| {
                thread::Builder::new()
                    .spawn_scoped(scope, move || run(index, deadline, has_company(index)))
            };
            let threads: Vec<_> =
                wave.iter().map(start).collect::<Result<_, _>>().map_err(threads::refused)?;
            anyhow::Ok(Vec::from_iter(
                threads.into_iter().map(|thread| thread.join().expect("a trial does not panic")),
            ))
        })?;
        for (&index, verdict) in wave.iter().zip(results) {
            // Some cards serve one process at a time.
            verdicts.extend(
                verdict.or_else(|| run(index, deadline, false)).map(|verdict| (index, verdict)),
            );
        }
    }
    Ok(verdicts.into_values().collect())
}

/// The positions of the trials in each wave.
fn waves(trials: &[Trial<'_>], cores: usize) -> Vec<Vec<usize>> {
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for (index, trial) in trials.iter().enumerate() {
        by_device.entry(trial.device.number).or_default().push(index);
    }
    let mut waves: Vec<Vec<usize>> = Vec::new();
    for indices in by_device.values() {
        let at_once = (cores / by_device.len()).min(room(trials[indices[0]].device)).max(1);
        waves.resize(waves.len().max(indices.len().div_ceil(at_once)), Vec::new());
        waves.iter_mut().zip(indices.chunks(at_once)).for_each(|(wave, chunk)| wave.extend(chunk));
    }
    waves
}

/// How many trials `device` has memory for. Those of the CPU compile nothing, so they gain nothing from company.
fn room(device: &Device) -> usize {
    let per_trial = if device.is_hardware_gpu() { BYTES_PER_TRIAL } else { 1 << 30 };
    let memory = device.adapters.iter().filter_map(|adapter| adapter.limits.memory_bytes).min();
    (memory.unwrap_or(0) / per_trial) as usize
}
