//! Searches for the fastest way to run a hash on a device, one setting at a time.
//!
//! Each trial opens the device anew and has it pass the self-test, and is measured through the checks of
//! mining, so only verified work counts. What the user has set is left alone.

use super::handover::{Handover, Work};
use super::saved;
use crate::algorithm::Algorithm;
use crate::device::Device;
use crate::options::{LaunchOptions, MAX_INTERLEAVE};
use crate::settings::Settings;
use crate::variant::{Processor, Running, Variant};
use adit_common::fault::Fault;
use adit_common::text;
use adit_gpu::Kind;
use adit_shaders::Form;
use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

/// A gain smaller than this may be noise.
const WORTHWHILE: f64 = 1.015;
/// Limits on the seconds that a scan takes, since a new job waits for two or three scans. A variant may
/// exceed the smallest limit that the best one so far meets only if it is 20% faster.
const MAX_SCAN: [f64; 2] = [0.03, 2.0];

#[derive(Clone, Copy)]
pub struct Effort {
    trial: Duration,
    /// No trial starts that would have the search end after this.
    limit: Duration,
    /// Whether the forms that are seldom best are tried too.
    is_thorough: bool,
}

impl Effort {
    /// For the first time that a device mines.
    pub const SHORT: Self = Self {
        trial: Duration::from_millis(800),
        limit: Duration::from_secs(13),
        is_thorough: false,
    };

    pub fn thorough(trial: Duration) -> Self {
        Self { trial, limit: Duration::MAX, is_thorough: true }
    }
}

/// Whether `device` should be tuned as it starts to mine.
pub fn is_due<A: Algorithm>(algorithm: &A, device: &Device, settings: &Settings) -> bool {
    let is_real = device.kind() != Some(Kind::Software) || settings.phone_limits;
    A::IS_TUNED && settings.tunes && is_real && saved::load(algorithm, device, settings).is_none()
}

pub struct Trial {
    pub variant: Variant,
    /// The launch options that a GPU's plan actually uses.
    planned: LaunchOptions,
    pub name: String,
    pub rate: f64,
    /// The seconds that one scan takes.
    scan: f64,
}

pub struct Tuner<'a, A: Algorithm> {
    pub algorithm: &'a A,
    pub device: &'a Device,
    pub settings: &'a Settings,
    pub effort: Effort,
    pub work: Work<'a, A>,
    /// This is told how each trial came out.
    pub progress: &'a dyn Fn(&str),
}

/// One of the launch options, which the search raises and lowers.
type Dial = fn(&mut LaunchOptions) -> &mut Option<NonZeroU32>;
const HASHES: Dial = |options| &mut options.thread_concurrency;
const WORKSIZE: Dial = |options| &mut options.worksize;
const GAP: Dial = |options| &mut options.lookup_gap;

/// The outcome of a search, with the device still on the last variant that was tried.
pub struct Tuned<'a, A: Algorithm> {
    pub best: Trial,
    pub saved: io::Result<PathBuf>,
    handover: Handover<'a, A>,
}

struct Search<'a, A: Algorithm> {
    tuner: &'a Tuner<'a, A>,
    handover: Handover<'a, A>,
    best: Trial,
    /// The setups that were started, and the variants that were measured to the end.
    tried: Vec<String>,
    measured: Vec<String>,
    longest_change: Duration,
}

impl<'a, A: Algorithm> Tuner<'a, A> {
    /// Starts from how the device runs now.
    pub fn run(&'a self, mut running: Running<A>) -> Result<Tuned<'a, A>, Fault> {
        // A card that has been idle runs above its power limit at first, which would favour this trial.
        (self.work)(&mut *running.open, self.effort.trial)?;
        let (best, &Self { algorithm, device, settings, work, effort, .. }) =
            (self.trial(&mut running)?, self);
        let handover =
            Handover { algorithm, settings, work, running: Some(running), spent: Duration::ZERO };
        let (tried, measured) = (vec![best.name.clone()], vec![best.variant.to_string()]);
        let mut search =
            Search { tuner: self, handover, best, tried, measured, longest_change: effort.trial };
        search.run()?;
        let Search { best, handover, measured, .. } = search;
        let is_provisional = !measured.contains(&Variant::all(device, settings)[0].to_string());
        let saved =
            saved::save(&algorithm.description(), device, settings, &best.variant, is_provisional);
        Ok(Tuned { best, saved, handover })
    }

    fn trial(&self, running: &mut Running<A>) -> Result<Trial, Fault> {
        let rate = (self.work)(&mut *running.open, self.effort.trial)?;
        let (variant, name) = (running.variant.clone(), running.name());
        let scan = f64::from(A::batch(&running.open)) / rate;
        (self.progress)(&format!("{name}: {}", text::rate(rate)));
        Ok(Trial {
            variant,
            planned: running.plan.map(A::options_of).unwrap_or_default(),
            name,
            rate,
            scan,
        })
    }
}

impl<A: Algorithm> Tuned<'_, A> {
    /// Moves the device to the best variant. Returns `None` if that fails to start.
    pub fn settle(mut self) -> Option<Running<A>> {
        self.handover.change_to(&self.best.variant).ok()?;
        self.handover.running
    }
}

