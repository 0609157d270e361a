//! `adit kernels export`: the generated kernels, as files.

use super::{notifier, print};
use crate::cli::Format;
use crate::device::{Backend, Choice, Device, Rung, Scope, Settings, check};
use crate::fault::Fault;
use crate::gpu::binary::Binary;
use crate::gpu::{Kind, Limits, Route, plan};
use crate::worker::Worker;
use crate::{log, store};
use adit_shaders::scrypt::{Form, Shape};
use adit_shaders::{Dialect, Kernel};
use anyhow::{Context, Result, bail};
use std::path::Path;

/// With no device to ask, only the kernels' own limits apply.
const ANY_DEVICE: Limits = Limits {
    memory_bytes: None,
    buffer_bytes: u64::MAX,
    workgroup_bytes: u32::MAX,
    worksize: u32::MAX,
    compute_units: None,
    subgroup: None,
};

/// A file's name and its contents.
pub type File = (String, Vec<u8>);

pub fn run(format: Format, folder: &Path, choice: &Choice, settings: &Settings) -> Result<()> {
    let write = |(name, contents): File| {
        let path = store::write(folder, &name, &contents);
        print(
            path.with_context(|| format!("cannot write {}", folder.join(name).display()))?
                .display(),
        )
    };
    if format == Format::Binary {
        return binaries(choice, settings)?.into_iter().try_for_each(write);
    }

    let mut forms = Form::ALL.to_vec();
    if let Some(form) = Form::ALL.into_iter().find(|form| Some(form.to_string()) == settings.form) {
        forms = vec![form];
    }
    for form in forms {
        let mut notices = Vec::new();
        let shape = plan::shape(form, Kind::Discrete, ANY_DEVICE, settings.wishes, &mut notices)?;
        notices.iter().for_each(|notice| log::line(format_args!("{form}: {notice}")));
        let dialects: &[_] = match (format, form) {
            (Format::Opencl, Form::Tuned) => &[Dialect::Standard, Dialect::Amd, Dialect::Ptx],
            _ => &[Dialect::Portable],
        };
        for &dialect in dialects {
            sources(format, shape, dialect)?.into_iter().try_for_each(write)?;
        }
    }
    Ok(())
}

/// The kernels of `shape` in one of the portable formats. `dialect` matters only to OpenCL C.
pub fn sources(format: Format, shape: Shape, dialect: Dialect) -> Result<Vec<File>> {
    let source = |kernel: Kernel| {
        let (ending, contents) = match (format, dialect) {
            (Format::Spirv, _) => {
                ("spv", kernel.spirv()?.iter().flat_map(|word| word.to_le_bytes()).collect())
            }
            (Format::Wgsl, _) => ("wgsl", kernel.wgsl()?.into()),
            (_, Dialect::Amd) => ("amd.cl", kernel.opencl(dialect).into()),
            (_, Dialect::Ptx) => ("nvidia.cl", kernel.opencl(dialect).into()),
            _ => ("cl", kernel.opencl(dialect).into()),
        };
        Ok((format!("{}-{}.{ending}", kernel.name(), shape.form), contents))
    };
    shape.kernels().into_iter().map(source).collect()
}

/// Each form that each OpenCL device can compile. A device that can compile none is an error.
fn binaries(choice: &Choice, settings: &Settings) -> Result<Vec<File>> {
    if choice.backends.iter().any(|&backend| backend != Backend::Opencl) {
        bail!(crate::cli::Usage("only the opencl back end has kernel binaries".into()));
    }
    let choice = Choice { backends: vec![Backend::Opencl], ..choice.clone() };
    let mut files = Vec::new();
    for device in choice.select(Scope::Best, &settings.supervision)? {
        let before = files.len();
        for rung in Rung::all(&device, settings) {
            let Rung::Gpu(route, form) = &rung else { continue };
            match binary(&device, route, *form, settings) {
                Ok(binary) => files.push((binary.file_name(), binary.to_bytes())),
                Err(fault) => notifier(&device)(&format!("{rung}: {fault}")),
            }
        }
        if files.len() == before {
            bail!("{device} ({}) gave no working kernel binary", device.name);
        }
    }
    Ok(files)
}

/// Compiles the kernels, and proves that the binaries load and pass the self-test.
fn binary(
    device: &Device,
    route: &Route,
    form: Form,
    settings: &Settings,
) -> Result<Binary, Fault> {
    if !route.has_compiler {
        return Err(Fault::Driver(
            "it has no compiler; export on a like device that has one".into(),
        ));
    }
    let (running, ()) = Rung::Gpu(Box::new(route.clone()), form).start(
        settings,
        &notifier(device),
        &check::self_test,
    )?;
    let plan = running.plan.expect("a GPU has a plan");
    drop(running);
    let programs = Worker::spawn(&settings.supervision)?.compile(route.clone(), plan.shape)?;
    check::self_test(&mut Worker::spawn(&settings.supervision)?.open(
        route.clone(),
        plan,
        Some(programs.clone()),
    )?)?;
    Ok(Binary::new(route, plan.shape, programs))
}
