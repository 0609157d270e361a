//! Searches for the fastest way to run a hash on a device, one setting at a time.
//!
//! Each setup passes the self-test and is measured through the checks of mining, so only verified work
//! counts. What the user has set is left alone. While the device mines, the trials are spread out so that
//! they cost a small share of its work. The search is saved after each of its stages, and the next run goes
//! on from there.

use super::growth::{can_grow, grow};
use super::handover::{Handover, start_beside};
use super::saved::{self, Saved};
use super::trial::{EXCUSED_KILLS, Trial, Work};
use crate::algorithm::Algorithm;
use crate::device::Device;
use crate::options::{LaunchOptions, MAX_INTERLEAVE};
use crate::settings::Settings;
use crate::variant::{Processor, Running, Variant};
use adit_common::fault::Fault;
use adit_gpu::Kind;
use adit_shaders::KernelForm;
use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// What the first trial is assumed to cost, as a time in which the device does no work.
const FIRST_LOSS: Duration = Duration::from_millis(240);
/// A setup that is below this share of the best one's rate in a quick look is given no full trial.
const CONTENDER: f64 = 0.95;

#[derive(Clone, Copy)]
pub struct Effort {
    trial: Duration,
    /// Before a trial, the device works on its best setup for this many times what the last trial has cost.
    patience: u32,
    /// Whether the forms that are seldom best are tried too.
    is_thorough: bool,
}

impl Effort {
    /// For a device that mines. The trials cost it 2% of its work while they last.
    pub const WHILE_MINING: Self =
        Self { trial: Duration::from_secs(1), patience: 50, is_thorough: false };

    pub fn thorough(trial: Duration) -> Self {
        Self { trial, patience: 0, is_thorough: true }
    }
}

/// Whether `device` should be tuned while it mines, given what is `saved` for it.
pub fn is_due<A: Algorithm>(device: &Device, settings: &Settings, saved: Option<&Saved>) -> bool {
    let is_real = device.kind() != Some(Kind::Software) || settings.phone_limits;
    A::IS_TUNED
        && settings.tunes
        && is_real
        && saved.is_none_or(|saved| saved.stages_done.is_some())
}

pub struct Tuner<'a, A: Algorithm> {
    pub algorithm: &'a A,
    pub device: &'a Device,
    pub settings: &'a Settings,
    pub effort: Effort,
    pub work: Work<'a, A>,
    /// This is told how each trial came out.
    pub on_trial: &'a dyn Fn(&str),
    /// This is told what the user should know.
    pub notify: &'a dyn Fn(&str),
    /// This is told each time that the device has moved to a better setup.
    pub improved: &'a dyn Fn(&Running<A>),
}

/// The outcome of a search.
pub struct Tuned<A: Algorithm> {
    /// The device, on its best setup.
    pub running: Running<A>,
    pub rate: f64,
    pub saved: io::Result<PathBuf>,
}

/// One of the launch options, which the search raises and lowers.
type Dial = fn(&mut LaunchOptions) -> &mut Option<NonZeroU32>;
const HASHES: Dial = |options| &mut options.thread_concurrency;
const WORKSIZE: Dial = |options| &mut options.worksize;
const GAP: Dial = |options| &mut options.lookup_gap;

struct Search<'a, A: Algorithm> {
    tuner: &'a Tuner<'a, A>,
    best: Variant,
    /// The device on the best variant. This is `None` only during a trial.
    running: Option<Running<A>>,
    /// Whether the device's first variant is yet to be measured.
    is_provisional: bool,
    /// Whether a finished tuning is saved. Only the end of this search may replace that.
    spares_saved: bool,
    stages_done: Vec<String>,
    current_stage: String,
    /// The setups that this run has started.
    tried: Vec<String>,
    has_told_first_rate: bool,
    /// What the last trial has cost.
    loss: Duration,
}

impl<A: Algorithm> Tuner<'_, A> {
    /// Starts from how the device runs now, and leaves out the stages that an `earlier` search has done.
    /// If that one is finished, every stage is run again.
    pub fn run(&self, running: Running<A>, earlier: Option<Saved>) -> Result<Tuned<A>, Fault> {
        let spares_saved = earlier.as_ref().is_some_and(|saved| saved.stages_done.is_none());
        // The saved setup may have failed to start, and then its search says nothing of this one.
        let earlier = earlier.filter(|Saved { variant, .. }| {
            !spares_saved
                && variant.runs_same_code(&running.variant)
                && variant.options == running.variant.options
        });
        let is_provisional = !self.is_first(&running.variant)
            && earlier.as_ref().is_none_or(|earlier| earlier.is_provisional);
        let mut search = Search {
            tuner: self,
            is_provisional,
            spares_saved,
            stages_done: earlier.and_then(|earlier| earlier.stages_done).unwrap_or_default(),
            current_stage: String::new(),
            best: running.variant.clone(),
            tried: vec![running.name()],
            running: Some(running),
            has_told_first_rate: false,
            loss: FIRST_LOSS,
        };
        search.run()?;
        let saved = search.save(None);
        let mut running = search.take();
        let rate = (self.work)(&mut *running.open, self.effort.trial)?;
        Ok(Tuned { running, rate, saved })
    }

    fn is_first(&self, variant: &Variant) -> bool {
        Variant::for_mining(self.algorithm, self.device, self.settings)[0].runs_same_code(variant)
    }
}

