//! The trials of a hash: each variant of each device, checked and then measured.

use super::report::{Report, Rerun};
use super::shrink::shrink;
use super::trial::{Trial, Turn, Verdict};
use crate::commands::kernels::{Folder, Runner};
use crate::commands::on_device::{grown, notifier};
use adit_common::fault::Fault;
use adit_engine::device::Device;
use adit_engine::inspect::{Difference, Inspectable};
use adit_engine::progress::log_during;
use adit_engine::settings::Settings;
use adit_engine::tuning;
use adit_engine::variant::{Processor, Running, Variant};
use adit_gpu::Backend;
use adit_shaders::KernelForm;
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::time::Duration;
use tracing::debug;

const MEASURE_FOR: Duration = Duration::from_millis(150);
const MEASURE_OTHERS_FOR: Duration = Duration::from_millis(50);

/// What all trials of a run have in common.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub devices: &'a [Device],
    pub settings: &'a Settings,
    pub seed: u64,
    pub wants_reports: bool,
}

pub fn trials<'a, A: Inspectable>(algorithm: &'a A, conditions: Conditions<'a>) -> Vec<Trial<'a>> {
    let mut trials = Vec::new();
    for device in conditions.devices {
        for variant in Variant::all(device, conditions.settings, A::FORMS) {
            for options in A::options_to_compare(&variant) {
                let check = Check {
                    algorithm,
                    device,
                    variant: Variant { options, ..variant.clone() },
                    conditions,
                };
                trials.push(Trial { device, run: Box::new(move |turn| check.run(turn)) });
            }
        }
    }
    trials
}

struct Check<'a, A> {
    algorithm: &'a A,
    device: &'a Device,
    variant: Variant,
    conditions: Conditions<'a>,
}

/// What the checks on an open device have found so far.
struct Progress<A: Inspectable> {
    seed: u64,
    hashes: u64,
    rates: Vec<(&'static str, f64)>,
    failure: Option<Failure<A>>,
}

impl<A: Inspectable> Progress<A> {
    /// What was found is kept if the user stops the run, and a wrong result says more than a fault after it.
    fn free_memory(&self, open: &mut A::Open) -> Result<(), Fault> {
        match A::free_memory(open) {
            Err(fault) if self.failure.is_none() && !matches!(fault, Fault::Stopped) => Err(fault),
            _ => Ok(()),
        }
    }
}

enum Failure<A: Inspectable> {
    Differs(Difference<A::FailingInput>),
    /// A fault on a later seed than the first.
    Fault(Fault),
}

impl<A: Inspectable> Check<'_, A> {
    fn run(&self, turn: &Turn<'_>) -> Option<Verdict> {
        let mut verdict = Verdict::new(A::NAME, self.device, &self.variant);
        verdict.row.parameters =
            Some(self.algorithm.description()).filter(|description| description != A::NAME);
        let on_gpu = |gap: Option<_>| gap.filter(|_| !self.device.is_cpu());
        verdict.row.lookup_gap = on_gpu(self.variant.options.lookup_gap);
        let notify = notifier(self.device);
        let name = format!("{} on {} {}", A::NAME, verdict.row.backend, verdict.row.form_label());
        notify(&format!("checking {name}"));

        let last_plan = Cell::new(None);
        let start = || self.start(turn, &last_plan);
        let examined = log_during(self.device, &format!("checking {name}"), start)
            .and_then(|(running, progress)| self.examine(running, progress, turn, &name));
        let (plan, progress) = match examined {
            Ok(examined) => examined,
            Err(Fault::Stopped) => return None,
            Err(Fault::NoCompiler(_)) if self.may_lack_binary() => {
                notify(&format!("{} is left out, since there is no binary of it", self.variant));
                return None;
            }
            Err(fault) => {
                verdict.could_not_run(&fault);
                verdict.report = self.report_of_fault(last_plan.get(), turn);
                return Some(verdict);
            }
        };

        verdict.row.lookup_gap =
            on_gpu(plan.map_or(self.variant.options, A::options_of).lookup_gap);
        verdict.row.seed = progress.failure.is_some().then_some(progress.seed);
        match progress.failure {
            None => {
                verdict.row.hashes = Some(progress.hashes);
                verdict.row.speeds.extend(
                    progress.rates.into_iter().map(|(key, rate)| (key.into(), json!(rate))),
                );
            }
            Some(Failure::Fault(fault)) => {
                verdict.could_not_run(&fault);
                verdict.report = self.report_of_fault(plan, turn);
            }
            Some(Failure::Differs(difference)) => {
                if self.conditions.wants_reports {
                    let (_working, _device) = (turn.beside_others(), turn.device());
                    verdict.report = Some(self.report(plan, &difference.input));
                }
                verdict.differs(difference.text, difference.json);
            }
        }
        Some(verdict)
    }

