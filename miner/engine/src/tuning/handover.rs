//! Starts another variant of a device, with hardly a pause in its work.
//!
//! The old worker goes on while the new one loads its driver and compiles. It gives up its memory before
//! the new one's first scan, so the two never need room together. It keeps its kernels, and so it can take
//! over again at once.

use super::trial::Work;
use crate::algorithm::Algorithm;
use crate::settings::Settings;
use crate::variant::{Running, Variant};
use adit_common::fault::Fault;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// The old worker looks this often whether the new one is ready.
const POLL_INTERVAL: Duration = Duration::from_millis(60);
/// A start that fails after longer than this is not worth a second go.
const QUICK_REFUSAL: Duration = Duration::from_secs(5);

pub struct Handover<A: Algorithm> {
    /// The new variant, which has passed the self-test.
    pub new: Result<Running<A>, Fault>,
    /// The old one, unless it has failed or had to make way.
    pub old: Option<Running<A>>,
    /// How long neither of them has worked.
    pub pause: Duration,
}

pub fn start_beside<A: Algorithm>(
    algorithm: &A,
    settings: &Settings,
    work: Work<'_, A>,
    mut old: Running<A>,
    variant: &Variant,
) -> Handover<A> {
    let (started, is_over) = (Instant::now(), &AtomicBool::new(false));
    let (idle, idle_since) = (RefCell::new(None), Cell::new(started));
    let mut new = thread::scope(|scope| {
        let work_on = move || {
            while !is_over.load(Relaxed) {
                work(&mut *old.open, POLL_INTERVAL).ok()?;
            }
            Some(old)
        };
        // Where the system refuses a thread, the old worker ends now, and the device pauses.
        let stand_in = Cell::new(thread::Builder::new().spawn_scoped(scope, work_on).ok());
        let recall = || {
            is_over.store(true, Relaxed);
            let Some(thread) = stand_in.take() else { return };
            let old = thread.join().expect("the work does not panic");
            idle_since.set(Instant::now());
            idle.replace(old.and_then(|mut old| A::free_memory(&mut old.open).ok().map(|()| old)));
        };
        let new = variant.start(algorithm, settings, &|_| (), &|open, _| {
            recall();
            algorithm.self_test(open)
        });
        recall();
        new.map(|(running, ())| running)
    });
    let mut old = idle.into_inner();
    // A GPU in exclusive mode refuses a second process.
    if matches!(new, Err(Fault::Driver(_))) && old.is_some() && started.elapsed() < QUICK_REFUSAL {
        old = None;
        new = variant.start_tested(algorithm, settings);
    }
    Handover { new, old, pause: idle_since.get().elapsed() }
}
