//! One way to run a device: a back end, a kernel form or instruction set, and launch options.

use crate::algorithm::Algorithm;
use crate::binary::Binary;
use crate::device::Device;
use crate::options::LaunchOptions;
use crate::settings::Settings;
use adit_common::fault::Fault;
use adit_cpu::Isa;
use adit_gpu::{Adapter, Backend, Kind};
use adit_shaders::KernelForm;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Variant {
    pub processor: Processor,
    pub options: LaunchOptions,
    /// Whether a GPU is measured to choose the options that are not set. If not, they are the same in
    /// every run.
    pub surveys: bool,
}

#[derive(Clone, Debug)]
pub enum Processor {
    Cpu(Isa),
    Gpu(Box<Adapter>, KernelForm),
}

/// A test of a device that has just been opened. It gets a GPU's plan too.
pub type Prove<'a, A, T> =
    &'a dyn Fn(&mut <A as Algorithm>::Open, Option<<A as Algorithm>::Plan>) -> Result<T, Fault>;

/// A device that is open on some variant.
pub struct Running<A: Algorithm> {
    pub open: Box<A::Open>,
    /// This starts the device as it runs now, with the options that a survey has chosen.
    pub variant: Variant,
    /// How a GPU is set up.
    pub plan: Option<A::Plan>,
    /// How the GPU or the CPU is set up, in words.
    pub setup: String,
    /// The most memory to take: what the user allows, or less once the driver has refused that.
    max_bytes: Option<u64>,
}

impl<A: Algorithm> Running<A> {
    /// The variant and the setup, such as `cpu avx2, 1 thread, interleave 3`.
    pub fn name(&self) -> String {
        format!("{}, {}", self.variant, self.setup)
    }

    /// The launch options that a GPU's plan actually uses.
    pub fn planned(&self) -> LaunchOptions {
        self.plan.map(A::options_of).unwrap_or_default()
    }

    /// Whether `variant` differs from this GPU's only in its hashes in flight.
    pub fn can_resize_to(&self, variant: &Variant) -> bool {
        let (own, thread_concurrency) = (&self.variant, variant.options.thread_concurrency);
        self.plan.is_some()
            && own.runs_same_code(variant)
            && variant.options == LaunchOptions { thread_concurrency, ..own.options }
    }

    /// Changes a GPU's hashes in flight to those of `options`, inside its running worker.
    pub fn resize(&mut self, options: LaunchOptions) -> Result<(), Fault> {
        if let (Processor::Gpu(adapter, _), Some(plan)) = (&self.variant.processor, self.plan) {
            let allowed = LaunchOptions { bytes: self.max_bytes, ..options };
            let plan = A::resize(&mut self.open, plan, adapter, allowed)?;
            (self.plan, self.setup, self.variant.options) = (Some(plan), plan.to_string(), options);
        }
        Ok(())
    }
}

impl Variant {
    /// Every way to run `device` in one of `forms` that the settings allow, best first.
    pub fn all(device: &Device, settings: &Settings, forms: &[KernelForm]) -> Vec<Self> {
        let in_each_form = |adapter: &Adapter| {
            let mut adapter = Box::new(adapter.clone());
            if settings.phone_limits {
                adapter.hold_to_phone_limits();
            }
            adapter.forms().map(|form| Processor::Gpu(adapter.clone(), form))
        };
        let sets = Isa::available().into_iter().filter(|_| device.is_cpu()).map(Processor::Cpu);
        let processors = device.adapters.iter().flat_map(in_each_form).chain(sets);
        let options = settings.options_for(device.number);
        let mut variants: Vec<_> =
            processors.map(|processor| Self { processor, options, surveys: false }).collect();
        variants.retain(|variant| match variant.processor {
            Processor::Cpu(isa) => settings.isa.is_none_or(|wanted| wanted == isa),
            Processor::Gpu(_, form) => {
                forms.contains(&form) && settings.form.is_none_or(|wanted| wanted == form)
            }
        });
        variants
    }

    /// Those of [`Self::all`] that are worth mining with, or that the user has asked for.
    pub fn for_mining<A: Algorithm>(
        algorithm: &A,
        device: &Device,
        settings: &Settings,
    ) -> Vec<Self> {
        let mut variants = Self::all(device, settings, A::FORMS);
        variants.retain(|variant| match &variant.processor {
            Processor::Gpu(adapter, form) => adapter.is_fast_in(*form) || settings.form.is_some(),
            Processor::Cpu(_) => true,
        });
        for of_backend in variants.chunk_by_mut(|a, b| a.backend() == b.backend()) {
            of_backend.sort_by_key(|variant| !variant.is_preferred_by(algorithm));
        }
        variants.into_iter().map(|variant| Self { surveys: true, ..variant }).collect()
    }

    /// Whether `algorithm` starts with this variant's form, in place of the one that the adapter puts first.
    pub(crate) fn is_preferred_by(&self, algorithm: &impl Algorithm) -> bool {
        match &self.processor {
            Processor::Gpu(adapter, form) => {
                algorithm.first_form(adapter, self.options) == Some(*form)
            }
            Processor::Cpu(_) => false,
        }
    }

