//! One result, as `compare --json` gives it. A baseline and a browser bring theirs in the same form.

use crate::commands::rates::{self, Rate};
use adit_common::text::{self, printable};
use adit_gpu::{Backend, Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::num::NonZeroU32;

/// What a browser's rows have for a back end.
pub const WEBGPU: &str = "webgpu";
/// What the rows of random programs have for a hash.
pub const PROGRAMS: &str = "programs";
/// The same for the row of a driver that could not list its devices.
pub const LISTING: &str = "listing";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Agrees,
    Mismatch,
    Error,
}

/// What the first release did not write is optional.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row {
    /// A browser's device has no number, and a driver that failed to list its devices has no device.
    pub device: Option<usize>,
    pub name: String,
    /// The CPU has none.
    pub kind: Option<Kind>,
    pub algorithm: String,
    /// Such as `N = 1024`, for a hash that has any.
    pub parameters: Option<String>,
    pub backend: String,
    pub driver: Option<String>,
    pub form: String,
    pub lookup_gap: Option<NonZeroU32>,
    pub result: Outcome,
    /// How many hashes agree, or how many programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hashes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub programs: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The seed that repeats a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Its rates, by their names.
    #[serde(flatten)]
    pub speeds: Map<String, Value>,
}

impl Row {
    /// The same row, with text that is safe to show and no field that is unknown.
    pub fn tidied(mut self) -> Self {
        let texts = [&mut self.name, &mut self.algorithm, &mut self.backend, &mut self.form];
        texts
            .into_iter()
            .chain(&mut self.parameters)
            .chain(&mut self.driver)
            .chain(&mut self.error)
            .for_each(|text| *text = printable(text));
        self.speeds = self.rates().map(|(rate, value)| (rate.key.into(), value.into())).collect();
        self
    }

    pub fn has_failed(&self) -> bool {
        self.result != Outcome::Agrees
    }

    pub fn is_on_cpu(&self) -> bool {
        self.backend == Backend::Cpu.name()
    }

    pub fn rate(&self, rate: &Rate) -> Option<f64> {
        self.speeds.get(rate.key)?.as_f64().filter(|value| (1e-6..1e18).contains(value))
    }

    pub fn rates(&self) -> impl Iterator<Item = (&'static Rate, f64)> {
        rates::ALL.iter().filter_map(|rate| Some((rate, self.rate(rate)?)))
    }

    /// The first stage that differs.
    pub fn stage(&self) -> Option<String> {
        self.mismatch.as_ref()?["stage"].as_str().map(printable)
    }

    /// Such as `GPU 0`.
    pub fn device_label(&self) -> String {
        match self.device {
            _ if self.is_on_cpu() => "CPU".into(),
            Some(number) => format!("GPU {number}"),
            None if self.backend == WEBGPU => "browser".into(),
            None => "no device".into(),
        }
    }

    /// Such as `tuned, gap 2`.
    pub fn form_label(&self) -> String {
        let gap = self.lookup_gap.filter(|gap| gap.get() > 1);
        self.form.clone() + &gap.map_or(String::new(), |gap| format!(", gap {gap}"))
    }

    /// Such as `scrypt on GPU 0, vulkan tuned`.
    pub fn title(&self) -> String {
        if self.algorithm == LISTING {
            return format!("the listing of {}'s devices", self.backend);
        }
        format!(
            "{} on {}, {} {}",
            self.algorithm,
            self.device_label(),
            self.backend,
            self.form_label()
        )
    }

    pub fn verdict(&self) -> String {
        match (self.result, self.programs, self.hashes) {
            (Outcome::Mismatch, ..) => "MISMATCH".into(),
            (Outcome::Error, ..) => "COULD NOT RUN".into(),
            (Outcome::Agrees, Some(1), _) => "1 program agrees".into(),
            (Outcome::Agrees, None, None) => "agrees".into(),
            (Outcome::Agrees, Some(count), _) => {
                format!("{} agree", text::counted(count, "program"))
            }
            (Outcome::Agrees, None, Some(count)) => format!("{count} hashes agree"),
        }
    }

    pub fn speed(&self) -> String {
        Vec::from_iter(self.rates().map(|(rate, value)| rate.show(value))).join(", ")
    }
}
