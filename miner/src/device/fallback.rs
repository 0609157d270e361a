//! Gets a device to work by going down its variants: the tuned kernels, the plain ones, and then the
//! same through its other API.

use super::algorithm::Algorithm;
use super::record::FailureRecord;
use super::variant::{Processor, Running, Variant};
use super::{Device, Settings};
use crate::hasher::NFactor;
use adit_common::fault::Fault;
use std::collections::VecDeque;
use std::marker::PhantomData;

pub struct FallbackChain<'a, A> {
    algorithm: PhantomData<A>,
    settings: &'a Settings,
    notify: &'a dyn Fn(&str),
    /// The variant in use or next to try, and those below it.
    variants: VecDeque<Variant>,
    fallen: Vec<(Variant, Fault)>,
}

/// No variant is left. It says what became of each.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Exhausted(String);

impl<'a, A: Algorithm> FallbackChain<'a, A> {
    /// A tuned variant goes on top.
    pub fn new(device: &Device, settings: &'a Settings, notify: &'a dyn Fn(&str)) -> Self {
        let mut ladder = Self::untuned(device, settings, notify);
        A::tuned(device, settings).into_iter().for_each(|variant| ladder.prefer(variant));
        ladder
    }

    /// Variants that this driver version failed to start before go to the bottom.
    pub fn untuned(device: &Device, settings: &'a Settings, notify: &'a dyn Fn(&str)) -> Self {
        let variants = Variant::all(device, settings);
        let failure = |variant: &Variant| match &variant.processor {
            Processor::Gpu(adapter, form) => Some(FailureRecord::load(A::NAME, adapter))
                .filter(|record| record.has_failed(*form)),
            Processor::Cpu(_) => None,
        };
        let (fresh, failed): (Vec<_>, Vec<_>) =
            variants.iter().cloned().partition(|variant| failure(variant).is_none());
        if let Some((path, first)) =
            failure(&variants[0]).and_then(|record| record.path()).zip(fresh.first())
        {
            notify(&format!(
                "{} failed with this driver before, so it starts with {first} (delete {} to try again)",
                variants[0],
                path.display()
            ));
        }
        Self {
            algorithm: PhantomData,
            settings,
            notify,
            variants: fresh.into_iter().chain(failed).collect(),
            fallen: Vec::new(),
        }
    }

    /// Starts the highest variant that is left and passes `prove`.
    pub fn start_best<T>(
        &mut self,
        prove: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
    ) -> Result<(Running<A>, T), Exhausted> {
        let (mut failed_twice, mut has_failed_once, mut kills) = (Vec::new(), false, 0);
        while let Some(variant) = self.variants.front() {
            match variant.start(self.settings, self.notify, prove) {
                Ok(started) => {
                    failed_twice.iter().for_each(|variant| Self::remember(variant, true));
                    Self::remember(variant, false);
                    return Ok(started);
                }
                Err(Fault::Stopped) => return Err(Exhausted(Fault::Stopped.to_string())),
                // If it is killed each time, it may be the system's memory that it runs out of.
                Err(fault @ Fault::Killed(_)) if kills < 3 => {
                    (self.notify)(&format!("{variant}: {fault}. Starting it again"));
                    kills += 1;
                }
                Err(fault) if self.is_worth_remembering(variant, &fault) && !has_failed_once => {
                    (self.notify)(&format!("{variant}: {fault}. Trying it once more"));
                    has_failed_once = true;
                }
                Err(fault) => {
                    if self.is_worth_remembering(variant, &fault) {
                        failed_twice.push(variant.clone());
                    }
                    has_failed_once = false;
                    self.fall_back(fault);
                }
            }
        }
        let causes = self.fallen.chunk_by(|a, b| a.1.to_string() == b.1.to_string()).map(|alike| {
            let variants: Vec<_> = alike.iter().map(|(variant, _)| variant.to_string()).collect();
            format!("{}: {}", variants.join(" and "), alike[0].1)
        });
        Err(Exhausted(causes.collect::<Vec<_>>().join("; ")))
    }

    /// Puts `variant` on top.
    pub fn prefer(&mut self, variant: Variant) {
        self.variants.push_front(variant);
    }

    /// Gives up the variant that is in use.
    pub fn fall_back(&mut self, fault: Fault) {
        let variant = self.variants.pop_front().expect("a variant is in use");
        if let Some(next) = self.variants.front() {
            (self.notify)(&format!("{variant}: {fault}. Trying {next}"));
        }
        self.fallen.push((variant, fault));
    }

    /// Whether a higher variant was given up for a fault that may well not come again.
    pub fn has_fallen_back_by_chance(&self) -> bool {
        self.fallen.iter().any(|(_, fault)| matches!(fault, Fault::Transient(_) | Fault::Killed(_)))
    }

    /// Whether a failure to start, if it comes twice in a row, says that the next run would fail too.
    /// A time-out, a lack of memory or a fault with unusual settings does not.
    fn is_worth_remembering(&self, variant: &Variant, fault: &Fault) -> bool {
        matches!(fault, Fault::Driver(_) | Fault::SelfTest(_))
            && matches!(variant.processor, Processor::Gpu(..))
            && variant.options == Default::default()
            && self.settings.nfactor == NFactor::LITECOIN
            && !self.settings.phone_limits
    }

    fn remember(variant: &Variant, has_failed: bool) {
        if let Processor::Gpu(adapter, form) = &variant.processor {
            FailureRecord::load(A::NAME, adapter).set_failed(*form, has_failed);
        }
    }
}
