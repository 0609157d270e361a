//! `adit kernels export`: the generated kernels as files, with their manifest.

use super::folder::{Folder, write_files};
use super::page;
use crate::cli::{Language, Usage};
use crate::commands::on_device::notifier;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_bitecoin::Bitecoin;
use adit_common::fault::Fault;
use adit_engine::algorithm::Algorithm;
use adit_engine::binary::Binary;
use adit_engine::device::{Choice, Scope};
use adit_engine::inspect::Inspectable;
use adit_engine::settings::Settings;
use adit_engine::suite::Suite;
use adit_engine::variant::{Processor, Variant};
use adit_gpu::{Adapter, Backend};
use adit_scrypt::Scrypt;
use adit_shaders::{Dialect, KernelForm, Shuffles};
use anyhow::{Result, bail, ensure};
use std::path::Path;
use tracing::info;

/// The hashes that a command is about.
#[derive(Clone, Copy)]
pub struct Hashes<'a> {
    pub scrypt: Option<&'a Scrypt>,
    pub bitecoin: Option<&'a Bitecoin>,
}

/// A binary always holds the kernels of `scrypt`, whichever `hashes` are wanted.
pub fn run(
    language: Language,
    hashes: Hashes<'_>,
    scrypt: &Scrypt,
    out: &Path,
    setup: &Setup,
) -> Result<()> {
    let folder = match language {
        Language::Binary => binaries(scrypt, hashes.bitecoin, setup)?,
        _ => sources(language, hashes, &setup.settings)?,
    };
    write_files(out, folder.into_files())?.iter().try_for_each(|path| print(path.display()))
}

/// The kernels in one of the languages that need no device. Those for WebGPU come with their page.
pub fn sources(language: Language, hashes: Hashes<'_>, settings: &Settings) -> Result<Folder> {
    let mut folder = Folder::new(language);
    hashes.scrypt.map(|scrypt| add_sources(&mut folder, scrypt, settings)).transpose()?;
    hashes.bitecoin.map(|bitecoin| add_sources(&mut folder, bitecoin, settings)).transpose()?;
    if language == Language::Webgpu {
        folder.files.extend(page::FILES.map(|(name, text)| (name.into(), text.into())));
    }
    Ok(folder)
}

fn add_sources<A: Inspectable>(
    folder: &mut Folder,
    algorithm: &A,
    settings: &Settings,
) -> Result<()> {
    let language = folder.manifest.language;
    let (mut adapter, speed_bytes) = match language {
        Language::Webgpu => (page::adapter(), Some(page::BUFFER_BYTES)),
        // Standard WGSL has no 64-bit integer and no shuffle, and nor has the HLSL compiler that comes with
        // Windows.
        Language::Wgsl | Language::Hlsl => {
            (Adapter { has_int64: false, shuffles: Shuffles::None, ..Adapter::ideal() }, None)
        }
        _ => (Adapter::ideal(), None),
    };
    if settings.phone_limits {
        adapter.hold_to_phone_limits();
    }
    for &form in A::FORMS.iter().filter(|&&form| settings.form.is_none_or(|only| only == form)) {
        let dialects: &[_] = match (language, form) {
            (Language::Opencl, KernelForm::Tuned) if A::ROTATES => {
                &[Dialect::Standard, Dialect::Amd, Dialect::Ptx]
            }
            (Language::Opencl, KernelForm::Tuned) => &[Dialect::Standard],
            (Language::Opencl, KernelForm::Split) => &[Dialect::Standard, Dialect::Ptx],
            _ => &[Dialect::Portable],
        };
        for &dialect in dialects {
            // Standard OpenCL C has to run on any device, and few have the extension for shuffles.
            let shuffles =
                if dialect == Dialect::Standard { Shuffles::None } else { adapter.shuffles };
            let (adapter, mut notices) = (Adapter { shuffles, ..adapter.clone() }, Vec::new());
            let shape =
                algorithm.shape_for(&adapter, form, settings.options_for(0), &mut notices)?;
            if dialect == dialects[0] {
                notices.iter().for_each(|notice| info!("{form}: {notice}"));
            }
            folder.add(&A::suite(shape, speed_bytes), dialect)?;
        }
    }
    Ok(())
}

/// A file for each form that each OpenCL device can compile. A device that can compile none is an
/// error. Each file holds scrypt's kernels, and Bitecoin's too if they are wanted and work.
fn binaries(
    scrypt: &Scrypt,
    bitecoin: Option<&Bitecoin>,
    Setup { choice, settings }: &Setup,
) -> Result<Folder> {
    if choice.backends.iter().any(|&backend| backend != Backend::OpenCl) {
        bail!(Usage("only the opencl back end has kernel binaries".into()));
    }
    let choice = Choice { backends: vec![Backend::OpenCl], ..choice.clone() };
    let mut folder = Folder::new(Language::Binary);
    for device in choice.select(Scope::Best, &settings.drivers)? {
        let (before, notify) = (folder.manifest.forms.len(), &notifier(&device));
        for variant in Variant::for_mining(scrypt, &device, settings) {
            let Processor::Gpu(adapter, form) = &variant.processor else { continue };
            let (mut binary, compiler) = (
                Binary::new(adapter),
                Compiler { adapter, form: *form, variant: &variant, settings, notify },
            );
            let name = binary.file_name(&format!("{form}-{}", scrypt.nfactor.n()));
            match compiler.add(scrypt, &mut binary) {
                Ok(suite) => folder.add_binary(&suite, &name, adapter),
                Err(fault) => {
                    notify(&format!("{variant}: {fault}"));
                    continue;
                }
            }
            let bitecoin = bitecoin.filter(|_| Bitecoin::FORMS.contains(form));
            match bitecoin.map(|bitecoin| compiler.add(bitecoin, &mut binary)) {
                Some(Ok(suite)) => folder.add_binary(&suite, &name, adapter),
                Some(Err(fault)) => {
                    notify(&format!("{variant}: Bitecoin's kernels are left out: {fault}"))
                }
                None => {}
            }
            folder.files.insert(name, binary.to_bytes());
        }
        ensure!(
            folder.manifest.forms.len() > before,
            "{device} ({}) gave no working kernel binary",
            device.name
        );
    }
    Ok(folder)
}

/// One OpenCL variant of a device.
struct Compiler<'a> {
    adapter: &'a Adapter,
    form: KernelForm,
    variant: &'a Variant,
    settings: &'a Settings,
    notify: &'a dyn Fn(&str),
}

impl Compiler<'_> {
    /// Compiles the kernels, and adds them to `binary` once they have loaded and passed the self-test.
    fn add<A: Inspectable>(&self, algorithm: &A, binary: &mut Binary) -> Result<Suite, Fault> {
        let &Self { adapter, form, variant, settings, notify } = self;
        if !adapter.has_compiler {
            return Err(Fault::Driver(
                "it has no compiler; export on a device of the same model that has one".into(),
            ));
        }
        let plan = variant
            .start(algorithm, settings, notify, &|open, _| algorithm.self_test(open))?
            .0
            .plan;
        let plan = plan.expect("a GPU has a plan");
        let suite = A::suite(A::shape_of(plan), None);
        let programs = settings.drivers.compile(adapter, form, suite.kernels.clone())?;
        let gpu = settings.drivers.open(adapter, form, Some(programs.clone()))?;
        algorithm.self_test(&mut *algorithm.open_gpu(gpu, plan)?)?;
        A::describe_in(plan, binary);
        binary.programs.extend(programs);
        Ok(suite)
    }
}
