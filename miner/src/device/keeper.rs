//! Keeps a device at work for as long as the program runs, through whatever faults it has.

use super::{Algorithm, Device, Ladder, Running, Settings};
use crate::fault::Fault;
use std::convert::Infallible;
use std::time::{Duration, Instant};

/// How long a device that is off waits before it is tried again. It doubles each time.
const FIRST_RETRY: Duration = Duration::from_secs(5);
const SLOWEST_RETRY: Duration = Duration::from_secs(600);
/// A rung that has worked for this long gets another go after a fault.
const PROVEN: Duration = Duration::from_secs(300);

pub enum Status {
    /// It has passed the self-test, and this is how it runs.
    Ready(String),
    Notice(String),
    WrongResult,
    /// No rung works.
    Off {
        cause: String,
        retry_in: Duration,
    },
}

/// Runs `work` on the best rung that passes the self-test, and on the next when that one fails.
/// The first time, `tune` gets the running device, and may give it back on a better rung.
pub fn keep<A: Algorithm>(
    device: &Device,
    settings: &Settings,
    tell: &dyn Fn(Status),
    mut tune: Option<impl FnOnce(Running<A>) -> Option<Running<A>>>,
    mut work: impl FnMut(&mut A::Open) -> Result<Infallible, Fault>,
) {
    let notify = |notice: &str| tell(Status::Notice(notice.into()));
    let (stop, mut retry_in) = (&settings.supervision.stop, FIRST_RETRY);
    while !stop.is_set() {
        let mut ladder = Ladder::<A>::new(device, settings, &notify);
        let cause = loop {
            let mut running = match ladder.climb(&A::self_test) {
                Ok((running, ())) => running,
                Err(exhausted) => break exhausted.to_string(),
            };
            tell(Status::Ready(running.name()));
            if let Some(tune) = tune.take() {
                let Some(tuned) = tune(running) else {
                    A::tuned(device, settings).into_iter().for_each(|rung| ladder.prefer(rung));
                    continue;
                };
                ladder.prefer(tuned.rung.clone());
                tell(Status::Ready(tuned.name()));
                running = tuned;
            }
            let started = Instant::now();
            let Err(fault) = work(&mut running.open);
            if matches!(fault, Fault::Wrong(_)) {
                tell(Status::WrongResult);
            }
            match fault {
                Fault::Stopped => return,
                _ if matches!(fault, Fault::Killed(_)) || started.elapsed() > PROVEN => {
                    notify(&format!("{}: {fault}. Starting it again", running.rung));
                }
                _ => ladder.step_down(fault),
            }
        };
        tell(Status::Off { cause, retry_in });
        stop.sleep(retry_in);
        retry_in = SLOWEST_RETRY.min(2 * retry_in);
    }
}
