//! Runs the trials in waves, with different devices side by side, and logs each verdict as it comes.
//!
//! Most of a trial's time goes into compiling, which takes one core. So where there are cores to spare, a
//! wave has several trials of each device.

use super::trial::{Trial, Turn, Verdict};
use adit_common::threads;
use adit_engine::device::Device;
use adit_engine::drivers::DriverHost;
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Backend, Kind};
use adit_shaders::KernelForm;
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};
use tracing::info;

/// What a trial holds while it waits for its turn, which is mostly the driver's context.
const BYTES_PER_TRIAL: u64 = 1 << 30;

/// Returns the verdicts in the order of `trials`, without those that the user has stopped. With `time`,
/// the trials go on for that long in all.
pub fn run(
    trials: &[Trial<'_>],
    time: Option<Duration>,
    settings: &Settings,
) -> Result<Vec<Verdict>> {
    let cores = if time.is_some() { 1 } else { settings.threads.get().into() };
    let (waves, started) = (waves(trials, cores, settings), Instant::now());
    let (machine, done) = (RwLock::new(()), AtomicUsize::new(0));
    let cards: BTreeMap<_, _> =
        (trials.iter().map(|trial| trial.device).filter(|device| device.is_hardware_gpu()))
            .map(|device| (device.number, Mutex::new(())))
            .collect();
    let run = |index: usize, deadline| {
        let trial = &trials[index];
        let verdict = (trial.run)(&Turn {
            machine: &machine,
            device: cards.get(&trial.device.number),
            deadline,
        })?;
        let Verdict { row, .. } = &verdict;
        let outcome = Vec::from_iter(
            [row.verdict(), row.speed()].into_iter().filter(|part| !part.is_empty()),
        )
        .join(", ");
        info!(
            "{} of {}: {}: {outcome}",
            done.fetch_add(1, Ordering::Relaxed) + 1,
            trials.len(),
            row.title()
        );
        Some((index, verdict))
    };

    let mut verdicts = BTreeMap::new();
    for (number, wave) in (1..).zip(&waves).take_while(|_| !settings.stop().is_set()) {
        let deadline = time.map(|time| started + time * number / waves.len() as u32);
        thread::scope(|scope| {
            let start = |&index: &usize| {
                thread::Builder::new().spawn_scoped(scope, move || run(index, deadline))
            };
            let threads: Vec<_> =
                wave.iter().map(start).collect::<Result<_, _>>().map_err(threads::refused)?;
            verdicts.extend(
                threads
                    .into_iter()
                    .filter_map(|thread| thread.join().expect("a trial does not panic")),
            );
            anyhow::Ok(())
        })?;
    }
    Ok(verdicts.into_values().collect())
}

/// The positions of the trials in each wave.
fn waves(trials: &[Trial<'_>], cores: usize, settings: &Settings) -> Vec<Vec<usize>> {
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for (index, trial) in trials.iter().enumerate() {
        by_device.entry(trial.device.number).or_default().push(index);
    }
    let devices = || by_device.values().map(|indices| trials[indices[0]].device);
    let mut waves: Vec<Vec<usize>> = Vec::new();
    for (device, indices) in devices().zip(by_device.values()) {
        // Real GPUs share the cores, and so do software drivers. A real GPU soon needs its core no more.
        let is_alike = |other: &&Device| {
            !other.is_cpu() && other.is_hardware_gpu() == device.is_hardware_gpu()
        };
        let at_once =
            (cores / devices().filter(is_alike).count().max(1)).min(room(device, settings));
        let at_once = if at_once > 1 && serves_two_processes(device, &settings.drivers) {
            at_once
        } else {
            1
        };
        waves.resize(waves.len().max(indices.len().div_ceil(at_once)), Vec::new());
        waves.iter_mut().zip(indices.chunks(at_once)).for_each(|(wave, chunk)| wave.extend(chunk));
    }
    waves
}

/// A card in exclusive mode gives an OpenCL context to only one process at a time.
fn serves_two_processes(device: &Device, drivers: &DriverHost) -> bool {
    let mut adapters = (device.adapters.iter())
        .filter(|adapter| adapter.backend() == Backend::OpenCl && adapter.kind != Kind::Software);
    adapters.all(|adapter| {
        let open = || drivers.open(adapter, KernelForm::Plain, None);
        thread::scope(|scope| {
            let (second, first) = (thread::Builder::new().spawn_scoped(scope, open), open());
            second.is_ok_and(|second| matches!(second.join(), Ok(Ok(_)))) && first.is_ok()
        })
    })
}

/// How many waiting trials `device` has memory for. Those of the CPU compile nothing, so they gain nothing
/// from company.
fn room(device: &Device, settings: &Settings) -> usize {
    let spare = |adapter: &Adapter| {
        let memory = adapter.limits.memory_bytes?;
        Some(match adapter.kind {
            Kind::Discrete => {
                memory - adapter.memory_budget(settings.options_for(device.number).bytes)
            }
            // The rest of its memory is the system's, and a phone kills processes when that is short.
            Kind::Integrated => 0,
            Kind::Software => memory,
        })
    };
    (device.adapters.iter().filter_map(spare).min().unwrap_or(0) / BYTES_PER_TRIAL) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_engine::drivers::Isolation;
    use adit_engine::options::LaunchOptions;
    use adit_engine::variant::Variant;
    use std::sync::Barrier;

    #[test]
    fn trials_wait_only_in_memory_that_nothing_else_needs() {
        let room = |kind, bytes| {
            let mut adapter = Adapter { kind, ..Adapter::example(Backend::Vulkan, "card") };
            adapter.limits.memory_bytes = Some(16 << 30);
            let options = vec![LaunchOptions { bytes, ..LaunchOptions::default() }];
            let settings = Settings { options, ..Settings::new(Isolation::InProcess) };
            room(&Device { number: 0, name: "card".into(), adapters: vec![adapter] }, &settings)
        };
        assert_eq!(room(Kind::Discrete, None), 4);
        assert_eq!(room(Kind::Discrete, Some(15 << 30)), 1);
        assert_eq!(room(Kind::Integrated, None), 0);
    }

    #[test]
    fn trials_work_side_by_side_but_none_works_while_another_measures() {
        let card = |number| Device {
            number,
            name: "card".into(),
            adapters: vec![Adapter::example(Backend::Vulkan, "card")],
        };
        let (cards, settings) = (
            [card(0), card(1)],
            Settings { threads: 4.try_into().unwrap(), ..Settings::new(Isolation::InProcess) },
        );
        let (all_four, working) = (Barrier::new(4), AtomicUsize::new(0));
        let trial = |device| {
            let (all_four, working, settings) = (&all_four, &working, &settings);
            let run = move |turn: &Turn<'_>| {
                let guard = turn.beside_others();
                working.fetch_add(1, Ordering::SeqCst);
                // The first to pass goes on to measure while the others are still at work.
                if !all_four.wait().is_leader() {
                    thread::sleep(Duration::from_millis(50));
                }
                working.fetch_sub(1, Ordering::SeqCst);
                drop(guard);
                let _alone = turn.alone();
                assert_eq!(working.load(Ordering::SeqCst), 0);
                Some(Verdict::new(
                    "hash",
                    device,
                    &Variant::all(device, settings, &KernelForm::ALL)[0],
                ))
            };
            Trial { device, run: Box::new(run) }
        };
        let trials = [1, 1, 0, 0].map(|number| trial(&cards[number]));
        let verdicts = run(&trials, None, &settings).unwrap();
        assert_eq!(
            Vec::from_iter(verdicts.iter().flat_map(|verdict| verdict.row.device)),
            [1, 1, 0, 0]
        );
    }
}
