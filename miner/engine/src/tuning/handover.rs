//! Changes the variant that a device runs on, with hardly a pause in its work.
//!
//! The old worker goes on while the new one loads its driver and compiles. It ends before the new
//! one's first scan, which is when that takes its memory, so the two never need room together.

use crate::algorithm::Algorithm;
use crate::settings::Settings;
use crate::variant::{Running, Variant};
use adit_common::fault::Fault;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// The old worker looks this often whether the new one is ready.
const POLL_INTERVAL: Duration = Duration::from_millis(60);
/// A start that fails after longer than this is not worth a second go.
const QUICK_REFUSAL: Duration = Duration::from_secs(5);

/// Keeps a device at work for a time, and returns its rate.
pub type Work<'a, A> =
    &'a (dyn Fn(&mut <A as Algorithm>::Open, Duration) -> Result<f64, Fault> + Sync);

pub struct Handover<'a, A: Algorithm> {
    pub algorithm: &'a A,
    pub settings: &'a Settings,
    pub work: Work<'a, A>,
    /// How the device runs now. This is `None` after a fault.
    pub running: Option<Running<A>>,
    /// The time spent on switching variants, not counting waits for a job or for the device to cool.
    pub spent: Duration,
}

impl<A: Algorithm> Handover<'_, A> {
    pub fn change_to(&mut self, variant: &Variant) -> Result<&mut Running<A>, Fault> {
        let (old, work, is_over) = (self.running.take(), self.work, &AtomicBool::new(false));
        let (started, waited) = (Instant::now(), Cell::new(Duration::ZERO));
        let (opened, old) = thread::scope(|scope| {
            // Where the system refuses a thread, the old worker ends now, and the device pauses.
            let stand_in = Cell::new(old.and_then(|mut old| {
                let work_on = move || {
                    while !is_over.load(Relaxed) {
                        work(&mut *old.open, POLL_INTERVAL).ok()?;
                    }
                    Some(old)
                };
                thread::Builder::new().spawn_scoped(scope, work_on).ok()
            }));
            let recall = || {
                is_over.store(true, Relaxed);
                let since = Instant::now();
                let old = stand_in.take()?.join().expect("the work does not panic");
                waited.set(since.elapsed());
                old
            };
            let opened = variant.start(self.algorithm, self.settings, &|_| (), &|open| {
                drop(recall());
                self.algorithm.self_test(open)
            });
            (opened, recall())
        });
        let taken = started.elapsed() - waited.get();
        self.spent += taken;
        // A GPU in exclusive mode refuses a second process.
        if matches!(opened, Err(Fault::Driver(_))) && old.is_some() && taken < QUICK_REFUSAL {
            drop(old);
            return self.change_to(variant);
        }
        self.running = old;
        Ok(self.running.insert(opened?.0))
    }
}
