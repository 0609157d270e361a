//! Keeps a device at work for as long as the program runs, through whatever faults it has.

use super::algorithm::Algorithm;
use super::fallback::FallbackChain;
use super::variant::Running;
use super::{Device, Settings};
use adit_common::fault::Fault;
use std::time::{Duration, Instant};

/// How long a device that is off waits before it is tried again, at first and at most.
const RETRY_WAITS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(600));
/// How long a device that a time-out has demoted works before its best variant is tried again.
const PROMOTION_WAITS: (Duration, Duration) =
    (Duration::from_secs(600), Duration::from_secs(24 * 3600));
/// A variant that has worked for this long gets another go after a fault, and the waits start afresh.
const GOOD_SPELL: Duration = Duration::from_secs(60);

pub enum Status {
    /// It has passed the self-test, and this is how it runs.
    Ready(String),
    Notice(String),
    /// It has failed in the middle of its work.
    Failed(Fault),
    /// No variant works.
    Off {
        cause: String,
        retry_in: Duration,
    },
}

/// A wait that doubles each time that it is taken.
struct Waits {
    limits: (Duration, Duration),
    next: Duration,
}

impl Waits {
    fn new(limits: (Duration, Duration)) -> Self {
        Self { limits, next: limits.0 }
    }

    fn take(&mut self) -> Duration {
        let longer = self.limits.1.min(2 * self.next);
        std::mem::replace(&mut self.next, longer)
    }

    /// Starts afresh if the device has `worked` for long enough, and says whether it has.
    fn forgive(&mut self, worked: Duration) -> bool {
        if worked >= GOOD_SPELL {
            self.next = self.limits.0;
        }
        worked >= GOOD_SPELL
    }
}

/// Runs `work` on the best variant that passes the self-test, and on the next when that one fails.
/// `work` goes on for the time that it is given, and ends all this with [`Fault::Stopped`].
/// The first time, `tune` gets the running device, and may give it back on a better variant.
pub fn supervise<A: Algorithm>(
    device: &Device,
    settings: &Settings,
    tell: &dyn Fn(Status),
    mut tune: Option<impl FnOnce(Running<A>) -> Option<Running<A>>>,
    mut work: impl FnMut(&mut A::Open, Duration) -> Result<(), Fault>,
) {
    let notify = |notice: &str| tell(Status::Notice(notice.into()));
    let stop = &settings.supervision.stop;
    let (mut retries, mut promotions) = (Waits::new(RETRY_WAITS), Waits::new(PROMOTION_WAITS));
    while !stop.is_set() {
        let mut chain = FallbackChain::<A>::new(device, settings, &notify);
        let cause = loop {
            let mut running = match chain.start_best(&A::self_test) {
                Ok((running, ())) => running,
                Err(exhausted) => break exhausted.to_string(),
            };
            tell(Status::Ready(running.name()));
            // A tuning is saved, so it would make a passing demotion last.
            let is_demoted = chain.has_fallen_back_by_chance();
            if let Some(tune) = tune.take_if(|_| !is_demoted) {
                let Some(tuned) = tune(running) else {
                    A::tuned(device, settings)
                        .into_iter()
                        .for_each(|variant| chain.prefer(variant));
                    continue;
                };
                chain.prefer(tuned.variant.clone());
                tell(Status::Ready(tuned.name()));
                running = tuned;
            }
            let (started, time) =
                (Instant::now(), if is_demoted { promotions.take() } else { Duration::MAX });
            let result = work(&mut running.open, time);
            let has_worked_well = retries.forgive(started.elapsed());
            match result {
                Ok(()) => {
                    notify("trying the faster kernels again");
                    chain = FallbackChain::new(device, settings, &notify);
                }
                Err(Fault::Stopped) => return,
                Err(fault) => {
                    tell(Status::Failed(fault.clone()));
                    if has_worked_well || matches!(fault, Fault::Killed(_)) {
                        notify(&format!("{}: {fault}. Starting it again", running.variant));
                    } else {
                        chain.fall_back(fault);
                    }
                }
            }
        };
        let retry_in = retries.take();
        tell(Status::Off { cause, retry_in });
        stop.sleep(retry_in);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_limit_and_starts_afresh_only_after_a_good_spell() {
        let mut waits = Waits::new(RETRY_WAITS);
        let seconds = [0, 0, 59, 0, 0, 0, 0, 0, 0, 60, 0].map(|worked| {
            waits.forgive(Duration::from_secs(worked));
            waits.take().as_secs()
        });
        assert_eq!(seconds, [5, 10, 20, 40, 80, 160, 320, 600, 600, 5, 10]);
    }
}