    pub fn backend(&self) -> Backend {
        match &self.processor {
            Processor::Cpu(_) => Backend::Cpu,
            Processor::Gpu(adapter, _) => adapter.backend(),
        }
    }

    /// Whether `other` has the same back end, and the same form or instruction set. Its options may differ.
    pub fn runs_same_code(&self, other: &Self) -> bool {
        self.backend() == other.backend() && self.code_name() == other.code_name()
    }

    /// Whether it runs on a GPU that shares the system's memory.
    pub fn shares_memory(&self) -> bool {
        matches!(&self.processor, Processor::Gpu(adapter, _) if adapter.kind == Kind::Integrated)
    }

    /// The name of the kernel form, or of the instruction set. Stored files and JSON call both `form`.
    pub fn code_name(&self) -> String {
        match &self.processor {
            Processor::Cpu(isa) => isa.to_string(),
            Processor::Gpu(_, form) => form.to_string(),
        }
    }

    /// Opens the device and has it pass the self-test, without any notices.
    pub fn start_tested<A: Algorithm>(
        &self,
        algorithm: &A,
        settings: &Settings,
    ) -> Result<Running<A>, Fault> {
        Ok(self.start(algorithm, settings, &|_| (), &|open, _| algorithm.self_test(open))?.0)
    }

    /// Opens the device and has it pass `prove`. A GPU that refuses memory or a worksize is tried
    /// again with less.
    pub fn start<A: Algorithm, T>(
        &self,
        algorithm: &A,
        settings: &Settings,
        notify: &dyn Fn(&str),
        prove: Prove<'_, A, T>,
    ) -> Result<(Running<A>, T), Fault> {
        let proven = |mut open: Box<A::Open>, plan, setup, granted: LaunchOptions| {
            let proof = prove(&mut *open, plan)?;
            let options = LaunchOptions { bytes: self.options.bytes, ..granted };
            let variant = Self { options, surveys: false, ..self.clone() };
            Ok((Running { open, variant, plan, setup, max_bytes: granted.bytes }, proof))
        };
        let (mut adapter, form) = match &self.processor {
            &Processor::Cpu(isa) => {
                let (open, setup) = algorithm.open_cpu(isa, self.options, settings)?;
                return proven(open, None, setup, self.options);
            }
            Processor::Gpu(adapter, form) => (Adapter::clone(adapter), *form),
        };

        let mut binary = (!adapter.has_compiler)
            .then(|| stored(algorithm, &adapter, form, settings))
            .transpose()?;
        let (mut options, mut refusal, mut told) = (self.options, None, Vec::new());
        let mut needs_survey = self.surveys && binary.is_none();
        loop {
            let mut plan_for = |options| {
                let compiled_in = "it has no compiler, so it runs the kernel binary, whose worksize and lookup gap are fixed";
                let mut notices = Vec::from_iter(binary.as_ref().map(|_| compiled_in.to_owned()));
                let plan = algorithm
                    .plan(&adapter, form, binary.as_ref(), options, &mut notices)
                    .map_err(|fault| refusal.take().unwrap_or(fault))?;
                Ok::<_, Fault>((plan, notices))
            };
            let (mut plan, mut notices) = plan_for(options)?;
            let mut has_survey_failed = false;
            let programs = binary.as_ref().map(|binary| binary.programs.clone());
            let opened = settings.drivers.open(&adapter, form, programs).and_then(|mut gpu| {
                if std::mem::take(&mut needs_survey) {
                    let surveyed = algorithm.survey(&mut *gpu, &adapter, plan, options);
                    options = surveyed.inspect_err(|_| has_survey_failed = true)?;
                    (plan, notices) = plan_for(options)?;
                }
                notices.iter().filter(|notice| !told.contains(*notice)).for_each(|new| notify(new));
                told = notices;
                tracing::debug!("starting {self} on {} with {plan}", adapter.name);
                algorithm.open_gpu(gpu, plan)
            });
            let prove = |open| proven(open, Some(plan), plan.to_string(), options);
            let fault = match opened.and_then(prove) {
                // The kernels that mine may work all the same.
                Err(fault @ (Fault::Driver(_) | Fault::Memory(_))) if has_survey_failed => {
                    tracing::debug!("{self} could not be measured on {}: {fault}", adapter.name);
                    continue;
                }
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
                    binary = Some(stored(algorithm, &adapter, form, settings)?);
                    continue;
                }
                result => return result,
            };
            notify(&format!("{fault}. That was with {plan}. Trying a smaller size"));
            refusal = Some(fault);
        }
    }
}

/// Such as `vulkan tuned` or `cpu avx2`.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.backend(), self.code_name())
    }
}

/// The kernel binary for a device that has no compiler.
fn stored<A: Algorithm>(
    algorithm: &A,
    adapter: &Adapter,
    form: KernelForm,
    settings: &Settings,
) -> Result<Binary, Fault> {
    let folder = settings.kernel_path.as_ref().ok_or("no kernel binary was given".to_owned());
    let wanted = format!("{form} kernels for {}", algorithm.description());
    folder
        .and_then(|folder| {
            Binary::find(folder, adapter, &wanted, |binary| algorithm.can_run(binary, form))
        })
        .map_err(Fault::NoCompiler)
}
