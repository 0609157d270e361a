//! A folder with all that a driver's makers need to see a mismatch for themselves.

use super::trial::Trial;
use crate::cli::Format;
use crate::commands::sources;
use adit_common::store;
use adit_engine::inspect::Difference;
use adit_engine::variant::Processor;
use adit_gpu::Backend;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

/// Writes the report of `trial` into a folder of its own inside `parent`.
pub fn write(parent: &Path, trial: &Trial, difference: &Difference) -> Result<PathBuf> {
    let mut versions = json!({
        "adit": env!("CARGO_PKG_VERSION"),
        "system": format!("{OS} {ARCH}"),
        "device": trial.device.name,
        "backend": trial.variant.backend(),
        "form": trial.variant.code_name(),
    });
    let mut input = difference.json.clone();
    let [expected, actual] = ["expected", "actual"]
        .map(|side| input.as_object_mut().and_then(|input| input.remove(side)).unwrap_or_default());

    let mut files = Vec::new();
    if let (Processor::Gpu(adapter, form), Some((kernels, plan))) =
        (&trial.variant.processor, &trial.plan)
    {
        versions["driver"] = json!(adapter.driver_version);
        input["launch"] = plan.clone();
        let formats: &[_] = if adapter.backend() == Backend::OpenCl {
            &[Format::Opencl]
        } else {
            &[Format::Spirv, Format::Wgsl]
        };
        for &format in formats {
            files.extend(sources::files(format, kernels, *form, adapter.dialect_of(*form))?);
        }
    }
    let document = |(name, mut value): (&str, Value)| {
        value["format"] = json!(FORMAT);
        (format!("{name}.json"), format!("{value:#}\n").into_bytes())
    };
    files.extend(
        [("versions", versions), ("input", input), ("expected", expected), ("actual", actual)]
            .map(document),
    );

    let name = format!(
        "{} {} {} {}",
        trial.algorithm,
        trial.device,
        trial.variant.backend(),
        trial.form()
    );
    let folder = parent.join(name.to_lowercase().replace(',', "").replace(' ', "-"));
    for (name, contents) in files {
        store::write(&folder, &name, &contents)
            .with_context(|| format!("cannot write {}", folder.join(name).display()))?;
    }
    Ok(folder)
}
