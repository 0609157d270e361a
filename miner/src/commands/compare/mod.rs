//! `adit compare`: the same inputs through every device, API and kernel form, against the scalar CPU.

mod bitecoin;
mod report;
mod scrypt;

use super::{Hashes, notifier, print};
use crate::cli::Compare;
use crate::device::kernel_set::KernelSet;
use crate::device::{
    Bitecoin, Choice, Device, Measured, Processor, Scope, Scrypt, Settings, Variant,
};
use crate::log;
use adit_common::fault::Fault;
use adit_common::text;
use adit_shaders::Form;
use anyhow::{Result, bail};
use serde_json::{Value, json};
use std::num::NonZeroU32;
use std::time::Duration;

const MEASURE_FOR: Duration = Duration::from_millis(300);

trait Compared: Measured {
    /// How many hashes agree with the CPU, or else the first difference.
    fn examine(open: &mut Self::Open, seed: u64) -> Result<Result<usize, Difference>, Fault>;
}

/// A mismatch, for people and for programs. The JSON has the input, `expected` and `actual`.
struct Difference {
    text: String,
    json: Value,
}

/// One way of running one hash on one device, and how it did.
struct Trial {
    device: Device,
    algorithm: &'static str,
    variant: Variant,
    lookup_gap: Option<NonZeroU32>,
    /// A GPU's kernels, and how they were launched.
    plan: Option<(KernelSet, Value)>,
    verdict: Verdict,
}

enum Verdict {
    /// The rate goes with its name in JSON, and as text.
    Agrees {
        hashes: usize,
        rate: (&'static str, f64, String),
    },
    Differs(Difference),
    CouldNotRun(Fault),
}

pub fn run(
    compare: &Compare,
    hashes: Hashes,
    choice: &Choice,
    settings: &Settings,
    as_json: bool,
) -> Result<()> {
    let devices = choice.select(Scope::All, &settings.supervision)?;
    let mut trials = Vec::new();
    for device in devices.iter().filter(|_| hashes.scrypt) {
        for mut variant in Variant::all(device, settings) {
            trials.push(Trial::run::<Scrypt>(device, &variant, settings, compare.seed));
            // A lookup gap makes a kernel of its own, with a loop whose length differs by thread.
            if matches!(&variant.processor, Processor::Gpu(adapter, Form::Tuned) if adapter.has_compiler)
                && variant.options.lookup_gap.is_none()
            {
                variant.options.lookup_gap = NonZeroU32::new(2);
                trials.push(Trial::run::<Scrypt>(device, &variant, settings, compare.seed));
            }
        }
    }
    for device in devices.iter().filter(|_| hashes.bitecoin) {
        for mut variant in Variant::all(device, settings) {
            variant.options.lookup_gap = None;
            trials.push(Trial::run::<Bitecoin>(device, &variant, settings, compare.seed));
        }
    }

    if as_json {
        let results: Vec<_> = trials.iter().map(Trial::json).collect();
        print(format_args!("{:#}", json!({ "seed": compare.seed, "results": results })))?;
    } else {
        let heading =
            ["hash", "device", "name", "back end", "form", "result", "speed"].map(String::from);
        print(text::table(
            &[heading].into_iter().chain(trials.iter().map(Trial::row)).collect::<Vec<_>>(),
        ))?;
        trials.iter().filter_map(Trial::explanation).try_for_each(print)?;
    }
    for trial in &trials {
        if let (Verdict::Differs(difference), Some(folder)) = (&trial.verdict, &compare.report) {
            let folder = report::write(folder, trial, difference)?;
            log::line(format_args!("Wrote a bug report to {}", folder.display()));
        }
    }
    let failed =
        trials.iter().filter(|trial| !matches!(trial.verdict, Verdict::Agrees { .. })).count();
    if failed > 0 {
        bail!("{failed} of {} did not agree with the CPU or could not run", trials.len());
    }
    Ok(())
}

impl Trial {
    fn run<A: Compared>(
        device: &Device,
        variant: &Variant,
        settings: &Settings,
        seed: u64,
    ) -> Self {
        let examine = |open: &mut A::Open| {
            Ok(match A::examine(open, seed)? {
                Err(difference) => Verdict::Differs(difference),
                Ok(hashes) => {
                    let rate = A::measure(open, MEASURE_FOR, &mut |_| false)?;
                    Verdict::Agrees { hashes, rate: (A::RATE, rate, A::show(rate)) }
                }
            })
        };
        let notify = notifier(device);
        notify(&format!(
            "checking {} on {variant}{}",
            A::NAME,
            gap_note(variant.options.lookup_gap)
        ));
        let (plan, verdict) = match variant.start::<A, _>(settings, &notify, &examine) {
            Ok((running, verdict)) => {
                (running.plan.map(|plan| (A::kernels(plan), json!(plan))), verdict)
            }
            Err(fault) => (None, Verdict::CouldNotRun(fault)),
        };
        let lookup_gap = match plan {
            Some((KernelSet::Scrypt(shape), _)) => Some(shape.lookup_gap),
            _ => variant.options.lookup_gap.filter(|_| !device.is_cpu()),
        };
        Self {
            device: device.clone(),
            algorithm: A::NAME,
            variant: variant.clone(),
            lookup_gap,
            plan,
            verdict,
        }
    }

    fn form(&self) -> String {
        self.variant.form() + &gap_note(self.lookup_gap)
    }

    fn row(&self) -> [String; 7] {
        let (result, speed) = match &self.verdict {
            Verdict::Agrees { hashes, rate } => (format!("{hashes} hashes agree"), rate.2.clone()),
            Verdict::Differs(_) => ("MISMATCH".into(), String::new()),
            Verdict::CouldNotRun(_) => ("COULD NOT RUN".into(), String::new()),
        };
        [
            self.algorithm.into(),
            self.device.to_string(),
            self.device.name.clone(),
            self.variant.backend().to_string(),
            self.form(),
            result,
            speed,
        ]
    }

    fn explanation(&self) -> Option<String> {
        let what = match &self.verdict {
            Verdict::Agrees { .. } => return None,
            Verdict::Differs(difference) => difference.text.clone(),
            Verdict::CouldNotRun(fault) => text::one_line(&fault.to_string()),
        };
        Some(format!(
            "\n{} on {}, {} {}: {what}",
            self.algorithm,
            self.device,
            self.variant.backend(),
            self.form()
        ))
    }

    fn json(&self) -> Value {
        let mut value = match &self.verdict {
            Verdict::Agrees { hashes, rate } => {
                json!({ "result": "agrees", "hashes": hashes, (rate.0): rate.1 })
            }
            Verdict::Differs(difference) => {
                json!({ "result": "mismatch", "mismatch": difference.json })
            }
            Verdict::CouldNotRun(fault) => json!({ "result": "error", "error": fault.to_string() }),
        };
        value["device"] = json!(self.device.number);
        value["name"] = json!(self.device.name);
        value["algorithm"] = json!(self.algorithm);
        value["backend"] = json!(self.variant.backend());
        value["form"] = json!(self.variant.form());
        value["lookup_gap"] = json!(self.lookup_gap);
        value
    }
}

fn gap_note(gap: Option<NonZeroU32>) -> String {
    gap.filter(|gap| gap.get() > 1).map_or(String::new(), |gap| format!(", gap {gap}"))
}
