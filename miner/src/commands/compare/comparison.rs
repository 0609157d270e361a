//! Runs every trial, and shows the results.

use super::report;
use super::trial::{Trial, Verdict};
use crate::cli::Compare;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::text;
use adit_engine::device::{Device, Scope};
use adit_engine::inspect::Inspectable;
use adit_engine::settings::Settings;
use adit_engine::variant::Variant;
use anyhow::{Result, ensure};
use serde_json::json;
use tracing::info;

pub struct Comparison<'a> {
    flags: &'a Compare,
    settings: &'a Settings,
    devices: Vec<Device>,
    trials: Vec<Trial>,
}

impl<'a> Comparison<'a> {
    pub fn new(flags: &'a Compare, Setup { choice, settings }: &'a Setup) -> Result<Self> {
        Ok(Self {
            flags,
            settings,
            devices: choice.select(Scope::All, &settings.drivers)?,
            trials: Vec::new(),
        })
    }

    /// Runs one hash on every variant of every device.
    pub fn add<A: Inspectable>(&mut self, algorithm: &A) {
        for device in &self.devices {
            for variant in Variant::all(device, self.settings) {
                for options in A::options_to_compare(&variant) {
                    let variant = Variant { options, ..variant.clone() };
                    self.trials.push(Trial::run(
                        algorithm,
                        device,
                        &variant,
                        self.settings,
                        self.flags.seed,
                    ));
                }
            }
        }
    }

    /// Prints the results and writes the bug reports. It fails unless every trial has agreed with the CPU.
    pub fn finish(self, as_json: bool) -> Result<()> {
        let Self { flags, trials, .. } = self;
        if as_json {
            let results: Vec<_> = trials.iter().map(Trial::json).collect();
            print(format_args!("{:#}", json!({ "seed": flags.seed, "results": results })))?;
        } else {
            let heading =
                ["hash", "device", "name", "back end", "form", "result", "speed"].map(String::from);
            print(text::table(&Vec::from_iter(
                [heading].into_iter().chain(trials.iter().map(Trial::row)),
            )))?;
            trials.iter().filter_map(Trial::explanation).try_for_each(print)?;
        }
        let (mut wrong, mut not_run) = (0, 0);
        for trial in &trials {
            match &trial.verdict {
                Verdict::Agrees { .. } => {}
                Verdict::CouldNotRun(_) => not_run += 1,
                Verdict::Differs(difference) => {
                    wrong += 1;
                    if let Some(parent) = &flags.report {
                        let folder = report::write(parent, trial, difference)?;
                        info!("Wrote a bug report to {}", folder.display());
                    }
                }
            }
        }
        let failures =
            [(wrong, "gave a different result than the CPU"), (not_run, "could not run")];
        let failures = failures.iter().filter(|(count, _)| *count > 0);
        let failures: Vec<_> = failures.map(|(count, what)| format!("{count} {what}")).collect();
        let checks = text::counted(trials.len() as u64, "check");
        ensure!(
            failures.is_empty(),
            "the comparison failed: of {checks}, {}",
            failures.join(" and ")
        );
        Ok(())
    }
}
