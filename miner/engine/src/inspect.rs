//! What a hash provides so that it can be measured, compared between back ends, and exported.

use crate::algorithm::Algorithm;
use crate::binary::Binary;
use crate::options::LaunchOptions;
use crate::suite::Suite;
use crate::variant::{Running, Variant};
use adit_common::fault::Fault;
use adit_gpu::Adapter;
use adit_shaders::KernelForm;
use serde_json::Value;
use std::time::Duration;

/// The first result on which a device and the CPU differ.
pub struct Difference<Input> {
    pub text: String,
    /// The same for programs: the input, and the fields `expected` and `actual`.
    pub json: Value,
    pub input: Input,
}

/// How much of a device's memory bandwidth a hash needs.
#[derive(Clone, Copy)]
pub struct Traffic {
    /// The bytes a second that a plain copy reads and writes on the device.
    pub copy_bandwidth: f64,
    pub bytes_per_hash: f64,
}

pub trait Inspectable: Algorithm<Plan: serde::Serialize> {
    /// The name of its rate in JSON.
    const RATE: &str;

    /// Whether its kernels rotate words, which is what the dialects of OpenCL C differ in.
    const ROTATES: bool;

    /// All that is compiled into its kernels.
    type Shape: Copy;

    /// An input on which a device has failed, with the stage at which it did.
    type FailingInput;

    /// Measures the rate over about `time`, after a warm-up and with the same checks as in mining.
    /// `wants_more` is told each rate, and the measurement is repeated while it returns true.
    fn measure(
        &self,
        open: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault>;

    /// Measures its other kinds of work, each for about `time`. Each rate comes with its name in JSON.
    fn measure_others(
        &self,
        _: &mut Self::Open,
        _time: Duration,
    ) -> Result<Vec<(&'static str, f64)>, Fault> {
        Ok(Vec::new())
    }

    /// Runs launches as wide as those of a measurement, if [`Self::compare`] has only narrower ones.
    fn rehearse(&self, _: &mut Self::Open) -> Result<(), Fault> {
        Ok(())
    }

    /// Measures the memory bandwidth, for a hash that is bound by it.
    fn traffic(&self, _: &mut Running<Self>) -> Option<Traffic> {
        None
    }

    /// The launch options under which `variant` has to be compared, so that each of its kernels runs.
    fn options_to_compare(variant: &Variant) -> Vec<LaunchOptions>;

    /// Runs random and edge inputs. It returns how many hashes agree with the CPU, or else the first
    /// difference.
    fn compare(
        &self,
        open: &mut Self::Open,
        seed: u64,
    ) -> Result<Result<usize, Difference<Self::FailingInput>>, Fault>;

    fn shape_of(plan: Self::Plan) -> Self::Shape;

    /// The shape that `adapter` would get, without planning any launch.
    fn shape_for(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self::Shape, Fault>;

    /// The kernels with test cases for each of their stages. With `speed_bytes`, it also says how to
    /// measure them in buffers of up to that size.
    fn suite(shape: Self::Shape, speed_bytes: Option<u64>) -> Suite;

    /// The kernels of `plan`, with test cases that repeat a failure.
    fn reproducer(plan: Self::Plan, input: &Self::FailingInput) -> Suite;

    /// Inputs that lack a part of `input`, for those failures that [`Self::compare`] cannot narrow.
    fn smaller(_: &Self::FailingInput) -> impl Iterator<Item = Self::FailingInput> {
        std::iter::empty()
    }

    /// Records in `binary` what [`Algorithm::can_run`] and [`Algorithm::plan`] need to know of it.
    fn describe_in(plan: Self::Plan, binary: &mut Binary);
}