    /// An export has no binary of the split form if that is slow on its device, or if the first release made it.
    fn may_lack_binary(&self) -> bool {
        matches!(self.variant.processor, Processor::Gpu(_, KernelForm::Split))
            && self.conditions.settings.form.is_none()
    }

    /// Compiles, and checks the first seed. Afterwards the trial holds none of a GPU's memory, so that all
    /// the others of its wave can get as far before any of them measures.
    ///
    /// `last_plan` gets each plan that the driver has compiled, so that it is known after a fault too.
    fn start(
        &self,
        turn: &Turn<'_>,
        last_plan: &Cell<Option<A::Plan>>,
    ) -> Result<(Running<A>, Progress<A>), Fault> {
        let (_working, device) = (turn.beside_others(), RefCell::new(None));
        let notify = &notifier(self.device);
        self.variant.start(self.algorithm, self.conditions.settings, notify, &|open, plan| {
            last_plan.set(plan);
            device.borrow_mut().get_or_insert_with(|| turn.device());
            // PoCL compiles a kernel again at its first wide launch, unless that is its first launch of all.
            if self.variant.backend() == Backend::OpenCl && !self.device.is_hardware_gpu() {
                match self.algorithm.rehearse(open) {
                    // The check tells which stage is wrong.
                    Ok(()) | Err(Fault::Wrong(_)) => {}
                    Err(fault) => return Err(fault),
                }
            }
            let progress = self.check_first_seed(open)?;
            progress.free_memory(open).map(|()| progress)
        })
    }

    fn check_first_seed(&self, open: &mut A::Open) -> Result<Progress<A>, Fault> {
        let mut progress =
            Progress { seed: self.conditions.seed, hashes: 0, rates: Vec::new(), failure: None };
        self.check(open, &mut progress).map(|()| progress)
    }

    /// Measures the speed, and checks further seeds while there is time. `name` is for the log.
    fn examine(
        &self,
        mut running: Running<A>,
        mut progress: Progress<A>,
        turn: &Turn<'_>,
        name: &str,
    ) -> Result<(Option<A::Plan>, Progress<A>), Fault> {
        if progress.failure.is_none() {
            debug!("{}: {name} agrees, and waits for its turn to be measured", self.device);
            let _alone = turn.alone();
            let unmeasured =
                (running.plan, Progress { rates: Vec::new(), failure: None, ..progress });
            let measured = self.grow(running, progress).and_then(|(running, progress)| {
                let measure = || self.measure(running, progress);
                log_during(self.device, &format!("measuring {name}"), measure)
            });
            (running, progress) = match measured {
                Err(Fault::Stopped) => return Ok(unmeasured),
                // Something else has taken the memory since the check, which says nothing of the driver.
                Err(fault @ Fault::Memory(_)) => {
                    notifier(self.device)(&format!("{name} has no speed, because {fault}"));
                    return Ok(unmeasured);
                }
                measured => measured?,
            };
        }
        // A run with a deadline has only one trial of each device in a wave.
        while progress.failure.is_none()
            && turn.has_time_left()
            && !self.conditions.settings.stop().is_set()
        {
            progress.seed = progress.seed.wrapping_add(1);
            let (_working, check) =
                (turn.beside_others(), || self.check(&mut running.open, &mut progress));
            match log_during(self.device, &format!("checking {name}"), check) {
                Ok(()) | Err(Fault::Stopped) => {}
                Err(fault) => progress.failure = Some(Failure::Fault(fault)),
            }
        }
        Ok((running.plan, progress))
    }

