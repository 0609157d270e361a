//! Fits the scrypt kernels, and what the user asked for, to a device.

use super::{Api, Kind, Limits, Route};
use crate::fault::Fault;
use crate::text;
use adit_shaders::Form;
use adit_shaders::scrypt::{STATE_WORDS, Shape};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::num::NonZeroU32;

/// Beyond this a hash takes over 30 times the work, to save at most 2 KiB.
const WIDEST_GAP: u32 = 64;
/// Kernels count the 16-byte elements of a buffer in 32 bits.
const LARGEST_BUFFER: u64 = 32 << 30;
/// The fewest workgroups in a launch that any API guarantees.
pub const MOST_WORKGROUPS: u64 = 65_535;
/// More hashes at once than this gain nothing, and only delay a new job.
const MOST_HASHES: u64 = 1 << 20;
/// lavapipe silently ends a thread's loops after 65,535 steps in all.
pub const MOST_LOOP_STEPS: u32 = 60_000;

/// What is asked of a GPU, mostly by cgminer's tuning flags. What is `None` is chosen for the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    pub intensity: Option<NonZeroU32>,
    pub thread_concurrency: Option<NonZeroU32>,
    pub lookup_gap: Option<NonZeroU32>,
    pub worksize: Option<NonZeroU32>,
    /// The most memory to take.
    pub bytes: Option<u64>,
}

/// How a device runs scrypt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub shape: Shape,
    /// Hashes in flight, which is also the hashes in a scan.
    pub hashes: u32,
    /// Hashes in each scratchpad buffer but the last: whole workgroups.
    pub slab: u32,
    /// How many of the N steps of one of ROMix's loops a launch takes.
    pub slice: u32,
}

impl Plan {
    /// Each wish that the device cannot meet is brought within its limits, with a line in `notices`.
    pub fn new(
        shape: Shape,
        route: &Route,
        wishes: Wishes,
        notices: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let Route { kind, limits, .. } = *route;
        let (worksize, gap) = (u64::from(shape.worksize), shape.lookup_gap.get());
        let per_slab = (limits.buffer_bytes.min(LARGEST_BUFFER) / pad_bytes(shape) / worksize)
            .min(MOST_WORKGROUPS);
        let room = (budget(kind, limits, wishes) / hash_bytes(shape) / worksize)
            .min(MOST_HASHES / worksize);
        if per_slab == 0 || room == 0 {
            let needed = text::bytes(worksize * hash_bytes(shape));
            return Err(Fault::Driver(format!("it has no room for one workgroup's {needed}")));
        }

        let per_launch = wishes.intensity.map(|bits| 1_u64 << bits.get().min(40));
        let at_once = wishes.thread_concurrency.map(|hashes| u64::from(hashes.get()));
        if let Some((launch, at_once)) = per_launch.zip(at_once).filter(|(a, b)| a > b) {
            notices.push(format!("the {launch} hashes of -I are split into launches of {at_once}"));
        }
        let wished = per_launch.into_iter().chain(at_once).min();
        let usual = usual_hashes(route, gap).next_multiple_of(worksize);
        let hashes = wished.unwrap_or(usual).min(room * worksize);
        if let Some(wished) = wished.filter(|&wished| wished > hashes) {
            notices.push(format!("{wished} hashes at once do not fit, so it takes {hashes}"));
        }

        let workgroups = hashes.div_ceil(worksize);
        let slab = workgroups.div_ceil(workgroups.div_ceil(per_slab)) * worksize;
        let slice = (MOST_LOOP_STEPS / shape.loop_steps()).min(Shape::COST.get());
        Ok(Self { shape, hashes: hashes as u32, slab: slab as u32, slice })
    }

    /// The device memory that the plan takes.
    pub fn bytes(self) -> u64 {
        u64::from(self.hashes.next_multiple_of(self.shape.worksize)) * hash_bytes(self.shape)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { worksize, lookup_gap, .. } = self.shape;
        let (hashes, bytes) = (self.hashes, text::bytes(self.bytes()));
        write!(
            f,
            "{hashes} hashes at once in {bytes}, worksize {worksize}, lookup gap {lookup_gap}"
        )
    }
}

/// The shape of `form` that is nearest to `wishes` and fits the device, with a line in `notices`
/// for each difference.
pub fn shape(
    form: Form,
    kind: Kind,
    limits: Limits,
    wishes: Wishes,
    notices: &mut Vec<String>,
) -> Result<Shape, Fault> {
    let wished_gap = wishes.lookup_gap.unwrap_or(NonZeroU32::MIN);
    let lookup_gap = wished_gap.min(const { NonZeroU32::new(WIDEST_GAP).unwrap() });
    if lookup_gap != wished_gap {
        notices
            .push(format!("--lookup-gap {wished_gap} is above the limit, so it is {lookup_gap}"));
    }

    // A barrier costs least in a workgroup of one subgroup: 1.6% less on an H100 than in one of two.
    let usual = limits.subgroup.map_or(64, |subgroup| subgroup.clamp(32, 64));
    let wished = wishes.worksize.map_or(usual, NonZeroU32::get);
    let memory = limits.buffer_bytes.min(budget(kind, limits, wishes));
    let fits = |shape: &Shape| {
        shape.is_valid()
            && shape.worksize <= limits.worksize
            && shape.workgroup_bytes() <= limits.workgroup_bytes
            && u64::from(shape.worksize) * hash_bytes(*shape) <= memory
    };
    let sizes = (Shape::least_worksize(form).ilog2()
        ..=wished.max(Shape::least_worksize(form)).ilog2())
        .rev();
    let shape = sizes.map(|log| Shape { form, worksize: 1 << log, lookup_gap }).find(fits);
    let shape =
        shape.ok_or_else(|| Fault::Driver(format!("it is too small for the {form} kernels")))?;
    if wishes.worksize.is_some() && shape.worksize != wished {
        notices.push(format!(
            "--worksize {wished} is not a power of two that fits, so it is {}",
            shape.worksize
        ));
    }
    Ok(shape)
}

