//! What differs between the two hashes when a device is started.

use super::binary::Binary;
use super::kernel_set::KernelSet;
use super::options::LaunchOptions;
use super::variant::Variant;
use super::{Device, Settings, check};
use crate::bitecoin::cpu::CpuBitecoin;
use crate::bitecoin::device::Capacity;
use crate::bitecoin::{self, BitecoinDevice};
use crate::hasher::NFactor;
use crate::hasher::Scanner;
use crate::scrypt::cpu::CpuScrypt;
use crate::scrypt::plan;
use crate::worker::Worker;
use adit_common::fault::Fault;
use adit_common::{system, text};
use adit_cpu::Isa;
use adit_gpu::{Adapter, Programs};
use adit_shaders::Form;
use std::fmt::Display;

pub trait Algorithm {
    const NAME: &str;
    /// A device that is ready for it.
    type Open: ?Sized;
    /// How a GPU runs it.
    type Plan: Copy + Display + serde::Serialize;

    /// Also tells people how it is set up.
    fn on_cpu(
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<Self::Open>, String), Fault>;

    /// A `binary` has its shape compiled in. LaunchOptions that cannot be met get a line in `notices`.
    fn plan(
        adapter: &Adapter,
        form: Form,
        nfactor: NFactor,
        binary: Option<&Binary>,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self::Plan, Fault>;

    /// The device memory that a plan takes.
    fn bytes(plan: Self::Plan) -> u64;

    fn kernels(plan: Self::Plan) -> KernelSet;

    fn on_gpu(
        worker: Worker,
        adapter: Adapter,
        plan: Self::Plan,
        programs: Option<Programs>,
    ) -> Result<Box<Self::Open>, Fault>;

    /// The variant that tuning has found best, if there is one.
    fn tuned(_: &Device, _: &Settings) -> Option<Variant> {
        None
    }

    /// What a device has to pass before its work counts.
    fn self_test(open: &mut Self::Open) -> Result<(), Fault>;
}

pub struct Scrypt;

impl Algorithm for Scrypt {
    const NAME: &str = "scrypt";
    type Open = dyn Scanner + Send;
    type Plan = plan::Plan;

    fn on_cpu(
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<Self::Open>, String), Fault> {
        // The check of results fits into the half that is left over, but counts towards --memory.
        // Where half is too little for a single hash, it takes more.
        let hash = crate::scrypt::scalar::bytes(settings.nfactor);
        let half_of = |memory: u64| (memory / 2).max(hash).saturating_add(hash).min(memory);
        let bytes = match options.bytes {
            Some(bytes) => bytes.min(half_of(system::address_space_left())),
            None => half_of(system::available_memory()),
        };
        let plan = crate::scrypt::cpu::Plan::new(
            isa,
            settings.nfactor,
            settings.threads,
            options.interleave,
            bytes,
        )?;
        let threads = CpuScrypt::spawn(plan)?;
        let setup = threads.plan().to_string();
        Ok((Box::new(threads), setup))
    }

    fn plan(
        adapter: &Adapter,
        form: Form,
        nfactor: NFactor,
        binary: Option<&Binary>,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self::Plan, Fault> {
        let shape = match binary {
            Some(binary) => binary.shape,
            None => plan::shape(form, nfactor, adapter, options, notices)?,
        };
        plan::Plan::new(shape, adapter, options, notices)
    }

    fn bytes(plan: Self::Plan) -> u64 {
        plan.bytes()
    }

    fn kernels(plan: Self::Plan) -> KernelSet {
        KernelSet::Scrypt(plan.shape)
    }

    fn on_gpu(
        worker: Worker,
        adapter: Adapter,
        plan: Self::Plan,
        programs: Option<Programs>,
    ) -> Result<Box<Self::Open>, Fault> {
        Ok(Box::new(worker.open_scrypt(adapter, plan, programs)?))
    }

    fn tuned(device: &Device, settings: &Settings) -> Option<Variant> {
        super::tuning::load(device, settings)
    }

    fn self_test(scanner: &mut Self::Open) -> Result<(), Fault> {
        check::self_test(scanner)
    }
}

pub struct Bitecoin;

impl Bitecoin {
    /// By default, the lists get about what a core can fill in a round of some seconds.
    const BYTES_PER_THREAD: u64 = 768 << 20;
}

impl Algorithm for Bitecoin {
    const NAME: &str = "bitecoin";
    type Open = dyn BitecoinDevice;
    type Plan = crate::bitecoin::gpu::Plan;

    fn on_cpu(
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<dyn BitecoinDevice>, String), Fault> {
        let threads = settings.threads;
        let usual = || {
            (system::available_memory() / 4).min(u64::from(threads.get()) * Self::BYTES_PER_THREAD)
        };
        let capacity =
            Capacity::fitting(options.bytes.unwrap_or_else(usual), isize::MAX as u64 / 4)?;
        let setup = format!(
            "{}, lists in {}",
            text::counted(threads.get(), "thread"),
            text::bytes(capacity.bytes())
        );
        Ok((Box::new(CpuBitecoin::new(isa, threads, capacity)?), setup))
    }

    fn plan(
        adapter: &Adapter,
        form: Form,
        _: NFactor,
        binary: Option<&Binary>,
        options: LaunchOptions,
        _: &mut Vec<String>,
    ) -> Result<Self::Plan, Fault> {
        let lacking = || Fault::NoCompiler("the kernel binary lacks Bitecoin's kernels".into());
        let shape = match binary {
            Some(binary) => binary.bitecoin.ok_or_else(lacking)?,
            None => crate::bitecoin::gpu::shape(
                form,
                adapter.limits.worksize,
                adapter.has_int64,
                options,
            ),
        };
        crate::bitecoin::gpu::Plan::new(adapter, shape, options)
    }

    fn bytes(plan: Self::Plan) -> u64 {
        plan.capacity.bytes()
    }

    fn kernels(plan: Self::Plan) -> KernelSet {
        KernelSet::Bitecoin(plan.shape)
    }

    fn on_gpu(
        worker: Worker,
        adapter: Adapter,
        plan: Self::Plan,
        programs: Option<Programs>,
    ) -> Result<Box<dyn BitecoinDevice>, Fault> {
        Ok(Box::new(worker.open_bitecoin(adapter, plan, programs)?))
    }

    fn self_test(device: &mut Self::Open) -> Result<(), Fault> {
        bitecoin::check::self_test(device)
    }
}
