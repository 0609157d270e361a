//! One way to run a device.

use super::algorithm::Algorithm;
use super::binary::Binary;
use super::options::LaunchOptions;
use super::{Device, Settings};
use crate::worker::Worker;
use adit_common::fault::Fault;
use adit_cpu::Isa;
use adit_gpu::{Adapter, Backend};
use adit_shaders::Form;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Variant {
    pub processor: Processor,
    pub options: LaunchOptions,
}

#[derive(Clone, Debug)]
pub enum Processor {
    Cpu(Isa),
    Gpu(Box<Adapter>, Form),
}

/// A device that is open on some variant.
pub struct Running<A: Algorithm> {
    pub open: Box<A::Open>,
    pub variant: Variant,
    /// How a GPU is set up.
    pub plan: Option<A::Plan>,
    /// The same for people, for a GPU or the CPU.
    pub setup: String,
}

impl<A: Algorithm> Running<A> {
    /// The variant and the setup, such as `cpu avx2, 1 thread, interleave 3`.
    pub fn name(&self) -> String {
        format!("{}, {}", self.variant, self.setup)
    }
}

impl Variant {
    /// Every way to run `device` that the settings allow, best first.
    pub fn all(device: &Device, settings: &Settings) -> Vec<Self> {
        let forms = |adapter: &Adapter| {
            let mut adapter = Box::new(adapter.clone());
            if settings.phone_limits {
                adapter.hold_to_phone_limits();
            }
            adapter.forms().map(|form| Processor::Gpu(adapter.clone(), form))
        };
        let sets = Isa::available().into_iter().filter(|_| device.is_cpu()).map(Processor::Cpu);
        let processors = device.adapters.iter().flat_map(forms).chain(sets);
        let mut variants: Vec<_> = processors
            .map(|processor| Self { processor, options: settings.options_for(device.number) })
            .collect();
        let is_wanted = |variant: &Self| Some(variant.form()) == settings.form;
        if variants.iter().any(is_wanted) {
            variants.retain(is_wanted);
        }
        variants
    }

    pub fn backend(&self) -> Backend {
        match &self.processor {
            Processor::Cpu(_) => Backend::Cpu,
            Processor::Gpu(adapter, _) => adapter.backend(),
        }
    }

    /// The kernel form or the instruction set.
    pub fn form(&self) -> String {
        match &self.processor {
            Processor::Cpu(isa) => isa.to_string(),
            Processor::Gpu(_, form) => form.to_string(),
        }
    }

    /// Opens the device and has it pass `prove`. A GPU that refuses memory or a worksize is tried
    /// again with less.
    pub fn start<A: Algorithm, T>(
        &self,
        settings: &Settings,
        notify: &dyn Fn(&str),
        prove: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
    ) -> Result<(Running<A>, T), Fault> {
        let proven = |mut open: Box<A::Open>, plan, setup| {
            let proof = prove(&mut *open)?;
            Ok((Running { open, variant: self.clone(), plan, setup }, proof))
        };
        let (mut adapter, form) = match &self.processor {
            &Processor::Cpu(isa) => {
                let (open, setup) = A::on_cpu(isa, self.options, settings)?;
                return proven(open, None, setup);
            }
            Processor::Gpu(adapter, form) => (Adapter::clone(adapter), *form),
        };

        let mut binary =
            (!adapter.has_compiler).then(|| stored(&adapter, form, settings)).transpose()?;
        let (mut options, mut refusal, mut told) = (self.options, None, Vec::new());
        loop {
            let compiled_in = "it has no compiler, so it runs the kernel binary, with that one's worksize and lookup gap";
            let mut notices = Vec::from_iter(binary.as_ref().map(|_| compiled_in.to_owned()));
            let plan =
                A::plan(&adapter, form, settings.nfactor, binary.as_ref(), options, &mut notices)
                    .map_err(|fault| refusal.take().unwrap_or(fault))?;
            notices
                .iter()
                .filter(|notice| !told.contains(*notice))
                .for_each(|notice| notify(notice));
            told = notices;

            let programs = binary.as_ref().map(|binary| binary.programs.clone());
            let remote = Worker::spawn(&settings.supervision)
                .and_then(|worker| A::on_gpu(worker, adapter.clone(), plan, programs));
            let fault = match remote.and_then(|remote| proven(remote, Some(plan), plan.to_string()))
            {
                Err(fault @ Fault::Memory(_)) => {
                    options.bytes = Some(A::bytes(plan) / 2);
                    fault
                }
                Err(fault @ Fault::Worksize(limit))
                    if binary.is_none() && limit < adapter.limits.worksize =>
                {
                    adapter.limits.worksize = limit;
                    fault
                }
                // Some drivers claim a compiler until they are asked to use it.
                Err(Fault::NoCompiler(_)) if binary.is_none() => {
                    binary = Some(stored(&adapter, form, settings)?);
                    continue;
                }
                result => return result,
            };
            notify(&format!("with {plan}, {fault}; trying less"));
            refusal = Some(fault);
        }
    }
}

/// Such as `vulkan tuned` or `cpu avx2`.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.backend(), self.form())
    }
}

fn stored(adapter: &Adapter, form: Form, settings: &Settings) -> Result<Binary, Fault> {
    let folder = settings.kernel_path.as_ref().ok_or("no kernel binary was given".to_owned());
    folder
        .and_then(|folder| Binary::find(folder, adapter, form, settings.nfactor))
        .map_err(Fault::NoCompiler)
}