fn pad_bytes(shape: Shape) -> u64 {
    4 * u64::from(shape.pad_words())
}

fn hash_bytes(shape: Shape) -> u64 {
    pad_bytes(shape) + 4 * u64::from(STATE_WORDS)
}

/// The memory that may be taken. The rest is for the desktop, or for the whole system.
pub fn budget(kind: Kind, limits: Limits, wishes: Wishes) -> u64 {
    let memory = limits.memory_bytes.unwrap_or(4 << 30);
    let share = if kind == Kind::Discrete { memory / 4 * 3 } else { memory / 4 };
    wishes.bytes.map_or(share, |bytes| bytes.min(memory))
}

/// Enough hashes to keep the device busy. Only the discrete figures are measured, on an H100. Each of
/// its compute units holds 768 threads of the OpenCL kernels. It holds 640 of the Vulkan ones, which
/// end so unevenly that a second wave behind them gains 3%.
fn usual_hashes(route: &Route, gap: u32) -> u64 {
    let per_unit = if route.api() == Api::OpenCl { 768 } else { 2 * 640 };
    match route.kind {
        Kind::Discrete => {
            route.limits.compute_units.map_or(16_384, |units| per_unit * u64::from(units))
        }
        Kind::Integrated => 2048,
        Kind::Software => u64::from(256 / gap),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn plan(form: Form, limits: Limits, wishes: Wishes) -> Result<(Plan, Vec<String>), Fault> {
        let mut notices = Vec::new();
        let shape = shape(form, Kind::Discrete, limits, wishes, &mut notices)?;
        let route = Route { limits, ..Route::example(Api::Vulkan, "card") };
        Ok((Plan::new(shape, &route, wishes, &mut notices)?, notices))
    }

    fn wishes([intensity, thread_concurrency, lookup_gap, worksize]: [u32; 4]) -> Wishes {
        let [intensity, thread_concurrency, lookup_gap, worksize] =
            [intensity, thread_concurrency, lookup_gap, worksize].map(NonZeroU32::new);
        Wishes { intensity, thread_concurrency, lookup_gap, worksize, bytes: None }
    }

    #[test]
    fn what_fits_is_done_in_silence_and_what_does_not_is_announced() {
        let limits = Route::example(Api::Vulkan, "H100").limits;
        let (fitting, notices) = plan(Form::Tuned, limits, wishes([13, 24_000, 2, 256])).unwrap();
        assert_eq!(
            (fitting.to_string(), notices),
            ("8192 hashes at once in 514 MiB, worksize 256, lookup gap 2".into(), vec![])
        );

        let (_, notices) = plan(Form::Tuned, limits, wishes([31, 2_000_000, 5000, 1000])).unwrap();
        assert_eq!(
            notices,
            [
                "--lookup-gap 5000 is above the limit, so it is 64",
                "--worksize 1000 is not a power of two that fits, so it is 256",
                "the 2147483648 hashes of -I are split into launches of 2000000",
                "2000000 hashes at once do not fit, so it takes 1048576",
            ]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_wishes_give_a_plan_within_the_limits(
            flags in prop::array::uniform4(prop_oneof![Just(0), 0..70_u32, any::<u32>()]),
            (memory, buffer, workgroup, worksize) in (23..40_u32, 21..40_u32, 11..22_u32, 8..5000_u32),
            form in prop::sample::select(Form::ALL.to_vec()),
        ) {
            let (memory, buffer_bytes, workgroup_bytes) = (1 << memory, 1 << buffer, 1 << workgroup);
            let limits = Limits { memory_bytes: Some(memory), buffer_bytes, workgroup_bytes, worksize, compute_units: None, subgroup: None };
            let (plan, _) = plan(form, limits, wishes(flags))?;
            let Plan { shape, hashes, slab, slice } = plan;
            prop_assert!(shape.is_valid() && shape.worksize <= worksize && shape.workgroup_bytes() <= workgroup_bytes);
            prop_assert!(hashes > 0 && plan.bytes() < memory);
            prop_assert!(slab % shape.worksize == 0 && (1..=65_535).contains(&(slab / shape.worksize)));
            prop_assert!(u64::from(slab) * pad_bytes(shape) <= buffer_bytes.min(16 << 32));
            prop_assert!(slice > 0 && slice * shape.loop_steps() < 65_535);
        }
    }
}
