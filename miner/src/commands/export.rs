//! `adit kernels export`: the generated kernels, as files.

use super::on_device::notifier;
use super::sources::{self, File};
use crate::cli::{Format, Usage};
use crate::output::stdout::print;
use crate::run::Setup;
use adit_bitecoin::Bitecoin;
use adit_common::fault::Fault;
use adit_common::store;
use adit_engine::binary::Binary;
use adit_engine::device::{Choice, Scope};
use adit_engine::inspect::Inspectable;
use adit_engine::settings::Settings;
use adit_engine::variant::{Processor, Variant};
use adit_gpu::{Adapter, Backend};
use adit_scrypt::Scrypt;
use adit_shaders::{Dialect, Form};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use tracing::info;

fn write(folder: &Path, (name, contents): File) -> Result<()> {
    let path = store::write(folder, &name, &contents);
    print(path.with_context(|| format!("cannot write {}", folder.join(name).display()))?.display())
}

/// Writes the kernels in one of the formats that need no device.
pub fn sources<A: Inspectable>(
    algorithm: &A,
    format: Format,
    folder: &Path,
    settings: &Settings,
) -> Result<()> {
    // Standard WGSL has no 64-bit integer.
    let mut adapter = Adapter { has_int64: format != Format::Wgsl, ..Adapter::ideal() };
    if settings.phone_limits {
        adapter.hold_to_phone_limits();
    }
    for form in settings.form.map_or(Form::ALL.to_vec(), |form| vec![form]) {
        let mut notices = Vec::new();
        let kernels =
            algorithm.kernels_for(&adapter, form, settings.options_for(0), &mut notices)?;
        notices.iter().for_each(|notice| info!("{form}: {notice}"));
        let dialects: &[_] = match (format, form) {
            (Format::Opencl, Form::Tuned) if A::ROTATES => {
                &[Dialect::Standard, Dialect::Amd, Dialect::Ptx]
            }
            (Format::Opencl, Form::Tuned) => &[Dialect::Standard],
            _ => &[Dialect::Portable],
        };
        for &dialect in dialects {
            sources::files(format, &kernels, form, dialect)?
                .into_iter()
                .try_for_each(|file| write(folder, file))?;
        }
    }
    Ok(())
}

/// Writes a file for each form that each OpenCL device can compile. A device that can compile none is
/// an error. Each file holds scrypt's kernels, and Bitecoin's too if they are wanted and work.
pub fn binaries(
    scrypt: &Scrypt,
    bitecoin: Option<&Bitecoin>,
    folder: &Path,
    Setup { choice, settings }: &Setup,
) -> Result<()> {
    if choice.backends.iter().any(|&backend| backend != Backend::OpenCl) {
        bail!(Usage("only the opencl back end has kernel binaries".into()));
    }
    let choice = Choice { backends: vec![Backend::OpenCl], ..choice.clone() };
    let mut files = Vec::new();
    for device in choice.select(Scope::Best, &settings.drivers)? {
        let (before, notify) = (files.len(), &notifier(&device));
        for variant in Variant::all(&device, settings) {
            let Processor::Gpu(adapter, form) = &variant.processor else { continue };
            let (mut binary, compiler) = (
                Binary::new(adapter),
                Compiler { adapter, form: *form, variant: &variant, settings, notify },
            );
            if let Err(fault) = compiler.add(scrypt, &mut binary) {
                notify(&format!("{variant}: {fault}"));
                continue;
            }
            if let Some(Err(fault)) = bitecoin.map(|bitecoin| compiler.add(bitecoin, &mut binary)) {
                notify(&format!("{variant}: Bitecoin's kernels are left out: {fault}"));
            }
            files.push((
                binary.file_name(&format!("{form}-{}", scrypt.nfactor.n())),
                binary.to_bytes(),
            ));
        }
        ensure!(files.len() > before, "{device} ({}) gave no working kernel binary", device.name);
    }
    files.into_iter().try_for_each(|file| write(folder, file))
}

/// One OpenCL variant of a device.
struct Compiler<'a> {
    adapter: &'a Adapter,
    form: Form,
    variant: &'a Variant,
    settings: &'a Settings,
    notify: &'a dyn Fn(&str),
}

impl Compiler<'_> {
    /// Compiles the kernels, and adds them to `binary` once they have loaded and passed the self-test.
    fn add<A: Inspectable>(&self, algorithm: &A, binary: &mut Binary) -> Result<(), Fault> {
        let &Self { adapter, form, variant, settings, notify } = self;
        if !adapter.has_compiler {
            return Err(Fault::Driver(
                "it has no compiler; export on a device of the same model that has one".into(),
            ));
        }
        let plan =
            variant.start(algorithm, settings, notify, &|open| algorithm.self_test(open))?.0.plan;
        let plan = plan.expect("a GPU has a plan");
        let programs = settings.drivers.compile(adapter, form, A::kernels(plan))?;
        let gpu = settings.drivers.open(adapter, form, Some(programs.clone()))?;
        algorithm.self_test(&mut *algorithm.open_gpu(gpu, plan)?)?;
        A::describe_in(plan, binary);
        binary.programs.extend(programs);
        Ok(())
    }
}
