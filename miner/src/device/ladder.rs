//! Gets a device to work by going down its rungs: the tuned kernels, the plain ones, and then the
//! same through its other API.

use super::record::Record;
use super::{Algorithm, Device, Rung, Running, Settings, Way};
use crate::fault::Fault;
use crate::hasher::NFactor;
use std::collections::VecDeque;
use std::marker::PhantomData;

pub struct Ladder<'a, A> {
    algorithm: PhantomData<A>,
    settings: &'a Settings,
    notify: &'a dyn Fn(&str),
    /// The rung in use or next to try, and those below it.
    rungs: VecDeque<Rung>,
    fallen: Vec<(Rung, Fault)>,
}

/// No rung is left. It says what became of each.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Exhausted(String);

impl<'a, A: Algorithm> Ladder<'a, A> {
    /// A tuned rung goes on top.
    pub fn new(device: &Device, settings: &'a Settings, notify: &'a dyn Fn(&str)) -> Self {
        let mut ladder = Self::untuned(device, settings, notify);
        A::tuned(device, settings).into_iter().for_each(|rung| ladder.prefer(rung));
        ladder
    }

    /// Rungs that this driver version failed to start before go to the bottom.
    pub fn untuned(device: &Device, settings: &'a Settings, notify: &'a dyn Fn(&str)) -> Self {
        let rungs = Rung::all(device, settings);
        let failure = |rung: &Rung| match &rung.way {
            Way::Gpu(route, form) => {
                Some(Record::load(A::NAME, route)).filter(|record| record.has_failed(*form))
            }
            Way::Cpu(_) => None,
        };
        let (fresh, failed): (Vec<_>, Vec<_>) =
            rungs.iter().cloned().partition(|rung| failure(rung).is_none());
        if let Some((path, first)) =
            failure(&rungs[0]).and_then(|record| record.path()).zip(fresh.first())
        {
            notify(&format!(
                "{} failed with this driver before, so it starts with {first} (delete {} to try again)",
                rungs[0],
                path.display()
            ));
        }
        Self {
            algorithm: PhantomData,
            settings,
            notify,
            rungs: fresh.into_iter().chain(failed).collect(),
            fallen: Vec::new(),
        }
    }

    /// Starts the highest rung that is left and passes `prove`.
    pub fn climb<T>(
        &mut self,
        prove: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
    ) -> Result<(Running<A>, T), Exhausted> {
        let (mut failed_twice, mut has_failed_once, mut kills) = (Vec::new(), false, 0);
        while let Some(rung) = self.rungs.front() {
            match rung.start(self.settings, self.notify, prove) {
                Ok(started) => {
                    failed_twice.iter().for_each(|rung| Self::remember(rung, true));
                    Self::remember(rung, false);
                    return Ok(started);
                }
                Err(Fault::Stopped) => return Err(Exhausted(Fault::Stopped.to_string())),
                // If it is killed each time, it may be the system's memory that it runs out of.
                Err(fault @ Fault::Killed(_)) if kills < 3 => {
                    (self.notify)(&format!("{rung}: {fault}. Starting it again"));
                    kills += 1;
                }
                Err(fault) if self.is_worth_remembering(rung, &fault) && !has_failed_once => {
                    (self.notify)(&format!("{rung}: {fault}. Trying it once more"));
                    has_failed_once = true;
                }
                Err(fault) => {
                    if self.is_worth_remembering(rung, &fault) {
                        failed_twice.push(rung.clone());
                    }
                    has_failed_once = false;
                    self.step_down(fault);
                }
            }
        }
        let causes = self.fallen.chunk_by(|a, b| a.1.to_string() == b.1.to_string()).map(|alike| {
            let rungs: Vec<_> = alike.iter().map(|(rung, _)| rung.to_string()).collect();
            format!("{}: {}", rungs.join(" and "), alike[0].1)
        });
        Err(Exhausted(causes.collect::<Vec<_>>().join("; ")))
    }

    /// Puts `rung` on top.
    pub fn prefer(&mut self, rung: Rung) {
        self.rungs.push_front(rung);
    }

    /// Gives up the rung that is in use.
    pub fn step_down(&mut self, fault: Fault) {
        let rung = self.rungs.pop_front().expect("a rung is in use");
        if let Some(next) = self.rungs.front() {
            (self.notify)(&format!("{rung}: {fault}. Trying {next}"));
        }
        self.fallen.push((rung, fault));
    }

    /// Whether a higher rung was given up for a fault that may well not come again.
    pub fn has_fallen_by_chance(&self) -> bool {
        self.fallen.iter().any(|(_, fault)| matches!(fault, Fault::Transient(_) | Fault::Killed(_)))
    }

    /// Whether a failure to start, if it comes twice in a row, says that the next run would fail too.
    /// A time-out, a lack of memory or a fault with unusual settings does not.
    fn is_worth_remembering(&self, rung: &Rung, fault: &Fault) -> bool {
        matches!(fault, Fault::Driver(_) | Fault::SelfTest(_))
            && matches!(rung.way, Way::Gpu(..))
            && rung.wishes == Default::default()
            && self.settings.nfactor == NFactor::LITECOIN
            && !self.settings.phone_limits
    }

    fn remember(rung: &Rung, has_failed: bool) {
        if let Way::Gpu(route, form) = &rung.way {
            Record::load(A::NAME, route).set_failed(*form, has_failed);
        }
    }
}
