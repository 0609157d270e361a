//! Bitecoin's part in `bench`, `compare` and `kernels export`.

use crate::algorithm::{BINARY_KEY, Bitecoin};
use crate::cases;
use crate::check::{self, Failure, Mismatch};
use crate::device::Run;
use crate::gpu::{self, Plan};
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::binary::Binary;
use adit_engine::inspect::{Difference, Inspectable};
use adit_engine::options::LaunchOptions;
use adit_engine::variant::Variant;
use adit_gpu::Adapter;
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use adit_shaders::{Form, Kernel};
use serde_json::json;
use std::time::{Duration, Instant};

impl Inspectable for Bitecoin {
    const RATE: &str = "steps_per_second";
    const ROTATES: bool = false;

    /// The rate is that of the raw step, in hashes that are long enough for their seeds and stores not to
    /// count.
    fn measure(
        &self,
        device: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        const STEPS: u32 = 1000;
        let (most, mut count) = (device.capacity().entries(0), 1 << 8);
        let mut run = |count| {
            let hash =
                Hash::new(fastrand::u64(..), fastrand::u64(..), b"", STANDARD_MULTIPLIER, STEPS);
            let (sample, start) = (fastrand::u32(..count), Instant::now());
            let run = Run { hash, first: 0, count, show: sample..sample + 1 };
            check::hashes(device, &run)
                .map(|_| start.elapsed())
                .map_err(|failure| failure.into_fault(Fault::Wrong))
        };
        while run(count)? < (time / 4).min(Duration::from_millis(80)) && count < most {
            count = most.min(2 * count);
        }
        loop {
            let (mut runs, mut taken) = (0.0, Duration::ZERO);
            while taken < time {
                (runs, taken) = (runs + 1.0, taken + run(count)?);
            }
            let rate = runs * f64::from(count) * f64::from(STEPS) / taken.as_secs_f64();
            if !wants_more(rate) {
                return Ok(rate);
            }
        }
    }

    fn show(rate: f64) -> String {
        text::rate(rate).replace("H/s", "step/s")
    }

    fn options_to_compare(variant: &Variant) -> Vec<LaunchOptions> {
        vec![LaunchOptions { lookup_gap: None, ..variant.options }]
    }

    fn compare(
        &self,
        device: &mut Self::Open,
        seed: u64,
    ) -> Result<Result<usize, Difference>, Fault> {
        match cases::check_all(device, &mut fastrand::Rng::with_seed(seed)) {
            Ok(results) => Ok(Ok(results)),
            Err(Failure::Fault(fault)) => Err(fault),
            Err(Failure::Mismatch(mismatch)) => {
                let Mismatch { stage, input, expected, actual } = &*mismatch;
                let text =
                    format!("the first stage that differs is {stage}.\nFor {input}\n{mismatch}");
                let json = json!({
                    "stage": stage,
                    "order": input,
                    "expected": { "output": expected },
                    "actual": { "output": actual },
                });
                Ok(Err(Difference { text, json }))
            }
        }
    }

    fn kernels(plan: Plan) -> Vec<Kernel> {
        plan.shape.kernels().into_vec()
    }

    fn kernels_for(
        &self,
        adapter: &Adapter,
        form: Form,
        options: LaunchOptions,
        _: &mut Vec<String>,
    ) -> Result<Vec<Kernel>, Fault> {
        Ok(gpu::shape(form, adapter, options).kernels().into_vec())
    }

    fn describe_in(plan: Plan, binary: &mut Binary) {
        binary.set_shape(BINARY_KEY, plan.shape);
    }
}
