//! All that the engine needs to know of a hash.

use crate::binary::{Binary, Damaged};
use crate::context::DeviceContext;
use crate::options::LaunchOptions;
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use adit_common::fault::Fault;
use adit_common::stop::Stop;
use adit_cpu::Isa;
use adit_gpu::{Adapter, Gpu};
use adit_shaders::Form;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A hash with its parameters. The engine gives it a device, and does the rest: workers, fallbacks,
/// tuning, the governor, and the choice of a pool.
pub trait Algorithm: Clone + Send + Sync + 'static {
    /// Its name in lower case. Stored files and JSON use it.
    const NAME: &str;

    /// A device that is open for this hash.
    type Open: ?Sized + Send;

    /// How a GPU runs it. It is displayed to the user.
    type Plan: Copy + Display + Send;

    /// Opens the CPU. It also returns how that is set up, such as `2 threads`.
    fn open_cpu(
        &self,
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<Self::Open>, String), Fault>;

    /// Fits the hash to a GPU. With a `binary`, the plan has to use the kernels in it. Each of the
    /// `options` that cannot be met gets a line in `notices`.
    fn plan(
        &self,
        adapter: &Adapter,
        form: Form,
        binary: Option<&Binary>,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self::Plan, Fault>;

    /// The device memory that `plan` takes. If a driver refuses it, the next plan gets half as much.
    fn bytes(plan: Self::Plan) -> u64;

    /// Builds the kernels of `plan` on `gpu`.
    fn open_gpu(&self, gpu: Box<dyn Gpu>, plan: Self::Plan) -> Result<Box<Self::Open>, Fault>;

    /// The test that a device has to pass before its work counts.
    fn self_test(&self, open: &mut Self::Open) -> Result<(), Fault>;

    /// Works on what the scheduler offers for about `time`, and returns the hashes a second. It fails
    /// with [`Fault::Stopped`] when the run ends, or when the device has to be opened again.
    fn mine(
        &self,
        open: &mut Self::Open,
        context: &DeviceContext,
        time: Duration,
    ) -> Result<f64, Fault>;

    /// Starts any threads that work on the scheduler's offers without a device.
    fn start_helpers(&self, _: &Arc<Scheduler>, _: &Stop) -> io::Result<()> {
        Ok(())
    }

    /// The name under which its tunings and kernel binaries are told apart from others.
    fn description(&self) -> String {
        Self::NAME.into()
    }

    /// Whether its parameters are the usual ones. Only then is a driver's failure remembered, because a
    /// failure with unusual ones says little about the next run.
    fn has_usual_parameters(&self) -> bool {
        true
    }

    /// Whether `binary` holds its kernels in `form`.
    fn can_run(&self, _binary: &Binary, _: Form) -> Result<bool, Damaged> {
        Ok(false)
    }

    /// Whether the tuner searches for its best launch options. A hash that says so also has to provide
    /// the two methods below.
    const IS_TUNED: bool = false;

    /// The launch options that `plan` actually uses. The tuner varies them one at a time.
    fn options_of(_: Self::Plan) -> LaunchOptions {
        LaunchOptions::default()
    }

    /// How many hashes the device finishes before it can turn to a new job.
    fn batch(_: &Self::Open) -> u32 {
        1
    }
}
