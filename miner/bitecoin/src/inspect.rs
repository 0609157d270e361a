//! Bitecoin's part in `bench`, `compare` and `kernels export`.

use crate::algorithm::{BINARY_KEY, Bitecoin};
use crate::check::{Failure, Mismatch, Work};
use crate::gpu::{self, Plan};
use crate::{cases, rates, suite};
use adit_common::fault::Fault;
use adit_engine::binary::Binary;
use adit_engine::inspect::{Difference, Inspectable};
use adit_engine::options::LaunchOptions;
use adit_engine::suite::Suite;
use adit_engine::variant::Variant;
use adit_gpu::Adapter;
use adit_shaders::KernelForm;
use adit_shaders::bitecoin::Shape;
use serde_json::json;
use std::time::Duration;

impl Inspectable for Bitecoin {
    const RATE: &str = "steps_per_second";
    const ROTATES: bool = false;
    type Shape = Shape;
    type FailingInput = Work;

    fn measure(
        &self,
        device: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        rates::steps(device, time, wants_more)
    }

    fn measure_others(
        &self,
        device: &mut Self::Open,
        time: Duration,
    ) -> Result<Vec<(&'static str, f64)>, Fault> {
        Ok(vec![
            ("sieve_indices_per_second", rates::sieve(device, time)?),
            ("merge_entries_per_second", rates::merge(device, time)?),
        ])
    }

    fn rehearse(&self, device: &mut Self::Open) -> Result<(), Fault> {
        rates::rehearse(device)
    }

    fn options_to_compare(variant: &Variant) -> Vec<LaunchOptions> {
        vec![LaunchOptions { lookup_gap: None, ..variant.options }]
    }

    fn compare(
        &self,
        device: &mut Self::Open,
        seed: u64,
    ) -> Result<Result<usize, Difference<Work>>, Fault> {
        match cases::check_all(device, &mut fastrand::Rng::with_seed(seed)) {
            Ok(results) => Ok(Ok(results)),
            Err(Failure::Fault(fault)) => Err(fault),
            Err(Failure::Mismatch(mismatch)) => {
                let Mismatch { work, input, expected, actual } = &*mismatch;
                let stage = work.stage();
                let text =
                    format!("the first stage that differs is {stage}.\nFor {input}\n{mismatch}");
                let json = json!({
                    "stage": stage,
                    "order": input,
                    "expected": { "output": expected },
                    "actual": { "output": actual },
                });
                Ok(Err(Difference { text, json, input: mismatch.work }))
            }
        }
    }

    fn shape_of(plan: Plan) -> Shape {
        plan.shape
    }

    fn shape_for(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        options: LaunchOptions,
        _: &mut Vec<String>,
    ) -> Result<Shape, Fault> {
        Ok(gpu::shape(form, adapter, options))
    }

    fn suite(shape: Shape, speed_bytes: Option<u64>) -> Suite {
        suite::for_export(shape, speed_bytes)
    }

    fn reproducer(plan: Plan, work: &Work) -> Suite {
        suite::for_report(plan.shape, work)
    }

    fn smaller(work: &Work) -> impl Iterator<Item = Work> {
        suite::smaller(work)
    }

    fn describe_in(plan: Plan, binary: &mut Binary) {
        binary.set_shape(BINARY_KEY, plan.shape);
    }
}
