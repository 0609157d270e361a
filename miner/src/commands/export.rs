//! `adit kernels export`: the generated kernels, as files.

use super::{Hashes, notifier, print};
use crate::cli::Format;
use crate::device::binary::Binary;
use crate::device::kernel_set::KernelSet;
use crate::device::{
    Algorithm, Bitecoin, Choice, Device, Processor, Scope, Scrypt, Settings, Variant,
};
use crate::log;
use crate::scrypt::plan;
use crate::worker::Worker;
use adit_common::fault::Fault;
use adit_common::store;
use adit_gpu::{Adapter, Backend, Programs};
use adit_shaders::Form;
use adit_shaders::{Dialect, Kernel};
use anyhow::{Context, Result, bail};
use std::path::Path;

/// A file's name and its contents.
pub type File = (String, Vec<u8>);

pub fn run(
    format: Format,
    folder: &Path,
    hashes: Hashes,
    choice: &Choice,
    settings: &Settings,
) -> Result<()> {
    let write = |(name, contents): File| {
        let path = store::write(folder, &name, &contents);
        print(
            path.with_context(|| format!("cannot write {}", folder.join(name).display()))?
                .display(),
        )
    };
    if format == Format::Binary {
        return binaries(hashes, choice, settings)?.into_iter().try_for_each(write);
    }

    let mut forms = Form::ALL.to_vec();
    if let Some(form) = Form::ALL.into_iter().find(|form| Some(form.to_string()) == settings.form) {
        forms = vec![form];
    }
    let (mut adapter, options) = (Adapter::ideal(), settings.options_for(0));
    if settings.phone_limits {
        adapter.hold_to_phone_limits();
    }
    for form in forms {
        let mut notices = Vec::new();
        let shape = plan::shape(form, settings.nfactor, &adapter, options, &mut notices)?;
        notices.iter().for_each(|notice| log::line(format_args!("{form}: {notice}")));
        let dialects: &[_] = match (format, form) {
            (Format::Opencl, Form::Tuned) => &[Dialect::Standard, Dialect::Amd, Dialect::Ptx],
            _ => &[Dialect::Portable],
        };
        // Standard WGSL has no 64-bit integer.
        let other = crate::bitecoin::gpu::shape(
            form,
            adapter.limits.worksize,
            adapter.has_int64 && format != Format::Wgsl,
            options,
        );
        let sets = [
            hashes.scrypt.then_some(KernelSet::Scrypt(shape)),
            hashes.bitecoin.then_some(KernelSet::Bitecoin(other)),
        ];
        for kernels in sets.into_iter().flatten() {
            // The dialects differ in their rotations, and Bitecoin has none.
            let count = if matches!(kernels, KernelSet::Scrypt(_)) { dialects.len() } else { 1 };
            for &dialect in &dialects[..count] {
                sources(format, kernels, dialect)?.into_iter().try_for_each(write)?;
            }
        }
    }
    Ok(())
}

/// The `kernels` in one of the portable formats. `dialect` matters only to OpenCL C.
pub fn sources(format: Format, kernels: KernelSet, dialect: Dialect) -> Result<Vec<File>> {
    let source = |kernel: Kernel| {
        let (ending, contents) = match (format, dialect) {
            (Format::Spirv, _) => (
                "spv",
                kernel
                    .spirv(kernels.form() == Form::Plain)?
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .collect(),
            ),
            (Format::Wgsl, _) => ("wgsl", kernel.wgsl()?.into()),
            (_, Dialect::Amd) => ("amd.cl", kernel.opencl(dialect).into()),
            (_, Dialect::Ptx) => ("nvidia.cl", kernel.opencl(dialect).into()),
            _ => ("cl", kernel.opencl(dialect).into()),
        };
        Ok((format!("{}-{}.{ending}", kernel.name(), kernels.form()), contents))
    };
    kernels.trace().into_iter().map(source).collect()
}

/// Each form that each OpenCL device can compile. A device that can compile none is an error.
fn binaries(hashes: Hashes, choice: &Choice, settings: &Settings) -> Result<Vec<File>> {
    if choice.backends.iter().any(|&backend| backend != Backend::OpenCl) {
        bail!(crate::cli::Usage("only the opencl back end has kernel binaries".into()));
    }
    let choice = Choice { backends: vec![Backend::OpenCl], ..choice.clone() };
    let mut files = Vec::new();
    for device in choice.select(Scope::Best, &settings.supervision)? {
        let before = files.len();
        for variant in Variant::all(&device, settings) {
            let Processor::Gpu(adapter, _) = &variant.processor else { continue };
            match binary(&device, adapter, &variant, hashes, settings) {
                Ok(binary) => files.push((binary.file_name(), binary.to_bytes())),
                Err(fault) => notifier(&device)(&format!("{variant}: {fault}")),
            }
        }
        if files.len() == before {
            bail!("{device} ({}) gave no working kernel binary", device.name);
        }
    }
    Ok(files)
}

/// It holds scrypt's kernels, and Bitecoin's if they are wanted and work.
fn binary(
    device: &Device,
    adapter: &Adapter,
    variant: &Variant,
    hashes: Hashes,
    settings: &Settings,
) -> Result<Binary, Fault> {
    if !adapter.has_compiler {
        return Err(Fault::Driver(
            "it has no compiler; export on a like device that has one".into(),
        ));
    }
    let (plan, programs) = compile::<Scrypt>(device, adapter, variant, settings)?;
    let mut binary = Binary::new(adapter, plan.shape, programs);
    match hashes.bitecoin.then(|| compile::<Bitecoin>(device, adapter, variant, settings)) {
        Some(Ok((plan, programs))) => {
            binary.bitecoin = Some(plan.shape);
            binary.programs.extend(programs);
        }
        Some(Err(fault)) => {
            notifier(device)(&format!("{variant}: Bitecoin's kernels are left out: {fault}"))
        }
        None => {}
    }
    Ok(binary)
}

/// Compiles the kernels, and proves that the binaries load and pass the self-test.
fn compile<A: Algorithm>(
    device: &Device,
    adapter: &Adapter,
    variant: &Variant,
    settings: &Settings,
) -> Result<(A::Plan, Programs), Fault> {
    let plan = variant.start::<A, _>(settings, &notifier(device), &A::self_test)?.0.plan;
    let (plan, worker) = (plan.expect("a GPU has a plan"), || Worker::spawn(&settings.supervision));
    let programs = worker()?.compile(adapter.clone(), A::kernels(plan))?;
    A::self_test(&mut *A::on_gpu(worker()?, adapter.clone(), plan, Some(programs.clone()))?)?;
    Ok((plan, programs))
}
