//! Keeps a device open on the best variant that still works.

use crate::device::Device;
use crate::error::Error;
use adit_common::fault::Fault;
use adit_engine::algorithm::Algorithm;
use adit_engine::fallback::FallbackChain;
use adit_engine::scan::{Reference, Scanner};
use adit_engine::variant::Running;
use adit_gpu::Backend;

type Task<'t> = &'t mut dyn FnMut(&dyn Reference, &mut dyn Scanner) -> Result<(), Fault>;

/// A [`Session`] of any hash.
pub trait Work: Send {
    /// Runs `task`. After a fault it runs it again on the next variant.
    fn run(&mut self, task: Task<'_>) -> Result<(), Error>;

    fn backend(&self) -> Backend;

    fn setup(&self) -> &str;
}

pub struct Session<A: Algorithm, R> {
    device: String,
    reference: R,
    chain: FallbackChain<A>,
    /// This is `None` after a fault, until the next variant has started.
    running: Option<Running<A>>,
    backend: Backend,
    setup: String,
}

fn notifier(device: &str) -> impl Fn(&str) {
    move |notice| tracing::info!("{device}: {notice}")
}

impl<A: Algorithm<Open = dyn Scanner>, R> Session<A, R> {
    pub fn open(algorithm: &A, reference: R, device: &Device) -> Result<Self, Error> {
        let chain = FallbackChain::new(
            algorithm,
            &device.hardware,
            &device.settings,
            &notifier(device.name()),
        );
        let (backend, setup) = (device.backends()[0], String::new());
        let mut session =
            Self { device: device.name().into(), reference, chain, running: None, backend, setup };
        session.running = Some(session.start_next()?);
        Ok(session)
    }

    fn start_next(&mut self) -> Result<Running<A>, Error> {
        let started = self.chain.start_best(&notifier(&self.device));
        let running = started.map_err(|causes| Error::DeviceFailed {
            device: self.device.clone(),
            causes: causes.to_string(),
        })?;
        (self.backend, self.setup) = (running.variant.backend(), running.name());
        Ok(running)
    }
}

impl<A: Algorithm<Open = dyn Scanner>, R: Reference + Send> Work for Session<A, R> {
    fn run(&mut self, task: Task<'_>) -> Result<(), Error> {
        let mut kills = 0;
        loop {
            let mut running = self.running.take().map_or_else(|| self.start_next(), Ok)?;
            match task(&self.reference, &mut *running.open) {
                Ok(()) => {
                    self.running = Some(running);
                    return Ok(());
                }
                // Someone else has ended the worker, so the variant is not to blame.
                Err(Fault::Killed(_)) if kills < 3 => kills += 1,
                Err(fault) => self.chain.fall_back(fault, &notifier(&self.device)),
            }
        }
    }

    fn backend(&self) -> Backend {
        self.backend
    }

    fn setup(&self) -> &str {
        &self.setup
    }
}
