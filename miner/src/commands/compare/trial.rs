//! One hash on one variant of one device, checked and measured.

use crate::commands::on_device::notifier;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::device::Device;
use adit_engine::inspect::{Difference, Inspectable};
use adit_engine::settings::Settings;
use adit_engine::variant::Variant;
use adit_shaders::Kernel;
use serde_json::{Value, json};
use std::num::NonZeroU32;
use std::time::Duration;

const MEASURE_FOR: Duration = Duration::from_millis(300);

/// One way of running one hash on one device, and how it did.
pub struct Trial {
    pub device: Device,
    pub algorithm: &'static str,
    pub variant: Variant,
    lookup_gap: Option<NonZeroU32>,
    /// A GPU's kernels and how they were launched, kept for the report of a mismatch.
    pub plan: Option<(Vec<Kernel>, Value)>,
    pub verdict: Verdict,
}

pub enum Verdict {
    /// The rate goes with its name in JSON, and as text.
    Agrees {
        hashes: usize,
        rate: (&'static str, f64, String),
    },
    Differs(Difference),
    CouldNotRun(Fault),
}

impl Trial {
    pub fn run<A: Inspectable>(
        algorithm: &A,
        device: &Device,
        variant: &Variant,
        settings: &Settings,
        seed: u64,
    ) -> Self {
        let examine = |open: &mut A::Open| {
            Ok(match algorithm.compare(open, seed)? {
                Err(difference) => Verdict::Differs(difference),
                Ok(hashes) => {
                    let rate = algorithm.measure(open, MEASURE_FOR, &mut |_| false)?;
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
        let (plan, verdict) = match variant.start(algorithm, settings, &notify, &examine) {
            Ok((running, verdict)) => (running.plan, verdict),
            Err(fault) => (None, Verdict::CouldNotRun(fault)),
        };
        let lookup_gap =
            plan.map_or(variant.options, A::options_of).lookup_gap.filter(|_| !device.is_cpu());
        let differs = matches!(verdict, Verdict::Differs(_));
        let plan = plan.filter(|_| differs).map(|plan| (A::kernels(plan), json!(plan)));
        Self {
            device: device.clone(),
            algorithm: A::NAME,
            variant: variant.clone(),
            lookup_gap,
            plan,
            verdict,
        }
    }

    pub fn form(&self) -> String {
        self.variant.code_name() + &gap_note(self.lookup_gap)
    }

    pub fn row(&self) -> [String; 7] {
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

    pub fn explanation(&self) -> Option<String> {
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

    pub fn json(&self) -> Value {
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
        value["form"] = json!(self.variant.code_name());
        value["lookup_gap"] = json!(self.lookup_gap);
        value
    }
}

fn gap_note(gap: Option<NonZeroU32>) -> String {
    gap.filter(|gap| gap.get() > 1).map_or(String::new(), |gap| format!(", gap {gap}"))
}
