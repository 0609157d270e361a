//! What the commands share that use a device for one piece of work.

use crate::run::Setup;
use adit_common::fault::Fault;
use adit_engine::algorithm::Algorithm;
use adit_engine::device::{Device, Scope};
use adit_engine::fallback::FallbackChain;
use anyhow::{Context, Result};
use tracing::info;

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

/// Logs notices under the name of `device`.
pub fn notifier(device: &Device) -> impl Fn(&str) {
    move |notice| info!("{device}: {notice}")
}
