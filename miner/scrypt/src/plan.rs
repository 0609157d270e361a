//! Fits the scrypt kernels, and what the user asked for, to a device.

use crate::gap;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::options::LaunchOptions;
use adit_gpu::{Adapter, Backend, Kind, MAX_LOOP_STEPS, MAX_WORKGROUPS};
use adit_shaders::scrypt::{KernelShape, NFactor, STATE_WORDS};
use adit_shaders::{Dialect, KernelForm, Shuffles};
use serde::Serialize;
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

/// Beyond this a hash takes over 30 times the work, to save at most 2 KiB.
const MAX_GAP: u32 = 64;
/// How long a launch should take: far below the 2 s after which Adreno's watchdog ends it.
const USUAL_LAUNCH: Duration = Duration::from_millis(100);
/// Kernels count the 16-byte elements of a buffer in 32 bits.
const MAX_BUFFER: u64 = 32 << 30;

/// More hashes at once than this gain nothing, and only delay a new job.
const MAX_HASHES: u64 = 1 << 20;

/// How a device runs scrypt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub shape: KernelShape,
    /// Hashes in flight, which is also the hashes in a scan.
    pub hashes: u32,
    /// Hashes in each scratchpad buffer but the last: whole workgroups.
    pub slab: u32,
    /// The most workgroups in a launch of ROMix's first loop: a slab's, unless the shape fills in parts.
    pub fill_workgroups: u32,
    /// The most steps of one of ROMix's loops in a launch.
    pub slice: u32,
    /// How long a submission should take, and how many of ROMix's 2N steps the first ones have.
    pub pace: (Duration, u32),
}

impl Plan {
    /// Each option that the device cannot meet is brought within its limits, with a line in `notices`.
    pub fn new(
        shape: KernelShape,
        adapter: &Adapter,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let Adapter { kind, limits, .. } = *adapter;
        let worksize = u64::from(shape.worksize);
        let per_slab =
            (limits.buffer_bytes.min(MAX_BUFFER) / pad_bytes(shape) / worksize).min(MAX_WORKGROUPS);
        let room = (adapter.memory_budget(options.bytes) / hash_bytes(shape) / worksize)
            .min(MAX_HASHES / worksize);
        if per_slab == 0 || room == 0 {
            let needed = text::bytes(worksize * hash_bytes(shape));
            return Err(Fault::Driver(format!("it has no room for one workgroup's {needed}")));
        }

        let [per_launch, at_once] = requested_hashes(options);
        if let Some((launch, at_once)) = per_launch.zip(at_once).filter(|(a, b)| a > b) {
            notices.push(format!("the {launch} hashes of -I are split into launches of {at_once}"));
        }
        let requested = per_launch.into_iter().chain(at_once).min();
        let usual = usual_hashes(adapter, shape).next_multiple_of(worksize);
        let hashes = requested.unwrap_or(usual).min(room * worksize);
        if let Some(requested) = requested.filter(|&requested| requested > hashes) {
            notices.push(format!("{requested} hashes at once do not fit, so it takes {hashes}"));
        }

        let workgroups = hashes.div_ceil(worksize);
        let slab = workgroups.div_ceil(workgroups.div_ceil(per_slab)) * worksize;
        // Hashes at their own pace wait for each other at the end of a launch, so a card takes long ones.
        let loop_steps = if kind == Kind::Discrete { u32::MAX } else { MAX_LOOP_STEPS };
        let slice = (loop_steps / shape.loop_steps()).min(shape.nfactor.n());
        // The first launches are short where long ones might outlast a watchdog.
        let is_wary =
            kind == Kind::Integrated || options.launch_time.is_some() || hashes > 8 * usual;
        let pace = (options.launch_time.unwrap_or(USUAL_LAUNCH), if is_wary { 64 } else { 2048 });
        let (hashes, slab) = (hashes as u32, slab as u32);
        let fill_workgroups = fill_hashes(adapter, shape, hashes, slab).div_ceil(shape.worksize);
        Ok(Self { shape, hashes, slab, fill_workgroups, slice, pace })
    }

