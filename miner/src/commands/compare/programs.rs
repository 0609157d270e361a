//! The trials of random programs: each form of each GPU runs them, and one that fails is shrunk.

use super::hashes::Conditions;
use super::report::{Report, Rerun};
use super::row::PROGRAMS;
use super::shrink::shrink;
use super::trial::{Trial, Turn, Verdict};
use crate::commands::kernels::{Folder, Mismatch, Runner};
use crate::commands::on_device::notifier;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::device::Device;
use adit_engine::suite::{Buffer, Case, Launch, Region, ResultPlace, Stage, Suite};
use adit_engine::variant::{Processor, Variant};
use adit_gpu::Adapter;
use adit_shaders::KernelForm;
use adit_shaders::program::{Program, WORKGROUPS};
use serde_json::json;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// A driver frees no kernel until its device is closed, so it is opened anew after this many.
const KERNELS_PER_WORKER: usize = 200;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// Program `i` has the seed `conditions.seed + i`.
pub fn trials(count: NonZeroU32, conditions: Conditions<'_>) -> Vec<Trial<'_>> {
    let mut trials = Vec::new();
    for device in conditions.devices {
        for variant in Variant::all(device, conditions.settings, &KernelForm::ALL) {
            let Processor::Gpu(adapter, form) = variant.processor.clone() else { continue };
            let run = move |turn: &Turn<'_>| {
                let mut tester =
                    Tester { device, adapter: &adapter, form, conditions, runner: None };
                tester.run(count.get().into(), Verdict::new(PROGRAMS, device, &variant), turn)
            };
            trials.push(Trial { device, run: Box::new(run) });
        }
    }
    trials
}

enum Failure {
    Differs(Mismatch),
    /// The driver has refused the program, or crashed on it, or hung.
    Fault(Fault),
}

struct Tester<'a> {
    device: &'a Device,
    adapter: &'a Adapter,
    form: KernelForm,
    conditions: Conditions<'a>,
    runner: Option<Runner>,
}

impl Tester<'_> {
    /// Runs `count` programs, and further ones while there is time.
    fn run(&mut self, count: u64, mut verdict: Verdict, turn: &Turn<'_>) -> Option<Verdict> {
        let (notify, variant) =
            (notifier(self.device), format!("{} {}", verdict.row.backend, self.form));
        notify(&format!("running random programs on {variant}"));
        let (mut passed, mut told) = (0, Instant::now());
        while passed < count || turn.has_time_left() {
            let (seed, _working) =
                (self.conditions.seed.wrapping_add(passed), turn.beside_others());
            match self.test(&Program::random(seed)) {
                Ok(None) => passed += 1,
                Err(Fault::Stopped) if passed == 0 => return None,
                Err(Fault::Stopped) => break,
                Err(fault) => {
                    verdict.could_not_run(&fault);
                    return Some(verdict);
                }
                Ok(Some(failure)) => {
                    notify(&format!(
                        "the program with seed {seed} fails on {variant}, and is being shrunk"
                    ));
                    return Some(self.explain(seed, failure, verdict));
                }
            }
            if told.elapsed() >= PROGRESS_INTERVAL {
                notify(&format!("{variant} has passed {}", text::counted(passed, "program")));
                told = Instant::now();
            }
        }
        verdict.row.programs = Some(passed);
        Some(verdict)
    }

    /// An error is one for which the program is not to blame.
    fn test(&mut self, program: &Program) -> Result<Option<Failure>, Fault> {
        if !self.adapter.has_compiler {
            return Err(Fault::Driver("it has no compiler".into()));
        }
        let folder = Folder::for_adapter(&self.suite(program), self.adapter)
            .map_err(|error| Fault::Driver(format!("{error:#}")))?;
        let mut runner =
            match self.runner.take().filter(|runner| runner.kernel_count() < KERNELS_PER_WORKER) {
                Some(runner) => runner,
                None => Runner::open(self.adapter, self.form, &self.conditions.settings.drivers)?,
            };
        match runner.run_all(&folder) {
            Ok(mismatch) => {
                self.runner = Some(runner);
                Ok(mismatch.map(Failure::Differs))
            }
            Err(fault @ (Fault::Driver(_) | Fault::Transient(_))) => {
                Ok(Some(Failure::Fault(fault)))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Shrinks the program of `seed` to one that fails in the same way. One that hangs is left whole, since
    /// each attempt would take the whole time limit.
    fn explain(&mut self, seed: u64, failure: Failure, mut verdict: Verdict) -> Verdict {
        let whole = Program::random(seed);
        let is_alike = |other: &Failure| {
            matches!(
                (&failure, other),
                (Failure::Differs(_), Failure::Differs(_))
                    | (Failure::Fault(Fault::Driver(_)), Failure::Fault(Fault::Driver(_)))
            )
        };
        let mut fails = |program: &Program| self.test(program).ok()?.filter(is_alike);
        let is_repeated = is_alike(&failure) && fails(&whole).is_some();
        let shrunk = is_repeated
            .then(|| shrink(&whole, |program| Box::new(program.smaller().into_iter()), fails))
            .flatten();
        let (program, failure) = shrunk.unwrap_or((whole.clone(), failure));

        let [before, after] = [&whole, &program]
            .map(|program| text::counted(program.operations() as u64, "operation"));
        let size = if before == after {
            format!("has {before}")
        } else {
            format!("had {before}, and has shrunk to {after}")
        };
        let listing = format!("The program with seed {seed} {size}:\n{program}");
        match failure {
            Failure::Differs(mismatch) => {
                let json = json!({
                    "stage": mismatch.stage,
                    "operations": program.operations(),
                    "program": program.to_string(),
                    "expected": { "output": mismatch.expected },
                    "actual": { "output": mismatch.actual },
                });
                verdict.differs(
                    format!("a program gives a wrong result.\n{listing}\n{mismatch}"),
                    json,
                );
            }
            Failure::Fault(fault) => {
                verdict.could_not_run(&fault);
                verdict.explanation =
                    verdict.explanation.map(|cause| format!("{cause}\n{listing}"));
            }
        }
        verdict.row.seed = Some(seed);
        let kernels = Some((self.suite(&program), Box::new(self.adapter.clone())));
        let rerun = Rerun::new(is_repeated, self.conditions.settings.stop());
        verdict.report = Some(Report { kernels, rerun, ..Report::default() });
        verdict
    }

    fn suite(&self, program: &Program) -> Suite {
        let kernel = program.kernel(self.form, self.adapter.has_int64, self.adapter.shuffles);
        let words = 4 * program.inputs.len();
        let stage = Stage {
            name: "program".into(),
            inputs: vec![
                Region::new("inputs", 0, 4, &program.inputs),
                Region::single("outputs", &vec![0; words]),
            ],
            launches: vec![Launch {
                kernel: kernel.name().into(),
                buffers: kernel.buffer_names().map(String::from).collect(),
                arguments: vec![program.argument],
                workgroups: WORKGROUPS,
            }],
            expected: vec![Region::new("outputs", 0, 4, program.expected())],
        };
        let holds = "the program's four registers, each with its checksum added";
        Suite {
            algorithm: PROGRAMS,
            form: self.form,
            lookup_gap: None,
            buffers: kernel
                .buffer_names()
                .map(|name| Buffer::new(name, words as u64, "4 words for each thread"))
                .collect(),
            kernels: vec![kernel],
            result: ResultPlace {
                buffer: "outputs".into(),
                offset: 0,
                stride: 16,
                bytes: 16,
                holds: holds.into(),
            },
            cases: vec![Case { name: "a random program".into(), stages: vec![stage] }],
            speed: None,
        }
    }
}
