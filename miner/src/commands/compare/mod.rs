//! `adit compare`: the same inputs through every device, API and kernel form, against the scalar CPU.

mod cases;
mod diagnosis;
mod report;

use super::{notifier, print};
use crate::cli::Compare;
use crate::device::{Choice, Device, Pipeline, Rung, Scope, Settings};
use crate::fault::Fault;
use crate::gpu::plan::{Plan, Wishes};
use crate::hasher::Hasher;
use crate::{log, text};
use adit_shaders::scrypt::Form;
use anyhow::{Result, bail};
use diagnosis::Diagnosis;
use serde_json::{Value, json};
use std::num::NonZeroU32;
use std::time::Duration;

const MEASURE_FOR: Duration = Duration::from_millis(500);

/// One way of running one device, and how it did.
struct Trial {
    device: Device,
    rung: Rung,
    lookup_gap: Option<NonZeroU32>,
    plan: Option<Plan>,
    verdict: Verdict,
}

enum Verdict {
    Agrees { hashes: usize, rate: f64 },
    Differs(Box<Diagnosis>),
    CouldNotRun(Fault),
}

pub fn run(compare: &Compare, choice: &Choice, settings: &Settings, as_json: bool) -> Result<()> {
    let mut trials = Vec::new();
    for device in choice.select(Scope::All, &settings.supervision)? {
        for rung in Rung::all(&device, settings) {
            // A lookup gap makes a kernel of its own, with a loop whose length differs by thread.
            let has_gap_form = matches!(&rung, Rung::Gpu(route, Form::Tuned) if route.has_compiler)
                && settings.wishes.lookup_gap.is_none();
            let gaps = [settings.wishes.lookup_gap]
                .into_iter()
                .chain(has_gap_form.then(|| NonZeroU32::new(2)));
            for lookup_gap in gaps {
                let settings = Settings {
                    wishes: Wishes { lookup_gap, ..settings.wishes },
                    ..settings.clone()
                };
                trials.push(Trial::run(&device, &rung, &settings, compare.seed));
            }
        }
    }

    if as_json {
        let results: Vec<_> = trials.iter().map(Trial::json).collect();
        print(format_args!("{:#}", json!({ "seed": compare.seed, "results": results })))?;
    } else {
        let heading = ["device", "name", "back end", "form", "result", "speed"].map(String::from);
        print(text::table(
            &[heading].into_iter().chain(trials.iter().map(Trial::row)).collect::<Vec<_>>(),
        ))?;
        trials.iter().filter_map(Trial::explanation).try_for_each(print)?;
    }
    for trial in &trials {
        if let (Verdict::Differs(diagnosis), Some(folder)) = (&trial.verdict, &compare.report) {
            let folder = report::write(folder, trial, diagnosis)?;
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
    fn run(device: &Device, rung: &Rung, settings: &Settings, seed: u64) -> Self {
        let examine = |hasher: &mut dyn Hasher| {
            let cases = cases::all(seed, hasher.batch());
            Ok(match diagnosis::first(hasher, &cases)? {
                Some(diagnosis) => Verdict::Differs(Box::new(diagnosis)),
                None => Verdict::Agrees {
                    hashes: cases.iter().map(|scan| scan.show.len()).sum(),
                    rate: Pipeline::new(hasher).measure(MEASURE_FOR)?,
                },
            })
        };
        let notify = notifier(device);
        notify(&format!("checking {rung}{}", gap_note(settings.wishes.lookup_gap)));
        let (plan, verdict) = match rung.start(settings, &notify, &examine) {
            Ok((running, verdict)) => (running.plan, verdict),
            Err(fault) => (None, Verdict::CouldNotRun(fault)),
        };
        let lookup_gap = plan
            .map(|plan| plan.shape.lookup_gap)
            .or(settings.wishes.lookup_gap)
            .filter(|_| !device.is_cpu());
        Self { device: device.clone(), rung: rung.clone(), lookup_gap, plan, verdict }
    }

    fn form(&self) -> String {
        self.rung.form() + &gap_note(self.lookup_gap)
    }

    fn row(&self) -> [String; 6] {
        let (result, speed) = match &self.verdict {
            Verdict::Agrees { hashes, rate } => {
                (format!("{hashes} hashes agree"), text::rate(*rate))
            }
            Verdict::Differs(_) => ("MISMATCH".into(), String::new()),
            Verdict::CouldNotRun(_) => ("COULD NOT RUN".into(), String::new()),
        };
        [
            self.device.to_string(),
            self.device.name.clone(),
            self.rung.backend(),
            self.form(),
            result,
            speed,
        ]
    }

    fn explanation(&self) -> Option<String> {
        let what = match &self.verdict {
            Verdict::Agrees { .. } => return None,
            Verdict::Differs(diagnosis) => diagnosis.to_string(),
            Verdict::CouldNotRun(fault) => text::one_line(&fault.to_string()),
        };
        Some(format!("\n{}, {} {}: {what}", self.device, self.rung.backend(), self.form()))
    }

    fn json(&self) -> Value {
        let mut value = match &self.verdict {
            Verdict::Agrees { hashes, rate } => {
                json!({ "result": "agrees", "hashes": hashes, "hashes_per_second": rate })
            }
            Verdict::Differs(diagnosis) => {
                json!({ "result": "mismatch", "mismatch": diagnosis.json() })
            }
            Verdict::CouldNotRun(fault) => json!({ "result": "error", "error": fault.to_string() }),
        };
        value["device"] = json!(self.device.number);
        value["name"] = json!(self.device.name);
        value["algorithm"] = json!("scrypt");
        value["backend"] = json!(self.rung.backend());
        value["form"] = json!(self.rung.form());
        value["lookup_gap"] = json!(self.lookup_gap);
        value
    }
}

fn gap_note(gap: Option<NonZeroU32>) -> String {
    gap.filter(|gap| gap.get() > 1).map_or(String::new(), |gap| format!(", gap {gap}"))
}
