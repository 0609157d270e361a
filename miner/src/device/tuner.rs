//! Searches for the fastest way to run scrypt on a device, one setting at a time.
//!
//! Each trial opens the device anew and has it pass the self-test, and is measured through the checks of
//! mining, so only verified work counts. What the user has set is left alone.

use super::relay::{Relay, Work};
use super::{Device, Rung, Running, Scrypt, Settings, Way, tuning};
use crate::cpu::MOST_INTERLEAVE;
use crate::fault::Fault;
use crate::gpu::Kind;
use crate::gpu::plan::{Plan, Wishes};
use crate::text;
use adit_shaders::Form;
use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

/// A gain smaller than this may be noise.
const WORTHWHILE: f64 = 1.015;
/// A new job waits for two or three scans, so on a fast device none is made longer than this.
const LONGEST_SCAN: [f64; 2] = [0.03, 2.0];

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
pub fn is_due(device: &Device, settings: &Settings) -> bool {
    let is_real = device.kind() != Some(Kind::Software) || settings.phone_limits;
    settings.tunes && is_real && tuning::load(device, settings).is_none()
}

pub struct Trial {
    pub rung: Rung,
    plan: Option<Plan>,
    pub name: String,
    pub rate: f64,
    /// The seconds that one scan takes.
    scan: f64,
}

#[derive(Clone, Copy)]
pub struct Tuner<'a> {
    pub device: &'a Device,
    pub settings: &'a Settings,
    pub effort: Effort,
    pub work: Work<'a>,
    /// Is told how each trial came out.
    pub progress: &'a dyn Fn(&str),
}

/// A setting: where it stands in a trial, and how to wish for another value.
type Dial = (fn(&Trial) -> Option<u32>, fn(&mut Wishes) -> &mut Option<NonZeroU32>);

const HASHES: Dial =
    (|trial| trial.plan.map(|plan| plan.hashes), |wishes| &mut wishes.thread_concurrency);
const WORKSIZE: Dial =
    (|trial| trial.plan.map(|plan| plan.shape.worksize), |wishes| &mut wishes.worksize);
const GAP: Dial =
    (|trial| trial.plan.map(|plan| plan.shape.lookup_gap.get()), |wishes| &mut wishes.lookup_gap);

/// The outcome of a search, with the device still on the last rung that was tried.
pub struct Tuned<'a> {
    pub best: Trial,
    pub saved: io::Result<PathBuf>,
    relay: Relay<'a>,
}

struct Search<'a> {
    tuner: Tuner<'a>,
    relay: Relay<'a>,
    best: Trial,
    /// The setups that were started, and the rungs that were measured to the end.
    tried: Vec<String>,
    measured: Vec<String>,
    longest_change: Duration,
}

impl<'a> Tuner<'a> {
    /// Starts from how the device runs now.
    pub fn run(self, mut running: Running<Scrypt>) -> Result<Tuned<'a>, Fault> {
        // A card that has been idle runs above its power limit at first, which would favour this trial.
        (self.work)(&mut *running.open, self.effort.trial)?;
        let (best, Self { device, settings, work, effort, .. }) = (self.trial(&mut running)?, self);
        let relay = Relay { settings, work, running: Some(running), spent: Duration::ZERO };
        let (tried, measured) = (vec![best.name.clone()], vec![best.rung.to_string()]);
        let mut search =
            Search { tuner: self, relay, best, tried, measured, longest_change: effort.trial };
        search.run()?;
        let Search { best, relay, measured, .. } = search;
        let is_provisional = !measured.contains(&Rung::all(device, settings)[0].to_string());
        let saved = tuning::save(device, settings, &best.rung, is_provisional);
        Ok(Tuned { best, saved, relay })
    }

    fn trial(self, running: &mut Running<Scrypt>) -> Result<Trial, Fault> {
        let rate = (self.work)(&mut *running.open, self.effort.trial)?;
        let (rung, name) = (running.rung.clone(), running.name());
        let scan = f64::from(running.open.batch()) / rate;
        (self.progress)(&format!("{name}: {}", text::rate(rate)));
        Ok(Trial { rung, plan: running.plan, name, rate, scan })
    }
}

impl Tuned<'_> {
    /// The device, running on the best rung.
    pub fn settle(mut self) -> Option<Running<Scrypt>> {
        self.relay.change_to(&self.best.rung).ok()?;
        self.relay.running
    }
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let Tuner { device, settings, effort, .. } = self.tuner;
        let may_resize = self.best.rung.wishes.intensity.is_none();
        let grows = may_resize
            && matches!(&self.best.rung.way, Way::Gpu(route, _) if route.kind != Kind::Discrete);
        // Such a GPU has started small, since its memory is the system's.
        if grows {
            self.turn(HASHES, &[|hashes| 2 * hashes])?;
        }

        for rung in Rung::all(device, settings) {
            let is_promising = match &rung.way {
                Way::Cpu(isa) => isa.is_simd(),
                Way::Gpu(_, form) => *form != Form::Plain,
            };
            if rung.to_string() != self.best.rung.to_string()
                && (is_promising || effort.is_thorough)
            {
                self.attempt(Rung {
                    wishes: if grows { self.best.rung.wishes } else { rung.wishes },
                    ..rung
                })?;
            }
        }
        if matches!(self.best.rung.way, Way::Cpu(isa) if isa.is_simd())
            && self.best.rung.wishes.interleave.is_none()
        {
            for interleave in (2..=MOST_INTERLEAVE as u32).map(NonZeroU32::new) {
                self.attempt(Rung {
                    wishes: Wishes { interleave, ..self.best.rung.wishes },
                    ..self.best.rung.clone()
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
    fn turn(&mut self, (position, wish): Dial, directions: &[fn(u32) -> u32]) -> Result<(), Fault> {
        if wish(&mut self.tuner.settings.wishes_for(self.tuner.device.number)).is_some() {
            return Ok(());
        }
        for direction in directions {
            let mut has_gained = false;
            while let Some(next) = position(&self.best).map(direction).and_then(NonZeroU32::new) {
                let mut rung = self.best.rung.clone();
                *wish(&mut rung.wishes) = Some(next);
                if !self.attempt(rung)? {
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

    /// Tells whether `rung` is the new best. One that fails is only not that.
    fn attempt(&mut self, rung: Rung) -> Result<bool, Fault> {
        let (tuner, before) = (self.tuner, self.relay.spent);
        // There has to be time for the warm-up, the trials, this change, and the change to the best rung.
        let trials = tuner.effort.trial * (self.tried.len() as u32 + 2);
        if before + trials + 2 * self.longest_change > tuner.effort.limit {
            return Ok(false);
        }
        let trial = self.trial_if_new(&rung);
        self.longest_change = self.longest_change.max(self.relay.spent - before);
        let longest_scan = LONGEST_SCAN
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
            Err(fault) => (self.tuner.progress)(&format!("{rung}: {fault}")),
        }
        Ok(false)
    }

    /// Changes to `rung` and measures it, unless it comes to a setup that has been tried.
    fn trial_if_new(&mut self, rung: &Rung) -> Result<Option<Trial>, Fault> {
        let running = self.relay.change_to(rung)?;
        let name = running.name();
        if self.tried.contains(&name) {
            return Ok(None);
        }
        self.tried.push(name);
        let trial = self.tuner.trial(running).inspect_err(|_| self.relay.running = None)?;
        self.measured.push(rung.to_string());
        Ok(Some(trial))
    }
}
