//! Keeps a device at work for as long as the program runs, through whatever faults it has.

use crate::algorithm::Algorithm;
use crate::context::{DeviceContext, Report, Status};
use crate::fallback::FallbackChain;
use crate::tuning::{self, Effort, Tuner};
use crate::variant::{Running, Variant};
use adit_common::fault::Fault;
use adit_common::text;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// How long a device that is off waits before it is tried again, at first and at most.
const RETRY_WAITS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(600));
/// How long a device that has fallen back after a time-out works before its best variant is tried again.
const PROMOTION_WAITS: (Duration, Duration) =
    (Duration::from_secs(600), Duration::from_secs(24 * 3600));
/// A variant that has worked for this long is started again after a fault, and the waits are reset.
const STABLE_TIME: Duration = Duration::from_secs(60);

/// How many of its workers may be killed in quick succession before a variant is blamed. Only on Windows
/// does a driver that calls `exit` look the same as a user who ends its process.
const MAX_QUICK_KILLS: u32 = if cfg!(windows) { 2 } else { u32::MAX };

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
    fn reset_if_stable(&mut self, worked: Duration) -> bool {
        if worked >= STABLE_TIME {
            self.next = self.limits.0;
        }
        worked >= STABLE_TIME
    }
}

/// Keeps the device mining until the run ends. It is opened again whenever the user gives it another
/// intensity.
pub fn supervise<A: Algorithm>(algorithm: &A, mut context: DeviceContext) {
    while !context.settings.stop().is_set() {
        keep_mining(algorithm, &context);
        let DeviceContext { device, settings, throttle, .. } = &mut context;
        let mut options = settings.options_for(device.number);
        options.set_intensity(throttle.state().intensity, settings.dynamic_launch_time);
        (settings.options, settings.tunes) = (vec![options], false);
    }
}

/// Tunes the device while it mines, and returns it running on the best variant. Where no search is due,
/// it only grows a GPU that starts small. Each better variant is put in `best` as soon as it is found.
fn tune<A: Algorithm>(
    algorithm: &A,
    context: &DeviceContext,
    running: Running<A>,
    may_search: bool,
    best: &Cell<Option<Variant>>,
) -> Result<Running<A>, Fault> {
    let DeviceContext { device, settings, .. } = context;
    let work = &|open: &mut A::Open, time| algorithm.mine(open, context, time);
    let on_trial = &|trial: &str| tracing::debug!("{device}: tried {trial}");
    let (first, notify) = (running.name(), &|notice: &str| context.notify(notice));
    let improved = &|better: &Running<A>| {
        best.set(Some(better.variant.clone()));
        if better.name() != first {
            context.report(Report::Status(Status::Ready(better.name())));
        }
    };
    let earlier = tuning::load(algorithm, device, settings);
    if !may_search || !tuning::is_due::<A>(device, settings, earlier.as_ref()) {
        if !tuning::can_grow::<A>(&running.variant) {
            return Ok(running);
        }
        let grown = tuning::grow(algorithm, settings, running, work, on_trial)?;
        return Ok(grown.with_notice(notify)).inspect(improved);
    }
    context.notify(match earlier {
        Some(_) => "tuning while it mines, from where the last run left off",
        None => "tuning while it mines, because no tuning is saved for this device yet",
    });
    let effort = Effort::WHILE_MINING;
    let tuned = Tuner { algorithm, device, settings, effort, work, on_trial, notify, improved }
        .run(running, earlier)?;
    let saved = match &tuned.saved {
        Ok(path) => format!("saved in {}", path.display()),
        Err(error) => format!("not saved: {error}"),
    };
    context.notify(&format!("tuned to {}, {saved}", text::rate(tuned.rate)));
    Ok(tuned.running)
}

/// Mines on the best variant that passes the self-test, and on the next when that one fails. It returns
/// when mining ends with [`Fault::Stopped`].
fn keep_mining<A: Algorithm>(algorithm: &A, context: &DeviceContext) {
    let DeviceContext { device, settings, .. } = context;
    let (tell, notify) =
        (|status| context.report(Report::Status(status)), |notice: &str| context.notify(notice));
    let (stop, mut may_search) = (settings.stop(), true);
    let (mut retries, mut promotions) = (Waits::new(RETRY_WAITS), Waits::new(PROMOTION_WAITS));
    while !stop.is_set() {
        let mut chain = FallbackChain::new(algorithm, device, settings, &notify);
        let mut quick_kills = 0_u32;
        let cause = loop {
            let running = match chain.start_best(&notify) {
                Ok(running) => running,
                Err(exhausted) => break exhausted.to_string(),
            };
            tell(Status::Ready(running.name()));
            // A device that has fallen back after a temporary fault is not tuned, since the saved
            // result would keep it slow.
            let is_demoted = chain.has_temporary_fallback();
            let (started, time) =
                (Instant::now(), if is_demoted { promotions.take() } else { Duration::MAX });
            let (first, best) = (running.variant.clone(), Cell::new(None));
            let result = tune(algorithm, context, running, may_search && !is_demoted, &best)
                .and_then(|mut running| algorithm.mine(&mut running.open, context, time));
            let best = best.take().inspect(|best| chain.move_to(best.clone()));
            let variant = best.unwrap_or(first);
            let has_worked_well = retries.reset_if_stable(started.elapsed());
            match result {
                Ok(_) => {
                    notify("trying the faster kernels again");
                    chain = FallbackChain::new(algorithm, device, settings, &notify);
                }
                Err(Fault::Stopped) => return,
                Err(fault) => {
                    tell(Status::Failed(fault.clone()));
                    let is_excused =
                        matches!(fault, Fault::Killed(_)) && quick_kills < MAX_QUICK_KILLS;
                    quick_kills = if is_excused && !has_worked_well { quick_kills + 1 } else { 0 };
                    if has_worked_well || is_excused {
                        notify(&format!("{variant}: {fault}. Starting it again"));
                    } else {
                        chain.fall_back(fault, &notify);
                        may_search = false;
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
    fn the_wait_doubles_up_to_its_limit_and_starts_afresh_only_after_a_stable_time() {
        let mut waits = Waits::new(RETRY_WAITS);
        let seconds = [0, 0, 59, 0, 0, 0, 0, 0, 0, 60, 0].map(|worked| {
            waits.reset_if_stable(Duration::from_secs(worked));
            waits.take().as_secs()
        });
        assert_eq!(seconds, [5, 10, 20, 40, 80, 160, 320, 600, 600, 5, 10]);
    }
}