    /// The device memory that the plan takes.
    pub fn bytes(self) -> u64 {
        u64::from(self.hashes.next_multiple_of(self.shape.worksize)) * hash_bytes(self.shape)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let KernelShape { worksize, lookup_gap, .. } = self.shape;
        let (hashes, bytes) = (text::counted(self.hashes, "hash"), text::bytes(self.bytes()));
        write!(f, "{hashes} at once in {bytes}, worksize {worksize}, lookup gap {lookup_gap}")
    }
}

/// The shape of `form` that is nearest to `options` and fits the device, with a line in `notices`
/// for each difference.
pub fn shape(
    form: KernelForm,
    nfactor: NFactor,
    adapter: &Adapter,
    options: LaunchOptions,
    notices: &mut Vec<String>,
) -> Result<KernelShape, Fault> {
    let (limits, budget) = (adapter.limits, adapter.memory_budget(options.bytes));
    let widest = MAX_GAP.min(nfactor.n());
    let gaps = match options.lookup_gap.map(NonZeroU32::get) {
        Some(requested) if requested > widest => {
            notices.push(format!("--lookup-gap {requested} is above the limit, so it is {widest}"));
            widest..=widest
        }
        Some(requested) => requested..=requested,
        None => gap::for_memory(form, nfactor, adapter, budget).min(widest)..=widest,
    };

    let usual = match form {
        KernelForm::Split => split_worksize(nfactor, *gaps.start(), adapter, options),
        // A barrier costs least in a workgroup of one subgroup: 1.6% less on an H100 than in one of two.
        _ => limits.subgroup.map_or(64, |subgroup| subgroup.clamp(32, 64)),
    };
    let (requested, least) =
        (options.worksize.map_or(usual, NonZeroU32::get), KernelShape::min_worksize(form));
    let fills_in_parts = form == KernelForm::Tuned && adapter.dialect == Dialect::Ptx;
    let shapes = gaps.filter_map(NonZeroU32::new).flat_map(|lookup_gap| {
        let sizes = (least.ilog2()..=requested.max(least).ilog2()).rev();
        sizes.map(move |log| KernelShape {
            form,
            worksize: 1 << log,
            lookup_gap,
            nfactor,
            fills_in_parts,
            shuffles: if form == KernelForm::Split { adapter.shuffles } else { Shuffles::None },
            loads_ahead: false,
        })
    });
    let shapes: Vec<_> = shapes
        .filter(|shape| {
            shape.is_valid()
                && shape.threads() <= limits.worksize
                && shape.workgroup_bytes() <= limits.workgroup_bytes
        })
        .collect();
    let smallest = *shapes
        .last()
        .ok_or_else(|| Fault::Driver(format!("it is too small for the {form} kernels")))?;
    let (memory, needs) = (limits.buffer_bytes.min(budget), |shape: KernelShape| {
        u64::from(shape.worksize) * hash_bytes(shape)
    });
    let shape = shapes.into_iter().find(|&shape| needs(shape) <= memory).ok_or_else(|| {
        let (n, needed, memory) = (nfactor.n(), text::bytes(needs(smallest)), text::bytes(memory));
        Fault::Driver(format!("at N = {n} it needs at least {needed} of memory, even with a lookup gap of {}, but only {memory} is allowed", smallest.lookup_gap))
    })?;
    if requested < least {
        notices.push(format!(
            "--worksize {requested} is below the least for the {form} kernels, so it is {least}"
        ));
    } else if options.worksize.is_some() && shape.worksize != requested {
        notices.push(format!(
            "--worksize {requested} is not a power of two that fits, so it is {}",
            shape.worksize
        ));
    }
    Ok(KernelShape { loads_ahead: gains_by_loading_ahead(shape, adapter, budget), ..shape })
}

