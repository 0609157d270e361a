//! Threads that work on one list together.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread;

/// Runs `work` for each of `0..jobs`, on a thread for each of `states`.
pub fn run_in_parallel<S: Send>(
    states: &mut [S],
    jobs: usize,
    work: impl Fn(&mut S, usize) + Sync,
) {
    let next = AtomicUsize::new(0);
    let serve = |state: &mut S| {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&job| job < jobs);
        std::iter::from_fn(claim).for_each(|job| work(state, job));
    };
    let (own, others) = states.split_first_mut().expect("there is a thread");
    thread::scope(|scope| {
        for state in others.iter_mut().take(jobs.saturating_sub(1)) {
            // Where the system refuses a thread, the others take its jobs.
            let _ = thread::Builder::new().spawn_scoped(scope, || serve(state));
        }
        serve(own);
    });
}

/// Fills a list from several threads, and drops what does not fit.
pub struct Appender<'l, T> {
    free: Mutex<&'l mut [T]>,
    offered: AtomicU64,
}

impl<'l, T: Copy> Appender<'l, T> {
    pub fn new(list: &'l mut [T]) -> Self {
        Self { free: Mutex::new(list), offered: AtomicU64::new(0) }
    }

    pub fn append(&self, items: &[T]) {
        self.offered.fetch_add(items.len() as u64, Ordering::Relaxed);
        let mut free = self.free.lock().expect("nothing panics while holding the list");
        let count = items.len().min(free.len());
        let slots = free.split_off_mut(..count).expect("there are so many");
        drop(free);
        slots.copy_from_slice(&items[..count]);
    }

    pub fn offered(self) -> u32 {
        self.offered.into_inner().try_into().unwrap_or(u32::MAX)
    }
}
