//! What the engine needs to know of scrypt.

use crate::cpu::{self, CpuScrypt};
use crate::gpu::GpuScrypt;
use crate::plan::{self, Plan};
use crate::scalar::Scalar;
use crate::{gap, survey};
use adit_common::fault::Fault;
use adit_cpu::Isa;
use adit_engine::algorithm::Algorithm;
use adit_engine::binary::{Binary, Damaged};
use adit_engine::context::DeviceContext;
use adit_engine::options::LaunchOptions;
use adit_engine::scan::check::{self, KnownAnswer};
use adit_engine::scan::{self, Reference, Scanner};
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Gpu, Kind};
use adit_protocol::pow::{Digest, GENESIS};
use adit_shaders::KernelForm;
use adit_shaders::scrypt::{KernelShape, NFactor};
use std::any::Any;
use std::num::NonZeroU32;
use std::time::Duration;

/// The key of scrypt's shape in a kernel binary.
pub const BINARY_KEY: &str = "shape";

#[derive(Clone, Copy, Debug)]
pub struct Scrypt {
    pub nfactor: NFactor,
}

impl Scrypt {
    /// The plain version that devices are checked against.
    pub fn scalar(self) -> Scalar {
        Scalar(self.nfactor)
    }

    fn shape_in(self, binary: &Binary, form: KernelForm) -> Result<Option<KernelShape>, Damaged> {
        let shape = binary.shape(BINARY_KEY, |shape: &KernelShape| shape.is_valid())?;
        Ok(shape.filter(|shape| shape.form == form && shape.nfactor == self.nfactor))
    }
}

fn as_gpu(scanner: &mut dyn Scanner) -> Option<&mut GpuScrypt> {
    (scanner as &mut dyn Any).downcast_mut()
}

impl Algorithm for Scrypt {
    const NAME: &str = "scrypt";
    const FORMS: &[KernelForm] = &KernelForm::ALL;
    const IS_TUNED: bool = true;
    type Open = dyn Scanner;
    type Plan = Plan;

    fn open_cpu(
        &self,
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<dyn Scanner>, String), Fault> {
        let bytes = cpu::memory_budget(self.nfactor, options.bytes);
        let plan = cpu::Plan::new(isa, self.nfactor, settings.threads, options.interleave, bytes)?;
        let cpu = CpuScrypt::spawn(plan, settings.stack_bytes)?;
        let setup = cpu.plan().to_string();
        Ok((Box::new(cpu), setup))
    }

    fn plan(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        binary: Option<&Binary>,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Plan, Fault> {
        let shape = match binary.and_then(|binary| self.shape_in(binary, form).ok()?) {
            Some(shape) => shape,
            None => plan::shape(form, self.nfactor, adapter, options, notices)?,
        };
        Plan::new(shape, adapter, options, notices)
    }

    fn first_form(&self, adapter: &Adapter, options: LaunchOptions) -> Option<KernelForm> {
        plan::gains_by_splitting(self.nfactor, adapter, options).then_some(KernelForm::Split)
    }

    fn bytes(plan: Plan) -> u64 {
        plan.bytes()
    }

    fn survey(
        &self,
        gpu: &mut dyn Gpu,
        adapter: &Adapter,
        Plan { shape, .. }: Plan,
        options: LaunchOptions,
    ) -> Result<LaunchOptions, Fault> {
        // A software driver is for tests and comparisons, where each run should be like the last.
        if options.lookup_gap.is_some() || adapter.kind == Kind::Software {
            return Ok(options);
        }
        let rates = survey::rates(gpu, adapter, shape, adapter.memory_budget(options.bytes))?;
        let gap = gap::for_rates(shape.form, rates).min(self.nfactor.n());
        tracing::debug!("{} has {rates:.0?}, which call for a lookup gap of {gap}", adapter.name);
        let lookup_gap = NonZeroU32::new(gap).filter(|&gap| gap > shape.lookup_gap);
        Ok(LaunchOptions { lookup_gap, ..options })
    }

    fn open_gpu(&self, gpu: Box<dyn Gpu>, plan: Plan) -> Result<Box<dyn Scanner>, Fault> {
        Ok(Box::new(GpuScrypt::new(gpu, plan)?))
    }

    fn self_test(&self, scanner: &mut Self::Open) -> Result<(), Fault> {
        let header = GENESIS.0.parse().expect("it is a header");
        let digest = Digest::from_bytes(hex::FromHex::from_hex(GENESIS.1).expect("it is a digest"));
        let mut known = KnownAnswer { name: "Litecoin's genesis block", header, digest };
        // No answer is published for another N. There the reference gives it, once it has passed at this N.
        if self.nfactor != NFactor::LITECOIN {
            known.check(Scalar(NFactor::LITECOIN).digest(header))?;
            known.digest = self.scalar().digest(header);
        }
        check::self_test(&self.scalar(), scanner, &known)
    }

    fn mine(
        &self,
        scanner: &mut Self::Open,
        context: &DeviceContext,
        time: Duration,
    ) -> Result<f64, Fault> {
        scan::mine(&self.scalar(), context, scanner, time)
    }

    fn description(&self) -> String {
        format!("N = {}", self.nfactor.n())
    }

    fn has_usual_parameters(&self) -> bool {
        self.nfactor == NFactor::LITECOIN
    }

    fn can_run(&self, binary: &Binary, form: KernelForm) -> Result<bool, Damaged> {
        Ok(self.shape_in(binary, form)?.is_some())
    }

    fn options_of(plan: Plan) -> LaunchOptions {
        LaunchOptions {
            thread_concurrency: NonZeroU32::new(plan.hashes),
            worksize: NonZeroU32::new(plan.shape.worksize),
            lookup_gap: Some(plan.shape.lookup_gap),
            ..LaunchOptions::default()
        }
    }

    fn resize(
        scanner: &mut Self::Open,
        plan: Plan,
        adapter: &Adapter,
        options: LaunchOptions,
    ) -> Result<Plan, Fault> {
        let plan = Plan::new(plan.shape, adapter, options, &mut Vec::new())?;
        as_gpu(scanner).expect("only a GPU has a plan").resize(plan).map(|()| plan)
    }

    fn free_memory(scanner: &mut Self::Open) -> Result<(), Fault> {
        as_gpu(scanner).map_or(Ok(()), GpuScrypt::free_memory)
    }

    fn batch(scanner: &Self::Open) -> u32 {
        scanner.batch()
    }
}
