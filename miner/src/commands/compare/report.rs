//! A folder with all that a driver's makers need to see a failure for themselves.

use super::row::Row;
use crate::commands::kernels::{Folder, Language};
use crate::commands::provenance::{self, FORMAT, VERSION};
use adit_common::store;
use adit_engine::suite::Suite;
use adit_gpu::{Adapter, Backend};
use adit_shaders::Dialect;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Report {
    /// The CPU has none.
    pub kernels: Option<(Suite, Box<Adapter>)>,
    /// How a GPU was set up for a hash.
    pub launch: Option<Value>,
    /// Whether the kernels have failed again on the report's own test cases.
    pub is_repeated: bool,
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
        for (name, contents) in files {
            store::write(&folder, &name, &contents)
                .with_context(|| format!("cannot write {}", folder.join(name).display()))?;
        }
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

    fn readme(&self, row: &Row, explanation: &str) -> String {
        let Row { name, algorithm, backend, form, .. } = row;
        let (driver, device, seed) = (
            row.driver.as_deref().unwrap_or_default(),
            row.device.unwrap_or(0),
            row.seed.unwrap_or(1),
        );
        let how = match self.kernels {
            None => format!(
                "To see it again, run\n\n    adit compare --{algorithm} --backend cpu --isa {form} --seed {seed}\n"
            ),
            Some(_) => format!(
                "To see it again, run this in this folder. `adit devices` gives the device's number on another machine.\n\n    \
                 adit kernels run . --backend {backend} -d {device}\n\n\
                 It runs the kernels that `manifest.json` names, as they are, so you can edit one and try again. The manifest\n\
                 also has their buffers, inputs and right answers, for any other host program.\n\n{}\n",
                match self.is_repeated {
                    true => "This folder showed the failure when it was written.",
                    false =>
                        "This folder did not repeat the failure when it was written, so it may need more work in flight, or chance.",
                }
            ),
        };
        let quoted = explanation.replace('\n', "\n    ");
        format!(
            "# {algorithm} fails on {name}, {backend} {}\n\nadit {VERSION} found this on {}, with the driver {driver}:\n\n    {quoted}\n\n{how}",
            row.form_label(),
            provenance::system(),
        )
    }
}
