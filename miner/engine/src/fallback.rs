//! Gets a device to work by trying its variants in turn: each form of the kernels, and then
//! the same through its other API.

use crate::algorithm::Algorithm;
use crate::device::Device;
use crate::failure_record::FailureRecord;
use crate::progress;
use crate::settings::Settings;
use crate::tuning;
use crate::variant::{Processor, Running, Variant};
use adit_common::fault::Fault;
use adit_shaders::KernelForm;
use std::collections::VecDeque;

/// Each `notify` below is told, in words, of every fallback.
pub struct FallbackChain<A> {
    algorithm: A,
    /// How the log names the device.
    device: String,
    settings: Settings,
    /// The variant that is in use or is tried next, and then those that remain.
    variants: VecDeque<Variant>,
    given_up: Vec<(Variant, Fault)>,
}

/// No variant is left. The text says why each one failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Exhausted(String);

impl<A: Algorithm> FallbackChain<A> {
    /// The variant that tuning has found best, if there is one, comes first.
    pub fn new(algorithm: &A, device: &Device, settings: &Settings, notify: &dyn Fn(&str)) -> Self {
        let mut chain = Self::untuned(algorithm, device, settings, notify);
        tuning::load(algorithm, device, settings)
            .into_iter()
            .for_each(|saved| chain.variants.push_front(saved.variant));
        chain
    }

    /// The variants that this version of the driver has failed to start before come last.
    pub fn untuned(
        algorithm: &A,
        device: &Device,
        settings: &Settings,
        notify: &dyn Fn(&str),
    ) -> Self {
        let variants = Variant::for_mining(algorithm, device, settings);
        let failure = |variant: &Variant| {
            let (record, form) = Self::record(variant, settings)?;
            record.has_failed(form).then(|| record.path())
        };
        let (fresh, failed): (Vec<_>, Vec<_>) =
            variants.iter().cloned().partition(|variant| failure(variant).is_none());
        if let Some((path, first)) = variants.first().and_then(failure).zip(fresh.first()) {
            notify(&format!(
                "{} failed with this driver before, so it starts with {first} (delete {} to try again)",
                variants[0],
                path.display()
            ));
        }
        let variants = fresh.into_iter().chain(failed).collect();
        Self {
            algorithm: algorithm.clone(),
            device: device.to_string(),
            settings: settings.clone(),
            variants,
            given_up: Vec::new(),
        }
    }

    /// Starts the first variant that is left and passes the self-test.
    pub fn start_best(&mut self, notify: &dyn Fn(&str)) -> Result<Running<A>, Exhausted> {
        let algorithm = self.algorithm.clone();
        Ok(self.start_best_for(notify, &|open| algorithm.self_test(open))?.0)
    }

    /// Starts the first variant that is left and on which `prove` succeeds.
    pub fn start_best_for<T>(
        &mut self,
        notify: &dyn Fn(&str),
        prove: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
    ) -> Result<(Running<A>, T), Exhausted> {
        let (mut failed_twice, mut has_failed_once, mut kills) = (Vec::new(), false, 0);
        while let Some(variant) = self.variants.front() {
            let start =
                || variant.start(&self.algorithm, &self.settings, notify, &|open, _| prove(open));
            match progress::log_during(
                &self.device,
                &format!("starting and testing {variant}"),
                start,
            ) {
                Ok(started) => {
                    failed_twice.iter().for_each(|variant| self.remember(variant, true));
                    self.remember(variant, false);
                    return Ok(started);
                }
                Err(Fault::Stopped) => return Err(Exhausted(Fault::Stopped.to_string())),
                // A worker that is killed every time may be using up the system's memory.
                Err(fault @ Fault::Killed(_)) if kills < 3 => {
                    notify(&format!("{variant}: {fault}. Starting it again"));
                    kills += 1;
                }
                Err(fault) if self.is_worth_remembering(variant, &fault) && !has_failed_once => {
                    notify(&format!("{variant}: {fault}. Trying it once more"));
                    has_failed_once = true;
                }
                Err(fault) => {
                    if self.is_worth_remembering(variant, &fault) {
                        failed_twice.push(variant.clone());
                    }
                    has_failed_once = false;
                    self.fall_back(fault, notify);
                }
            }
        }
        if let (Some(form), []) = (self.settings.form, &self.given_up[..]) {
            return Err(Exhausted(format!("{} has no {form} kernels", A::NAME)));
        }
        let causes =
            self.given_up.chunk_by(|a, b| a.1.to_string() == b.1.to_string()).map(|alike| {
                let variants: Vec<_> =
                    alike.iter().map(|(variant, _)| variant.to_string()).collect();
                format!("{}: {}", variants.join(" and "), alike[0].1)
            });
        Err(Exhausted(causes.collect::<Vec<_>>().join("; ")))
    }

    /// Puts `variant` first. If it is the variant in use with other launch options, it takes that one's
    /// place, so that a fault gives up both.
    pub fn move_to(&mut self, variant: Variant) {
        if self.variants.front().is_some_and(|first| first.runs_same_code(&variant)) {
            self.variants.pop_front();
        }
        self.variants.push_front(variant);
    }

    /// Gives up the variant that is in use.
    pub fn fall_back(&mut self, fault: Fault, notify: &dyn Fn(&str)) {
        let variant = self.variants.pop_front().expect("a variant is in use");
        if let Some(next) = self.variants.front() {
            notify(&format!("{variant}: {fault}. Trying {next}"));
        }
        self.given_up.push((variant, fault));
    }

    /// Whether a better variant was given up for a fault that may well not come again.
    pub fn has_temporary_fallback(&self) -> bool {
        self.given_up
            .iter()
            .any(|(_, fault)| matches!(fault, Fault::Transient(_) | Fault::Killed(_)))
    }

    /// Whether a failure to start, if it comes twice in a row, means that the next run would fail too.
    /// A time-out, a lack of memory or a fault under unusual settings does not mean that.
    fn is_worth_remembering(&self, variant: &Variant, fault: &Fault) -> bool {
        matches!(fault, Fault::Driver(_) | Fault::SelfTest(_))
            && matches!(variant.processor, Processor::Gpu(..))
            && variant.options == Default::default()
            && self.algorithm.has_usual_parameters()
            && !self.settings.phone_limits
    }

    fn remember(&self, variant: &Variant, has_failed: bool) {
        if let Some((record, form)) = Self::record(variant, &self.settings) {
            record.set_failed(form, has_failed);
        }
    }

    /// The record of a GPU variant's driver, and the variant's form.
    fn record(variant: &Variant, settings: &Settings) -> Option<(FailureRecord, KernelForm)> {
        let Processor::Gpu(adapter, form) = &variant.processor else { return None };
        Some((FailureRecord::load(settings.cache_folder.as_ref()?, A::NAME, adapter), *form))
    }
}