/// The hashes in a launch and the hashes at once, where the user has set them.
fn requested_hashes(options: LaunchOptions) -> [Option<u64>; 2] {
    [
        options.intensity.map(|bits| 1 << bits.get().min(40)),
        options.thread_concurrency.map(|hashes| hashes.get().into()),
    ]
}

/// If a card has from 96 to 128 hashes for each compute unit, they go into one workgroup, or into two on
/// OpenCL. On an H100 that gains up to 6%. With fewer hashes, such workgroups would leave compute units idle.
fn split_worksize(nfactor: NFactor, gap: u32, adapter: &Adapter, options: LaunchOptions) -> u32 {
    let room = adapter.memory_budget(options.bytes) / (128 * u64::from(nfactor.n().div_ceil(gap)));
    let hashes = requested_hashes(options).into_iter().flatten().fold(room, u64::min);
    let full = gap::min_hashes(adapter);
    let is_just_full = adapter.kind == Kind::Discrete
        && adapter.limits.compute_units.is_some()
        && (full / 4 * 3..=full).contains(&hashes);
    match adapter.backend() {
        _ if !is_just_full => 32,
        // NVIDIA's OpenCL allows these kernels only 256 threads.
        Backend::OpenCl => 64,
        _ => gap::HASHES_PER_UNIT,
    }
}

/// Whether so few hashes fit on a card that no scheduler has a second subgroup to turn to while one waits
/// for memory.
fn is_starved(shape: KernelShape, adapter: &Adapter, budget: u64) -> bool {
    adapter.kind == Kind::Discrete && budget / hash_bytes(shape) <= gap::min_hashes(adapter)
}

/// Whether `shape` gains by loading ahead. That costs a pass for each step, which pays where a step has several.
fn gains_by_loading_ahead(shape: KernelShape, adapter: &Adapter, budget: u64) -> bool {
    shape.form == KernelForm::Tuned
        && shape.lookup_gap.get() > 2
        && is_starved(shape, adapter, budget)
}

/// Whether a card should start with the split form, which makes four times as many subgroups of its hashes.
pub fn gains_by_splitting(nfactor: NFactor, adapter: &Adapter, options: LaunchOptions) -> bool {
    shape(KernelForm::Tuned, nfactor, adapter, options, &mut Vec::new())
        .is_ok_and(|tuned| is_starved(tuned, adapter, adapter.memory_budget(options.bytes)))
}

fn pad_bytes(shape: KernelShape) -> u64 {
    4 * u64::from(shape.pad_words())
}

fn hash_bytes(shape: KernelShape) -> u64 {
    pad_bytes(shape) + 4 * u64::from(STATE_WORDS)
}

/// Enough hashes to keep the device busy. Only the discrete figures are measured, on an H100. Each of
/// its compute units holds 768 threads of the OpenCL kernels. It holds 640 of the Vulkan ones, which
/// end so unevenly that two more waves behind them gain 2%. At their own pace, or split, it holds 512 hashes.
/// Hashes at their own pace end unevenly on both.
fn usual_hashes(adapter: &Adapter, shape: KernelShape) -> u64 {
    let (nfactor, gap) = (shape.nfactor, shape.lookup_gap.get());
    let is_opencl = adapter.backend() == Backend::OpenCl;
    let per_unit = match (shape.form, gap) {
        (KernelForm::Split, _) if is_opencl => 512,
        (KernelForm::Split, _) | (KernelForm::Tuned, 2..) => 3 * 512,
        _ if is_opencl => 768,
        _ => 3 * 640,
    };
    match adapter.kind {
        Kind::Discrete => {
            adapter.limits.compute_units.map_or(16_384, |units| per_unit * u64::from(units))
        }
        // It is grown from here by measurement.
        Kind::Integrated => 256,
        Kind::Software => u64::from((256 << 10) / nfactor.n().max(256) / gap).max(1),
    }
}