impl<A: Algorithm> Search<'_, A> {
    fn run(&mut self) -> Result<(), Fault> {
        let &Tuner { algorithm, device, settings, effort, work, on_trial, notify, .. } = self.tuner;
        if can_grow::<A>(&Variant { options: self.users_options(), ..self.best.clone() }) {
            self.stage("growth", |search| {
                let running =
                    grow(algorithm, settings, search.take(), work, on_trial)?.with_notice(notify);
                search.tried.push(running.name());
                search.adopt(running);
                Ok(())
            })?;
        }
        for variant in Variant::for_mining(algorithm, device, settings) {
            let is_promising = match &variant.processor {
                Processor::Cpu(isa) => isa.is_simd(),
                // The plain form is only a last resort where it comes after the tuned one.
                Processor::Gpu(adapter, form) => {
                    let mut before_tuned =
                        adapter.forms().into_iter().take_while(|&form| form != KernelForm::Tuned);
                    *form != KernelForm::Plain || before_tuned.any(|earlier| earlier == *form)
                }
            };
            if is_promising || effort.is_thorough {
                self.stage(&variant.to_string(), |search| search.try_variant(variant))?;
            }
        }
        self.stage("interleave", Self::try_interleaves)?;
        self.stage("lookup gap", |search| {
            search.turn(GAP, [|gap| gap + (gap / 2).max(1), |gap| gap - (gap / 3).max(1)])
        })?;
        self.stage("hashes", |search| {
            search.keep_worksize();
            search.turn(HASHES, [|hashes| hashes / 2 * 3, |hashes| hashes / 3 * 2])
        })?;
        self.stage("worksize", |search| search.turn(WORKSIZE, [|size| 2 * size, |size| size / 2]))
    }

    /// Runs a stage of the search, unless an earlier run has.
    fn stage(
        &mut self,
        name: &str,
        run: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.stages_done.iter().any(|done| done == name) {
            self.current_stage = name.into();
            run(self)?;
            self.end_stage();
        }
        Ok(())
    }

    fn end_stage(&mut self) {
        if !self.stages_done.contains(&self.current_stage) {
            self.stages_done.push(self.current_stage.clone());
        }
        self.save_unfinished();
    }

    /// Takes the setup of `running` as the best one.
    fn adopt(&mut self, running: Running<A>) {
        (self.tuner.improved)(&running);
        (self.best, self.running) = (running.variant.clone(), Some(running));
        self.save_unfinished();
    }

    /// A failure to save is reported once, at the end of the search.
    fn save_unfinished(&self) {
        if !self.spares_saved {
            let _ = self.save(Some(self.stages_done.clone()));
        }
    }

    fn save(&self, stages_done: Option<Vec<String>>) -> io::Result<PathBuf> {
        let (&Tuner { algorithm, device, settings, .. }, is_provisional) =
            (self.tuner, self.is_provisional);
        let saved = Saved { variant: self.best.clone(), is_provisional, stages_done };
        saved::save(&algorithm.description(), device, settings, saved)
    }

    /// The launch options that the best variant actually uses.
    fn planned(&self) -> LaunchOptions {
        self.running.as_ref().expect("no trial is running").planned()
    }

    /// Makes the running worksize a part of the best variant. The default one depends on the hashes in
    /// flight, so after a resize the next start might choose another than was measured.
    fn keep_worksize(&mut self) {
        let mut running = self.take();
        running.variant.options.worksize = running.planned().worksize;
        self.best.options.worksize = running.variant.options.worksize;
        self.running = Some(running);
    }

    fn take(&mut self) -> Running<A> {
        self.running.take().expect("no trial is running")
    }

    /// Tries another form or back end. It is not surveyed, since the device is at work, and takes what was
    /// found for the best one instead: its lookup gap, and the size that a GPU has grown to.
    fn try_variant(&mut self, variant: Variant) -> Result<(), Fault> {
        if variant.runs_same_code(&self.best) {
            return Ok(());
        }
        let mut options =
            LaunchOptions { lookup_gap: self.best.options.lookup_gap, ..variant.options };
        if can_grow::<A>(&variant) {
            options.thread_concurrency = self.planned().thread_concurrency;
        }
        self.attempt(Variant { options, surveys: false, ..variant }).map(drop)
    }

    fn try_interleaves(&mut self) -> Result<(), Fault> {
        let is_simd = matches!(self.best.processor, Processor::Cpu(isa) if isa.is_simd());
        if is_simd && self.users_options().interleave.is_none() {
            for interleave in (2..=MAX_INTERLEAVE as u32).map(NonZeroU32::new) {
                let mut variant = self.best.clone();
                variant.options.interleave = interleave;
                self.attempt(variant)?;
            }
        }
        Ok(())
    }

    fn users_options(&self) -> LaunchOptions {
        self.tuner.settings.options_for(self.tuner.device.number)
    }

    /// Moves a setting in each of `directions` for as long as that gains, unless the user has set it.
    fn turn(&mut self, dial: Dial, directions: [fn(u32) -> u32; 2]) -> Result<(), Fault> {
        let mut users = self.users_options();
        // An intensity fixes the hashes in flight too.
        users.thread_concurrency = users.thread_concurrency.or(users.intensity);
        if dial(&mut users).is_some() {
            return Ok(());
        }
        for direction in directions {
            let mut has_gained = false;
            while let Some(next) =
                dial(&mut self.planned()).and_then(|value| NonZeroU32::new(direction(value.get())))
            {
                let mut variant = self.best.clone();
                *dial(&mut variant.options) = Some(next);
                if users.thread_concurrency.is_none() {
                    self.use_freed_memory(&mut variant.options);
                }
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

    /// Where `options` have a wider gap than the best variant, this raises their hashes in flight to match.
    fn use_freed_memory(&self, options: &mut LaunchOptions) {
        if let Some((new, old)) =
            options.lookup_gap.zip(self.planned().lookup_gap).filter(|(new, old)| new > old)
        {
            options.thread_concurrency = (options.thread_concurrency)
                .and_then(|hashes| NonZeroU32::new(hashes.get().saturating_mul(new.get()) / old));
        }
    }

    /// Tries `variant`, and returns whether it is the new best. If it fails, the search goes on without it.
    fn attempt(&mut self, variant: Variant) -> Result<bool, Fault> {
        self.attempt_with(variant, EXCUSED_KILLS)
    }

    fn attempt_with(&mut self, variant: Variant, excused_kills: u32) -> Result<bool, Fault> {
        let known_setups = self.tried.len();
        let &Tuner { algorithm, settings, effort, work, on_trial, .. } = self.tuner;
        let mut running = self.take();
        // The rate of a device drifts as it warms up, so the best setup is measured anew for each trial.
        work(&mut *running.open, (self.loss * effort.patience).max(effort.trial / 4))?;
        let best = Trial::run(&mut running, work, effort.trial)?;
        if !std::mem::replace(&mut self.has_told_first_rate, true) {
            on_trial(&best.to_string());
        }

        let is_resized = running.can_resize_to(&variant);
        let Handover { mut new, old, pause } = if is_resized {
            let started = Instant::now();
            let resized = running
                .resize(variant.options)
                .and_then(|()| algorithm.self_test(&mut running.open));
            Handover { new: resized.map(|()| running), old: None, pause: started.elapsed() }
        } else {
            start_beside(algorithm, settings, work, running, &variant)
        };
        // Going back takes about as long again.
        self.loss = 2 * pause;
        let outcome =
            new.as_mut().map_err(|fault| fault.clone()).and_then(|new| self.judge(new, &best));
        let running = match (outcome, new.ok(), old) {
            (Ok(true), Some(new), _) => {
                self.loss = Duration::ZERO;
                self.adopt(new);
                return Ok(true);
            }
            (Ok(_), Some(mut new), _) if is_resized => {
                new.resize(self.best.options).map(|()| new)?
            }
            (Ok(_), _, Some(old)) => old,
            (Ok(_), new, None) => {
                drop(new);
                self.best.start_tested(algorithm, settings)?
            }
            (Err(Fault::Stopped), ..) => return Err(Fault::Stopped),
            // The trial may have reset the GPU, and so spoilt the idle worker too. No later run repeats it.
            (Err(fault), new, old) => {
                on_trial(&format!("{variant}: {fault}"));
                drop(new);
                let is_excused = excused_kills > 0 && matches!(fault, Fault::Killed(_));
                if !is_excused {
                    self.end_stage();
                }
                let tested =
                    |mut old: Running<A>| algorithm.self_test(&mut old.open).ok().map(|()| old);
                let running = (old.and_then(tested))
                    .map_or_else(|| self.best.start_tested(algorithm, settings), Ok)?;
                if is_excused {
                    self.tried.truncate(known_setups);
                    self.running = Some(running);
                    return self.attempt_with(variant, excused_kills - 1);
                }
                running
            }
        };
        self.running = Some(running);
        Ok(false)
    }

    /// Measures `new`, unless it has come to a setup that was tried before, and tells whether it beats `best`.
    fn judge(&mut self, new: &mut Running<A>, best: &Trial) -> Result<bool, Fault> {
        let &Tuner { effort, work, on_trial, .. } = self.tuner;
        if self.tried.contains(&new.name()) {
            return Ok(false);
        }
        self.tried.push(new.name());
        // This is also the warm-up: a card that has paused runs above its power limit at first.
        let (mut trial, mut time) = (Trial::run(new, work, effort.trial / 4)?, effort.trial / 4);
        if trial.rate > CONTENDER * best.rate {
            (trial, time) = (Trial::run(new, work, effort.trial)?, time + effort.trial);
        }
        let time = time.max(Duration::from_secs_f64(trial.scan));
        self.loss += time.mul_f64((1.0 - trial.rate / best.rate).max(0.0));
        self.is_provisional &= !self.tuner.is_first(&new.variant);
        on_trial(&trial.to_string());
        Ok(trial.beats(best))
    }
}
