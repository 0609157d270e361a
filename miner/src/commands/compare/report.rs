//! A folder with all that a driver's makers need to see a failure for themselves.

use super::row::Row;
use crate::cli::Language;
use crate::commands::kernels::{Folder, write_files};
use crate::commands::provenance::{self, FORMAT, VERSION};
use adit_common::stop::Stop;
use adit_common::store;
use adit_engine::options::LaunchOptions;
use adit_engine::suite::Suite;
use adit_gpu::{Adapter, Backend, Driver};
use adit_shaders::Dialect;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::path::{self, Path, PathBuf};
use std::{fs, io};
use tracing::info;

#[derive(Default)]
pub struct Report {
    /// The CPU has none.
    pub kernels: Option<(Suite, Box<Adapter>)>,
    /// How a GPU was set up for a hash.
    pub launch: Option<Value>,
    pub options: LaunchOptions,
    pub rerun: Rerun,
}

/// How the kernels have done on a report's own test cases.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rerun {
    #[default]
    NotRun,
    FailedAgain,
    Passed,
}

impl Rerun {
    /// No kernel runs once the user has stopped the comparison.
    pub fn new(has_failed_again: bool, stop: &Stop) -> Self {
        match has_failed_again {
            true => Self::FailedAgain,
            false if stop.is_set() => Self::NotRun,
            false => Self::Passed,
        }
    }
}

impl Report {
    /// Writes it into a folder of its own inside `parent`.
    pub fn write(&self, parent: &Path, row: &Row, explanation: &str) -> Result<PathBuf> {
        let mut files = self.documents(row);
        files.push(("README.md".into(), self.readme(row, explanation).into()));
        if let Some((suite, adapter)) = &self.kernels {
            files.extend(Folder::for_adapter(suite, adapter)?.into_files());
            // SPIR-V is easier to read with its WGSL beside it.
            for kernel in suite.kernels.iter().filter(|_| adapter.backend() == Backend::Vulkan) {
                files.push(Language::Wgsl.write(kernel, suite.form, Dialect::Portable)?);
            }
        }
        let name = format!(
            "{} {} {} {}",
            row.algorithm,
            row.device_label(),
            row.backend,
            row.form_label()
        );
        let folder = parent.join(name.to_lowercase().replace(',', "").replace(' ', "-"));
        move_aside(&folder).with_context(|| format!("cannot replace {}", folder.display()))?;
        write_files(&folder, files)?;
        Ok(folder)
    }

    /// The versions, and the input and both outputs of a mismatch.
    fn documents(&self, row: &Row) -> Vec<(String, Vec<u8>)> {
        let versions = json!({ "adit": VERSION, "device": row.name, "backend": row.backend, "form": row.form, "driver": row.driver });
        let mut documents = vec![("versions", provenance::stamped(versions))];
        if let Some(Value::Object(mut input)) = row.mismatch.clone() {
            documents.extend(
                ["expected", "actual"].map(|side| (side, input.remove(side).unwrap_or_default())),
            );
            input.extend(self.launch.clone().map(|launch| ("launch".into(), launch)));
            documents.push(("input", input.into()));
        }
        let file = |(name, mut value): (&str, Value)| {
            value["format"] = json!(FORMAT);
            (format!("{name}.json"), format!("{value:#}\n").into_bytes())
        };
        documents.into_iter().map(file).collect()
    }

    /// The command that shows the failure again, from inside the folder.
    fn command(&self, row: &Row) -> String {
        let Row { algorithm, backend, form, .. } = row;
        let mut words = Vec::new();
        if let Some((_, adapter)) = &self.kernels {
            words.push(format!(
                "adit kernels run . --backend {backend} -d {}",
                row.device.unwrap_or_default()
            ));
            // A library that was opened by its bare name is found again by the usual search.
            if let Driver::OpenCl { library } = &adapter.driver
                && library.contains(path::is_separator)
            {
                let whole = path::absolute(library).unwrap_or(library.into());
                words.push(format!("--opencl-library \"{}\"", whole.display()));
            }
        } else {
            words.push(format!(
                "adit compare --{algorithm} --backend cpu --isa {form} --seed {}",
                row.seed.unwrap_or(1)
            ));
            words.extend(
                row.mismatch
                    .as_ref()
                    .and_then(|mismatch| mismatch.get("nfactor"))
                    .map(|nfactor| format!("--nfactor {nfactor}")),
            );
            words.extend(
                self.options.interleave.map(|interleave| format!("--interleave {interleave}")),
            );
        }
        words.extend(
            self.options.bytes.map(|bytes| format!("--memory {}M", bytes.div_ceil(1 << 20))),
        );
        words.join(" ")
    }

    fn readme(&self, row: &Row, explanation: &str) -> String {
        let Row { name, algorithm, backend, .. } = row;
        let mut paragraphs = vec![
            format!("# {algorithm} fails on {name}, {backend} {}", row.form_label()),
            format!(
                "adit {VERSION} found this on {}, with the driver {}:",
                provenance::system(),
                row.driver.as_deref().unwrap_or_default()
            ),
            format!("    {}", explanation.replace('\n', "\n    ")),
            "To see it again, run this in this folder:".into(),
            format!("    {}", self.command(row)),
        ];
        if let Some((suite, _)) = &self.kernels {
            let starts_earlier = row.stage().is_some_and(|stage| {
                suite.cases[0].stages.iter().skip(1).any(|later| later.name == stage)
            });
            let sentences = [
                "It runs the kernels that `manifest.json` names, as they are, so you can edit one and try again.",
                "The manifest also has their buffers, inputs and right answers, for any other host program.",
                "On another machine, `adit devices` gives the number for `-d`.",
                match self.rerun {
                    Rerun::NotRun => "The comparison was stopped before this folder was tried.",
                    Rerun::FailedAgain => "This folder showed the failure when it was written.",
                    Rerun::Passed => {
                        "This folder did not repeat the failure when it was written. It may need more work in flight, or come only at times."
                    }
                },
            ];
            let too_large = "The failing stage's own input is too large to write down, so the stages before it make that input.";
            paragraphs.push(
                Vec::from_iter(sentences.into_iter().chain(starts_earlier.then_some(too_large)))
                    .join("\n"),
            );
        }
        paragraphs.join("\n\n") + "\n"
    }
}

/// An earlier report may hold someone's edits, so it is kept under another name.
fn move_aside(folder: &Path) -> io::Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    let mut names = (1..u32::MAX).map(|number| folder.with_extension(format!("old-{number}")));
    let aside = names.find(|name| !name.exists()).unwrap_or_default();
    fs::rename(folder, &aside)
        .inspect(|()| info!("Moved the earlier report to {}", aside.display()))
}

/// Fails if no folder could be made at `parent`, and leaves nothing behind.
pub fn check_writable(parent: &Path) -> Result<()> {
    let probe = || {
        let whole = path::absolute(parent)?;
        let existing = whole.ancestors().find(|folder| folder.exists()).unwrap_or(&whole);
        fs::remove_file(store::write(existing, &format!(".adit-{}", std::process::id()), &[])?)
    };
    probe().with_context(|| format!("cannot write reports in {}", parent.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_a_stop_has_kept_from_running_has_not_passed() {
        let stop = Stop::default();
        assert!(Rerun::new(false, &stop) == Rerun::Passed);
        stop.set();
        assert!(Rerun::new(false, &stop) == Rerun::NotRun);
        assert!(Rerun::new(true, &stop) == Rerun::FailedAgain);
    }
}