/// ROMix's first loop never waits for memory, so it needs few threads. An H100 on OpenCL gains 0.4% if
/// each compute unit has 256 at a time, and loses if the launches do not come out even.
fn fill_hashes(adapter: &Adapter, shape: KernelShape, hashes: u32, slab: u32) -> u32 {
    let few = adapter.limits.compute_units.map(|units| units.saturating_mul(256));
    let is_even = |&few: &u32| hashes == slab && hashes.is_multiple_of(few);
    few.filter(|few| shape.fills_in_parts && is_even(few)).unwrap_or(slab)
}

#[cfg(test)]
mod tests {
    use adit_gpu::Limits;
    use adit_shaders::Kernel;

    use super::*;
    use proptest::prelude::*;

    fn plan(
        form: KernelForm,
        limits: Limits,
        options: LaunchOptions,
    ) -> Result<(Plan, Vec<String>), Fault> {
        let mut notices = Vec::new();
        let adapter = Adapter { limits, ..Adapter::example(Backend::Vulkan, "card") };
        let shape = shape(form, NFactor::LITECOIN, &adapter, options, &mut notices)?;
        Ok((Plan::new(shape, &adapter, options, &mut notices)?, notices))
    }

    fn options([intensity, thread_concurrency, lookup_gap, worksize]: [u32; 4]) -> LaunchOptions {
        let [intensity, thread_concurrency, lookup_gap, worksize] =
            [intensity, thread_concurrency, lookup_gap, worksize].map(NonZeroU32::new);
        LaunchOptions {
            intensity,
            thread_concurrency,
            lookup_gap,
            worksize,
            ..LaunchOptions::default()
        }
    }

    #[test]
    fn what_fits_is_done_in_silence_and_what_does_not_is_announced() {
        let limits = Adapter::example(Backend::Vulkan, "H100").limits;
        let (fitting, notices) =
            plan(KernelForm::Tuned, limits, options([13, 24_000, 2, 256])).unwrap();
        assert_eq!(
            (fitting.to_string(), notices),
            ("8192 hashes at once in 514 MiB, worksize 256, lookup gap 2".into(), vec![])
        );

        let (_, notices) =
            plan(KernelForm::Tuned, limits, options([31, 2_000_000, 5000, 1000])).unwrap();
        assert_eq!(
            notices,
            [
                "--lookup-gap 5000 is above the limit, so it is 64",
                "--worksize 1000 is not a power of two that fits, so it is 256",
                "the 2147483648 hashes of -I are split into launches of 2000000",
                "2000000 hashes at once do not fit, so it takes 1048576",
            ]
        );
        let (_, notices) = plan(KernelForm::Tuned, limits, options([0, 0, 0, 4])).unwrap();
        assert_eq!(notices, ["--worksize 4 is below the least for the tuned kernels, so it is 8"]);
    }

    #[test]
    fn far_more_hashes_than_usual_start_with_short_launches() {
        let adapter = Adapter { kind: Kind::Software, ..Adapter::example(Backend::OpenCl, "PoCL") };
        let first_steps = |intensity| {
            let (options, notices) = (options([intensity, 0, 0, 0]), &mut Vec::new());
            let shape = shape(KernelForm::Plain, NFactor::LITECOIN, &adapter, options, notices);
            Plan::new(shape.unwrap(), &adapter, options, notices).unwrap().pace.1
        };
        assert_eq!([0, 10, 20].map(first_steps), [2048, 2048, 64]);
    }

    #[test]
    fn nvidias_opencl_fills_in_even_parts_or_at_once() {
        let mut adapter =
            Adapter { dialect: Dialect::Ptx, ..Adapter::example(Backend::OpenCl, "H100") };
        adapter.limits.buffer_bytes = 20 << 30;
        let parts = |form, hashes| {
            let options = options([0, hashes, 0, 0]);
            let shape = shape(form, NFactor::LITECOIN, &adapter, options, &mut Vec::new()).unwrap();
            let plan = Plan::new(shape, &adapter, options, &mut Vec::new()).unwrap();
            plan.slab.div_ceil(plan.fill_workgroups * shape.worksize)
        };
        let cases = [
            (KernelForm::Tuned, 0),
            (KernelForm::Tuned, 100_000),
            (KernelForm::Tuned, 202_752),
            (KernelForm::Plain, 0),
        ];
        assert_eq!(cases.map(|(form, hashes)| parts(form, hashes)), [3, 1, 1, 1]);
    }

