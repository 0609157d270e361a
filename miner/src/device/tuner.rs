//! Searches for the fastest way to run scrypt on a device, one setting at a time.
//!
//! Each trial opens the device anew and has it pass the self-test, and is measured through the checks of
//! mining, so only verified work counts. What the user has set is left alone.

use super::{Device, Rung, Running, Scrypt, Settings, Way, check, tuning};
use crate::cpu::MOST_INTERLEAVE;
use crate::fault::Fault;
use crate::gpu::Kind;
use crate::gpu::plan::{Plan, Wishes};
use crate::hasher::Hasher;
use crate::text;
use adit_shaders::Form;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// A gain smaller than this may be noise.
const WORTHWHILE: f64 = 1.015;
/// A new job waits for two or three scans, so on a fast device none is made longer than this.
const LONGEST_SCAN: [f64; 2] = [0.03, 2.0];

#[derive(Clone, Copy)]
pub struct Effort {
    trial: Duration,
    /// No trial starts that would end after this.
    limit: Duration,
    /// Whether the forms that are seldom best are tried too.
    is_thorough: bool,
}

impl Effort {
    /// For the first time that a device mines.
    pub const SHORT: Self = Self {
        trial: Duration::from_millis(800),
        limit: Duration::from_secs(12),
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
    pub setup: String,
    pub rate: f64,
    /// The seconds that one scan takes.
    scan: f64,
}

pub struct Tuner<'a> {
    pub device: &'a Device,
    pub settings: &'a Settings,
    pub effort: Effort,
    /// Keeps a device at work for a time, and gives its rate.
    pub measure: &'a mut dyn FnMut(&mut (dyn Hasher + 'static), Duration) -> Result<f64, Fault>,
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

struct Search<'a> {
    tuner: Tuner<'a>,
    best: Trial,
    tried: Vec<String>,
    spent: Duration,
    longest_trial: Duration,
}

impl Tuner<'_> {
    /// Starts from how the device runs now. It gives the best trial, and what became of saving it.
    pub fn run(mut self, running: Running<Scrypt>) -> Result<(Trial, String), Fault> {
        let (best, trial) = (self.trial(running)?, self.effort.trial);
        let mut search = Search {
            tried: vec![best.name()],
            best,
            tuner: self,
            spent: trial,
            longest_trial: 2 * trial,
        };
        search.run()?;
        let Search { tuner: Tuner { device, settings, .. }, best, .. } = search;
        let saved = match tuning::save(device, settings, &best.rung) {
            Ok(path) => format!("saved in {}", path.display()),
            Err(error) => format!("not saved: {error}"),
        };
        Ok((best, saved))
    }

    fn trial(&mut self, running: Running<Scrypt>) -> Result<Trial, Fault> {
        let Running { mut open, rung, plan, setup } = running;
        let rate = (self.measure)(&mut *open, self.effort.trial)?;
        let trial = Trial { rung, plan, setup, rate, scan: f64::from(open.batch()) / rate };
        (self.progress)(&format!("{}: {}", trial.name(), text::rate(rate)));
        Ok(trial)
    }
}

impl Trial {
    pub fn name(&self) -> String {
        format!("{}, {}", self.rung, self.setup)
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
        let (effort, started) = (self.tuner.effort, Instant::now());
        if self.spent + self.longest_trial > effort.limit {
            return Ok(false);
        }
        let opened = rung
            .start::<Scrypt, _>(self.tuner.settings, &|_| (), &|hasher| check::self_test(hasher));
        // While it mines, a trial may wait for a job. That time is not counted.
        let cost = started.elapsed() + effort.trial;
        (self.spent, self.longest_trial) = (self.spent + cost, self.longest_trial.max(cost));
        let trial = opened.and_then(|(running, ())| {
            let name = format!("{rung}, {}", running.setup);
            let is_new = !self.tried.contains(&name);
            self.tried.push(name);
            is_new.then(|| self.tuner.trial(running)).transpose()
        });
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
}
