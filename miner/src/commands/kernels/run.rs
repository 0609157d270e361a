//! `adit kernels run`: the files of a folder as they are, checked against their manifest.

use super::folder::{Folder, MANIFEST};
use super::manifest::FormEntry;
use super::runner::Runner;
use super::validate;
use crate::cli::{Language, Usage};
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::text::printable;
use adit_engine::device::{Choice, Device, Scope, SelectError};
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Backend};
use adit_shaders::Dialect;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use tracing::info;

/// With `algorithm`, it runs only the forms of that hash.
pub fn run(path: &Path, algorithm: Option<&str>, Setup { choice, settings }: &Setup) -> Result<()> {
    let is_manifest = path.is_file() && path.ends_with(MANIFEST);
    let folder =
        Folder::read(if is_manifest { path.with_file_name(".") } else { path.into() }.as_path())?;
    let devices = devices_for(folder.manifest.language, choice, settings)?;
    devices.iter().try_for_each(|device| run_on(device, &folder, algorithm, settings))
}

fn run_on(
    device: &Device,
    folder: &Folder,
    algorithm: Option<&str>,
    settings: &Settings,
) -> Result<()> {
    let mut adapter = device.adapters[0].clone();
    if settings.phone_limits {
        adapter.hold_to_phone_limits();
    }
    info!(
        "Running on {device} ({}), {} {}",
        device.name,
        adapter.backend(),
        adapter.driver_version
    );

    let mut forms: Vec<_> = folder.manifest.forms.iter().collect();
    forms.retain(|form| {
        algorithm.is_none_or(|name| name == form.algorithm)
            && settings.form.is_none_or(|wanted| wanted == form.form)
    });
    forms.retain(|form| {
        why_unfit(form, &adapter).inspect(|why| info!("Skipped {form}: {why}")).is_none()
    });
    ensure!(
        !forms.is_empty(),
        "the manifest has no form that was asked for and that {device} can run"
    );
    let memory = settings.options_for(device.number).bytes;
    for form in &forms {
        validate::fits(form, &adapter, memory)
            .with_context(|| format!("{form} does not fit {device}"))?;
    }
    forms.into_iter().try_for_each(|form| run_form(folder, form, &adapter, settings))
}

/// The devices that `-d` names, or else the best one that takes `language`.
fn devices_for(language: Language, choice: &Choice, settings: &Settings) -> Result<Vec<Device>> {
    let able = language.backends();
    let named = if choice.backends.is_empty() { Backend::GPU_APIS } else { &choice.backends };
    let backends: Vec<_> = named.iter().copied().filter(|backend| able.contains(backend)).collect();
    let needs = format!(
        "these kernels need the back end {}",
        Vec::from_iter(able.iter().map(|backend| backend.name())).join(" or ")
    );
    if backends.is_empty() {
        ensure!(choice.backends.is_empty(), Usage(needs));
        bail!("{needs}, which this system does not have");
    }
    let mut devices =
        match (Choice { backends, ..choice.clone() }).select(Scope::Best, &settings.drivers) {
            Err(SelectError::NotReached { number, name }) => {
                bail!(Usage(format!("{needs}, which does not reach device {number} ({name})")))
            }
            devices => devices?,
        };
    devices.truncate(choice.numbers.len().max(1));
    Ok(devices)
}

/// Says why `form` is not meant for `adapter`, if it is not.
fn why_unfit(form: &FormEntry, adapter: &Adapter) -> Option<&'static str> {
    let has_builtins = |dialect| {
        matches!(dialect, Dialect::Portable | Dialect::Standard) || dialect == adapter.dialect
    };
    if !form.dialect.is_none_or(has_builtins) {
        Some("it uses builtins that this device lacks")
    } else if form.needs_int64 && !adapter.has_int64 {
        Some("it uses 64-bit integers, which this device lacks")
    } else if form.needs_shuffle && adapter.shuffles.is_none() {
        Some("it uses subgroup shuffles, which this device lacks")
    } else {
        form.device
            .as_ref()
            .filter(|&name| *name != adapter.name)
            .map(|_| "it was compiled for another device")
    }
}

fn run_form(
    folder: &Folder,
    form: &FormEntry,
    adapter: &Adapter,
    settings: &Settings,
) -> Result<()> {
    let mut runner = Runner::open(adapter, form.form, &settings.drivers)?;
    for case in &form.cases {
        for stage in &case.stages {
            let name = printable(&stage.name);
            let result = runner
                .run(folder, form, stage)
                .with_context(|| format!("the stage {name} of {form} could not run"))?;
            if let Some(mismatch) = result {
                print(format_args!(
                    "{form}, {}: {name} DIFFERS\n{mismatch}",
                    printable(&case.name)
                ))?;
                bail!("the first stage that differs is {name}, in {form}");
            }
            print(format_args!("{form}, {}: {name} agrees", printable(&case.name)))?;
        }
    }
    Ok(())
}