    /// Grows a GPU that starts small, and checks it again in its new size.
    fn grow(
        &self,
        running: Running<A>,
        progress: Progress<A>,
    ) -> Result<(Running<A>, Progress<A>), Fault> {
        if !tuning::can_grow::<A>(&running.variant) {
            return Ok((running, progress));
        }
        let small = running.name();
        let grown = grown(self.algorithm, self.device, self.conditions.settings, running)?;
        // A driver may run out of memory or time, but it may not crash or give wrong results.
        if let Some(fault @ (Fault::Driver(_) | Fault::SelfTest(_) | Fault::Wrong(_))) = grown.fault
        {
            return Err(fault);
        }
        let mut running = grown.with_notice(&notifier(self.device));
        if running.name() == small {
            return Ok((running, progress));
        }
        let check = || self.check_first_seed(&mut running.open);
        let progress = log_during(self.device, "checking its full size", check)?;
        Ok((running, progress))
    }

    /// Measures the rates, unless a check has failed. A GPU's memory is free afterwards, after a fault too.
    fn measure(
        &self,
        mut running: Running<A>,
        mut progress: Progress<A>,
    ) -> Result<(Running<A>, Progress<A>), Fault> {
        let open = &mut *running.open;
        if progress.failure.is_none() {
            // This makes a GPU take its memory again, which must not count as a part of its work.
            if running.plan.is_some() {
                self.algorithm.self_test(open)?;
            }
            let rate = self.algorithm.measure(open, MEASURE_FOR, &mut |_| false)?;
            progress.rates.push((A::RATE, rate));
            progress.rates.extend(self.algorithm.measure_others(open, MEASURE_OTHERS_FOR)?);
        }
        progress.free_memory(open).map(|()| (running, progress))
    }

    fn check(&self, open: &mut A::Open, progress: &mut Progress<A>) -> Result<(), Fault> {
        match self.algorithm.compare(open, progress.seed)? {
            Ok(hashes) => progress.hashes += hashes as u64,
            Err(difference) => progress.failure = Some(Failure::Differs(difference)),
        }
        Ok(())
    }

    /// A driver that refuses a kernel or crashes gets the usual test cases, which show the stage at which it does.
    /// `plan` is known if the driver has compiled the kernels.
    fn report_of_fault(&self, plan: Option<A::Plan>, turn: &Turn<'_>) -> Option<Report> {
        let Processor::Gpu(adapter, form) = &self.variant.processor else { return None };
        if !self.conditions.wants_reports || !adapter.has_compiler {
            return None;
        }
        let (_working, _device) = (turn.beside_others(), turn.device());
        let options = self.variant.options;
        let planned = || self.algorithm.shape_for(adapter, *form, options, &mut Vec::new()).ok();
        let suite = A::suite(plan.map(A::shape_of).or_else(planned)?, None);
        let folder = Folder::for_adapter(&suite, adapter).ok()?;
        let result = Runner::open(adapter, *form, &self.conditions.settings.drivers)
            .and_then(|mut runner| runner.run_all(&folder));
        let is_repeated = !matches!(result, Ok(None) | Err(Fault::Stopped));
        let rerun = Rerun::new(is_repeated, self.conditions.settings.stop());
        Some(Report { kernels: Some((suite, adapter.clone())), launch: None, options, rerun })
    }

    /// Shrinks `input` further, by running the very folder that the report will hold.
    fn report(&self, plan: Option<A::Plan>, input: &A::FailingInput) -> Report {
        let (Processor::Gpu(adapter, form), Some(plan)) = (&self.variant.processor, plan) else {
            return Report { options: self.variant.options, ..Report::default() };
        };
        let mut runner = Runner::open(adapter, *form, &self.conditions.settings.drivers).ok();
        let mut fails = |input: &A::FailingInput| {
            let folder = Folder::for_adapter(&A::reproducer(plan, input), adapter).ok()?;
            let result = runner.as_mut()?.run_all(&folder);
            result.inspect_err(|_| runner = None).ok()?
        };
        let is_repeated = fails(input).is_some();
        let smallest = is_repeated
            .then(|| shrink(input, |input| Box::new(A::smaller(input)), fails))
            .flatten();
        let suite = A::reproducer(plan, smallest.as_ref().map_or(input, |(input, _)| input));
        Report {
            kernels: Some((suite, Box::clone(adapter))),
            launch: Some(json!(plan)),
            options: self.variant.options,
            rerun: Rerun::new(is_repeated, self.conditions.settings.stop()),
        }
    }
}