impl<A: Algorithm> Search<'_, A> {
    fn run(&mut self) -> Result<(), Fault> {
        let &Tuner { device, settings, effort, .. } = self.tuner;
        let may_resize = self.best.variant.options.intensity.is_none();
        let grows = may_resize
            && matches!(&self.best.variant.processor, Processor::Gpu(adapter, _) if adapter.kind != Kind::Discrete);
        // A GPU that shares the system's memory starts with few hashes, so try more of them first.
        if grows {
            self.turn(HASHES, &[|hashes| 2 * hashes])?;
        }

        for variant in Variant::all(device, settings) {
            let is_promising = match &variant.processor {
                Processor::Cpu(isa) => isa.is_simd(),
                Processor::Gpu(_, form) => *form != Form::Plain,
            };
            if variant.to_string() != self.best.variant.to_string()
                && (is_promising || effort.is_thorough)
            {
                self.attempt(Variant {
                    options: if grows { self.best.variant.options } else { variant.options },
                    ..variant
                })?;
            }
        }
        if matches!(self.best.variant.processor, Processor::Cpu(isa) if isa.is_simd())
            && self.best.variant.options.interleave.is_none()
        {
            for interleave in (2..=MAX_INTERLEAVE as u32).map(NonZeroU32::new) {
                self.attempt(Variant {
                    options: LaunchOptions { interleave, ..self.best.variant.options },
                    ..self.best.variant.clone()
                })?;
            }
        }
        if may_resize {
            self.turn(HASHES, &[|hashes| hashes / 2 * 3, |hashes| hashes / 3 * 2])?;
        }
        self.turn(GAP, &[|gap| gap + 1, |gap| gap - 1])?;
        self.turn(WORKSIZE, &[|size| 2 * size, |size| size / 2])
    }

    /// Moves a setting in each of `directions` for as long as that gains, unless the user has set it.
    fn turn(&mut self, dial: Dial, directions: &[fn(u32) -> u32]) -> Result<(), Fault> {
        if dial(&mut self.tuner.settings.options_for(self.tuner.device.number)).is_some() {
            return Ok(());
        }
        for direction in directions {
            let mut has_gained = false;
            while let Some(next) = dial(&mut self.best.planned)
                .and_then(|value| NonZeroU32::new(direction(value.get())))
            {
                let mut variant = self.best.variant.clone();
                *dial(&mut variant.options) = Some(next);
                if !self.attempt(variant)? {
                    break;
                }
                has_gained = true;
            }
            if has_gained {
                break;
            }
        }
        Ok(())
    }

    /// Tries `variant`, and returns whether it is the new best. If it fails, the search goes on without it.
    fn attempt(&mut self, variant: Variant) -> Result<bool, Fault> {
        let (tuner, before) = (self.tuner, self.handover.spent);
        // There has to be time for the warm-up, the trials, this change, and the change to the best variant.
        let trials = tuner.effort.trial * (self.tried.len() as u32 + 2);
        if before + trials + 2 * self.longest_change > tuner.effort.limit {
            return Ok(false);
        }
        let trial = self.trial_if_new(&variant);
        self.longest_change = self.longest_change.max(self.handover.spent - before);
        let longest_scan = MAX_SCAN
            .into_iter()
            .find(|&longest| self.best.scan <= longest)
            .unwrap_or(self.best.scan);
        match trial {
            Ok(Some(trial))
                if trial.rate > self.best.rate * WORTHWHILE
                    && (trial.scan <= longest_scan || trial.rate > 1.2 * self.best.rate) =>
            {
                self.best = trial;
                return Ok(true);
            }
            Ok(_) => {}
            Err(Fault::Stopped) => return Err(Fault::Stopped),
            Err(fault) => (self.tuner.progress)(&format!("{variant}: {fault}")),
        }
        Ok(false)
    }

    /// Changes to `variant` and measures it, unless it comes to a setup that has been tried.
    fn trial_if_new(&mut self, variant: &Variant) -> Result<Option<Trial>, Fault> {
        let running = self.handover.change_to(variant)?;
        let name = running.name();
        if self.tried.contains(&name) {
            return Ok(None);
        }
        self.tried.push(name);
        let trial = self.tuner.trial(running).inspect_err(|_| self.handover.running = None)?;
        self.measured.push(variant.to_string());
        Ok(Some(trial))
    }
}
