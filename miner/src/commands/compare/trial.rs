//! One check of one variant of a device, before and after it has run.

use super::report::Report;
use super::row::{Outcome, Row};
use crate::commands::provenance;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::device::Device;
use adit_engine::variant::Variant;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Instant;

pub struct Trial<'a> {
    pub device: &'a Device,
    pub run: Box<Run<'a>>,
}

/// It returns `None` if there is nothing to check, or if the user has stopped it before it had a verdict.
type Run<'a> = dyn Fn(&Turn<'_>) -> Option<Verdict> + Sync + 'a;

pub struct Verdict {
    pub row: Row,
    /// What is wrong, if anything is.
    pub explanation: Option<String>,
    pub report: Option<Report>,
}

/// What a trial needs in order to share the machine with others.
pub struct Turn<'a> {
    pub machine: &'a RwLock<()>,
    pub device: Option<&'a Mutex<()>>,
    /// Until when it should try further seeds.
    pub deadline: Option<Instant>,
}

impl Turn<'_> {
    /// A trial holds this guard while it compiles or checks. Many can hold one at once.
    pub fn beside_others(&self) -> RwLockReadGuard<'_, ()> {
        self.machine.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A trial holds this guard while it measures. Taking it waits until no other trial is at work.
    pub fn alone(&self) -> RwLockWriteGuard<'_, ()> {
        self.machine.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only one trial at a time may fill a card's memory. The caller holds [`Self::beside_others`] already,
    /// and frees the memory before it drops this guard.
    pub fn device(&self) -> Option<MutexGuard<'_, ()>> {
        self.device.map(|device| device.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn has_time_left(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() < deadline)
    }
}

impl Verdict {
    /// A verdict that the device agrees, until a failure is recorded in it.
    pub fn new(algorithm: &str, device: &Device, variant: &Variant) -> Self {
        let row = Row {
            device: Some(device.number),
            name: device.name.clone(),
            kind: device.kind(),
            algorithm: algorithm.into(),
            backend: variant.backend().to_string(),
            driver: Some(provenance::driver(variant)),
            form: variant.code_name(),
            ..Row::default()
        };
        Self { row, explanation: None, report: None }
    }

    /// What has failed and how, if anything has.
    pub fn failure(&self) -> Option<String> {
        let seed = self.row.seed.map_or(String::new(), |seed| format!(", with --seed {seed}"));
        Some(format!("{}{seed}: {}", self.row.title(), self.explanation.as_ref()?))
    }

    pub fn could_not_run(&mut self, fault: &Fault) {
        (self.row.result, self.row.error) = (Outcome::Error, Some(fault.to_string()));
        self.explanation = Some(text::one_line(&fault.to_string()));
    }

    pub fn differs(&mut self, explanation: String, mismatch: serde_json::Value) {
        (self.row.result, self.row.mismatch) = (Outcome::Mismatch, Some(mismatch));
        self.explanation = Some(explanation);
    }
}
