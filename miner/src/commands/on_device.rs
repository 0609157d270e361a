//! What the commands share that use a device for one piece of work.

use crate::run::Setup;
use adit_common::fault::Fault;
use adit_engine::algorithm::Algorithm;
use adit_engine::device::{Device, Scope};
use adit_engine::fallback::FallbackChain;
use adit_engine::inspect::Inspectable;
use adit_engine::settings::Settings;
use adit_engine::tuning::Grown;
use adit_engine::variant::Running;
use adit_engine::{progress, tuning};
use anyhow::{Context, Result};
use tracing::{debug, info};

/// Does `work` on the first chosen device, with the best variant on which it succeeds.
pub fn on_first_device<A: Algorithm, T>(
    algorithm: &A,
    Setup { choice, settings }: &Setup,
    work: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
) -> Result<T> {
    let device = &choice.select(Scope::Best, &settings.drivers)?[0];
    let notify = &notifier(device);
    let done = FallbackChain::new(algorithm, device, settings, notify).start_best_for(notify, work);
    Ok(done.with_context(|| format!("{device} ({}) cannot hash", device.name))?.1)
}

/// Gives a GPU that starts small as many hashes in flight as it takes to fill it, before it is measured.
pub fn grown<A: Inspectable>(
    algorithm: &A,
    device: &Device,
    settings: &Settings,
    running: Running<A>,
) -> Result<Grown<A>, Fault> {
    let work = &|open: &mut A::Open, time| algorithm.measure(open, time, &mut |_| false);
    let tried = &|trial: &str| debug!("{device}: tried {trial}");
    let grow = || tuning::grow(algorithm, settings, running, work, tried);
    progress::log_during(device, "finding how many hashes fill it", grow)
}

/// Logs notices under the name of `device`.
pub fn notifier(device: &Device) -> impl Fn(&str) {
    move |notice| info!("{device}: {notice}")
}
