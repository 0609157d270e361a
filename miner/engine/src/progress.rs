//! Tells the user that long work is still going on, and how far it has got.

use adit_common::text;
use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(5);

thread_local! {
    /// How much of its current scan the work of this thread has done, in percent. 0 stands for unknown.
    static PERCENT: RefCell<Arc<AtomicU8>> = RefCell::default();
}

/// Does `work`, and logs a line every few seconds while it lasts. `doing` is such as `measuring`.
pub fn log_during<T>(device: impl Display, doing: &str, work: impl FnOnce() -> T) -> T {
    let device = device.to_string();
    let tell = move |line: &str| tracing::info!("{device}: {line}");
    log_every(INTERVAL, doing, tell, work)
}

/// Records that the scan that this thread waits for has `done` of its `parts` behind it.
pub fn report(done: usize, parts: usize) {
    PERCENT.with_borrow(|percent| percent.store((100 * (done % parts) / parts) as u8, Relaxed));
}

fn log_every<T>(
    interval: Duration,
    doing: &str,
    tell: impl Fn(&str) + Send,
    work: impl FnOnce() -> T,
) -> T {
    let (percent, started) = (Arc::<AtomicU8>::default(), Instant::now());
    PERCENT.set(Arc::clone(&percent));
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        let watch = move || {
            while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let so_far = text::span(started.elapsed().as_secs_f64().round());
                match percent.load(Relaxed) {
                    0 => tell(&format!("still {doing} after {so_far}")),
                    done => {
                        tell(&format!("still {doing} after {so_far}. This batch is {done}% done"))
                    }
                }
            }
        };
        // Where the system refuses a thread, the work is done in silence.
        let _ = thread::Builder::new().spawn_scoped(scope, watch);
        work()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_tells_how_far_the_work_has_got_and_ends_with_it() {
        let (sender, lines) = mpsc::channel();
        let tell = move |line: &str| sender.send(line.to_owned()).unwrap();
        log_every(Duration::from_millis(1), "measuring", tell, || {
            assert!(lines.recv().unwrap().starts_with("still measuring after "));
            report(3, 8);
            assert!(lines.iter().any(|line| line.ends_with(". This batch is 37% done")));
            report(8, 8);
            assert!(lines.iter().any(|line| !line.contains('%')));
        });
        lines.try_iter().for_each(drop);
        assert_eq!(lines.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