    #[test]
    fn a_gpu_on_shared_memory_starts_small_and_takes_a_quarter_unless_told_otherwise() {
        let mut adapter = Adapter::example(Backend::Vulkan, "phone");
        adapter.hold_to_phone_limits();
        adapter.limits.memory_bytes = Some(2 << 30);
        let mebibytes = |hashes, bytes| {
            let options = LaunchOptions { bytes, ..options([0, hashes, 0, 0]) };
            let shape =
                shape(KernelForm::Plain, NFactor::LITECOIN, &adapter, options, &mut Vec::new())
                    .unwrap();
            Plan::new(shape, &adapter, options, &mut Vec::new()).unwrap().bytes() >> 20
        };
        let taken = [(0, None), (1 << 20, None), (1 << 20, Some(1 << 30))];
        assert_eq!(taken.map(|(hashes, bytes)| mebibytes(hashes, bytes)), [32, 504, 1017]);
    }

    #[test]
    fn the_gap_grows_as_memory_gets_short_until_one_hash_does_not_fit() {
        let gap = |nfactor: u32, bytes| {
            let (adapter, options) = (
                Adapter::example(Backend::Vulkan, "H100"),
                LaunchOptions { bytes, ..LaunchOptions::default() },
            );
            let shape = shape(
                KernelForm::Plain,
                nfactor.try_into().unwrap(),
                &adapter,
                options,
                &mut Vec::new(),
            );
            shape.map(|shape| shape.lookup_gap.get()).map_err(|fault| fault.to_string())
        };
        assert_eq!(
            [gap(10, None), gap(10, Some(1 << 30)), gap(14, None), gap(20, None)],
            [1, 2, 1, 8].map(Ok)
        );
        assert_eq!(gap(20, Some(5 << 20)), Ok(26));
        assert_eq!(
            gap(20, Some(1 << 20)).unwrap_err(),
            "at N = 1048576 it needs at least 2.00 MiB of memory, even with a lookup gap of 64, but only 1.00 MiB is allowed"
        );
    }

    #[test]
    fn an_h100_that_is_short_of_memory_takes_a_gap_and_then_loads_ahead() {
        let choice = |(nfactor, mebibytes): (u32, u64)| {
            let adapter = Adapter::example(Backend::OpenCl, "H100");
            let options = LaunchOptions { bytes: Some(mebibytes << 20), ..options([0; 4]) };
            let nfactor = nfactor.try_into().unwrap();
            let shape =
                shape(KernelForm::Tuned, nfactor, &adapter, options, &mut Vec::new()).unwrap();
            (shape.lookup_gap.get(), shape.loads_ahead)
        };
        assert_eq!(
            [(10, 4096), (10, 2048), (10, 1024), (10, 512), (10, 256), (20, 60_000)].map(choice),
            [(1, false), (2, false), (2, false), (4, true), (8, true), (36, true)]
        );
    }

    #[test]
    fn an_h100_starts_with_the_split_form_where_too_few_hashes_fit() {
        let splits = |(nfactor, mebibytes): (u32, u64)| {
            let options = LaunchOptions { bytes: Some(mebibytes << 20), ..options([0; 4]) };
            let adapter = Adapter::example(Backend::OpenCl, "H100");
            gains_by_splitting(nfactor.try_into().unwrap(), &adapter, options)
        };
        assert_eq!(
            [(10, 60_000), (10, 2048), (10, 1024), (10, 512), (10, 256), (20, 60_000)].map(splits),
            [false, false, true, true, true, true]
        );
    }

