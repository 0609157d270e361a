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
use adit_shaders::KernelForm;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A hash with its parameters. The engine gives it a device, and does the rest: workers, fallbacks,
/// tuning, the governor, and the choice of a pool.
pub trait Algorithm: Clone + Send + Sync + 'static {
    /// Its name in lower case. Stored files and JSON use it.
    const NAME: &str;

    /// The forms that its kernels come in.
    const FORMS: &[KernelForm] = &[KernelForm::Tuned, KernelForm::Plain];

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
        form: KernelForm,
        binary: Option<&Binary>,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<Self::Plan, Fault>;

    /// The form to start with under `options`, where that is not the one that `adapter` puts first.
    fn first_form(&self, _adapter: &Adapter, _options: LaunchOptions) -> Option<KernelForm> {
        None
    }

    /// The device memory that `plan` takes. If a driver refuses it, the next plan gets half as much.
    fn bytes(plan: Self::Plan) -> u64;

    /// Measures `gpu`, and fills in those `options` whose best values follow from that. `plan` is the one
    /// that it would get without measuring.
    fn survey(
        &self,
        _: &mut dyn Gpu,
        _: &Adapter,
        _plan: Self::Plan,
        options: LaunchOptions,
    ) -> Result<LaunchOptions, Fault> {
        Ok(options)
    }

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
    fn can_run(&self, _binary: &Binary, _: KernelForm) -> Result<bool, Damaged> {
        Ok(false)
    }

    /// Gives up a GPU's memory until its next work. No work is queued on it.
    fn free_memory(_: &mut Self::Open) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether the tuner searches for its best launch options. A hash that says so also has to provide
    /// the three methods below.
    const IS_TUNED: bool = false;

    /// The launch options that `plan` actually uses. The tuner varies them one at a time.
    fn options_of(_: Self::Plan) -> LaunchOptions {
        LaunchOptions::default()
    }

    /// Gives an open GPU as many hashes in flight as `options` ask for and its limits allow, and returns its
    /// new plan. It keeps its kernels. No work is queued on it.
    fn resize(
        _: &mut Self::Open,
        plan: Self::Plan,
        _: &Adapter,
        _: LaunchOptions,
    ) -> Result<Self::Plan, Fault> {
        Ok(plan)
    }

    /// How many hashes the device finishes before it can turn to a new job.
    fn batch(_: &Self::Open) -> u32 {
        1
    }
}