    #[test]
    fn the_split_form_takes_large_workgroups_only_where_each_compute_unit_gets_about_one() {
        let worksize = |(nfactor, mebibytes, intensity): (u32, u64, u32)| {
            let options =
                LaunchOptions { bytes: Some(mebibytes << 20), ..options([intensity, 0, 0, 0]) };
            let (adapter, nfactor) =
                (Adapter::example(Backend::Vulkan, "H100"), nfactor.try_into().unwrap());
            shape(KernelForm::Split, nfactor, &adapter, options, &mut Vec::new()).unwrap().worksize
        };
        assert_eq!(
            [(10, 60_000, 0), (10, 1024, 0), (10, 1024, 12), (20, 60_000, 0), (20, 8000, 0)]
                .map(worksize),
            [32, 128, 32, 128, 32]
        );
        let options = LaunchOptions { bytes: Some(1 << 30), ..options([0; 4]) };
        let adapter = Adapter::example(Backend::OpenCl, "H100");
        let shape = shape(KernelForm::Split, NFactor::LITECOIN, &adapter, options, &mut Vec::new());
        assert_eq!(shape.unwrap().threads(), 256);
    }

    #[test]
    fn no_kernel_takes_more_workgroup_memory_or_threads_than_its_shape_says() {
        for (form, shuffles) in KernelForm::ALL
            .into_iter()
            .flat_map(|form| [(form, Shuffles::Xor), (form, Shuffles::None)])
        {
            let adapter = Adapter { shuffles, ..Adapter::example(Backend::Vulkan, "card") };
            let shape =
                shape(form, NFactor::LITECOIN, &adapter, options([0, 0, 3, 16]), &mut Vec::new())
                    .unwrap();
            let most = |of: fn(&Kernel) -> u32| shape.kernels().iter().map(of).max().unwrap();
            assert_eq!(
                [most(Kernel::workgroup_bytes), most(Kernel::worksize)],
                [shape.workgroup_bytes(), shape.threads()]
            );
        }
    }

    proptest! {
        #![proptest_config(adit_testing::seeded(2000))]

        #[test]
        fn any_options_give_a_plan_within_the_limits(
            flags in prop::array::uniform4(prop_oneof![Just(0), 0..70_u32, any::<u32>()]),
            (memory, buffer, workgroup, worksize) in (23..40_u32, 21..40_u32, 11..22_u32, 8..5000_u32),
            form in prop::sample::select(KernelForm::ALL.to_vec()),
            kind in prop::sample::select(vec![Kind::Discrete, Kind::Integrated, Kind::Software]),
            shuffles in prop::sample::select(vec![Shuffles::None, Shuffles::Indexed]),
        ) {
            let (memory, buffer_bytes, workgroup_bytes) = (1 << memory, 1 << buffer, 1 << workgroup);
            let limits = Limits { memory_bytes: Some(memory), buffer_bytes, workgroup_bytes, worksize, compute_units: None, subgroup: None };
            let adapter = Adapter { limits, kind, shuffles, ..Adapter::example(Backend::Vulkan, "card") };
            let options = LaunchOptions { bytes: (kind != Kind::Discrete).then_some(memory / 4 * 3), ..options(flags) };
            let shape = shape(form, NFactor::LITECOIN, &adapter, options, &mut Vec::new())?;
            let plan = Plan::new(shape, &adapter, options, &mut Vec::new())?;
            let Plan { shape, hashes, slab, slice, .. } = plan;
            prop_assert!(shape.is_valid() && shape.threads() <= worksize && shape.workgroup_bytes() <= workgroup_bytes);
            prop_assert!(hashes > 0 && plan.bytes() < memory);
            prop_assert!(slab % shape.worksize == 0 && (1..=65_535).contains(&(slab / shape.worksize)));
            prop_assert!(u64::from(slab) * pad_bytes(shape) <= buffer_bytes.min(16 << 32));
            prop_assert!(slice > 0 && (kind == Kind::Discrete || slice * shape.loop_steps() < 65_535));
        }
    }
}
