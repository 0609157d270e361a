//! Mining. Data moves one way: pool, job, scheduler, device, candidates, CPU check, pool.
//!
//! Each device has a thread. The pool's connection, the signals and the log share the main thread.

mod miner;
mod report;
mod scheduler;
mod tally;

pub use tally::Tally;

use crate::cli::Until;
use crate::device::keeper::Status;
use crate::device::{Choice, Device, Settings};
use crate::runtime::{self, Outcome};
use crate::{log, stratum};
use anyhow::{Result, anyhow};
use miner::Miner;
use report::Report;
use scheduler::Scheduler;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;
use std::{future, thread};
use tokio::sync::{Notify, mpsc};
use tokio::time::{self, Instant};

const STATUS_EVERY: Duration = Duration::from_secs(5);
/// A device waits when this many of its shares or reports have not been taken yet.
const BACKLOG: usize = 64;

/// Mines until a signal comes, a limit of `until` is reached, or mining is no longer possible.
/// `pool` is asked only once there are devices.
pub fn run(
    choice: Choice,
    settings: Settings,
    until: Until,
    pool: impl AsyncFnOnce(&[Device]) -> Result<stratum::Config>,
) -> Result<Outcome<Tally>> {
    runtime::with_devices(choice, &settings, async |devices, signal| {
        mine(devices, &settings, &pool(devices).await?, until, signal).await
    })
}

async fn mine(
    devices: &[Device],
    settings: &Settings,
    config: &stratum::Config,
    until: Until,
    signal: impl Future<Output = ()>,
) -> Result<Outcome<Tally>> {
    let scheduler = Arc::new(Scheduler::default());
    let ((news, incoming), (shares, found)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
    let mut gpu_threads = Vec::new();
    let (throttles, _) = crate::governor::start(devices, settings, false);
    for (device, throttle) in devices.iter().zip(throttles) {
        let (scheduler, news, shares) = (Arc::clone(&scheduler), news.clone(), shares.clone());
        let miner = Miner {
            device: device.clone(),
            settings: settings.clone(),
            throttle,
            scheduler,
            news,
            shares,
        };
        let thread = thread::Builder::new().name(device.to_string()).spawn(move || miner.run())?;
        gpu_threads.extend((!device.is_cpu()).then_some(thread));
    }

    log::line(format_args!("Connecting to {}", config.address));
    let (report, has_enough) = (RefCell::new(Report::new(devices)), Notify::new());
    let is_done =
        || until.shares.is_some_and(|shares| report.borrow().tally.accepted >= shares.get());
    let pool = stratum::run(config, found, |event| {
        match &event {
            stratum::Event::Job(job) => scheduler.set(Some(Arc::clone(job))),
            stratum::Event::Lost { .. } => scheduler.set(None),
            _ => {}
        }
        if !is_done() {
            report.borrow_mut().handle_pool(event);
        }
        if is_done() {
            has_enough.notify_one();
        }
    });
    let result = tokio::select! {
        () = signal => Ok(()),
        () = has_enough.notified() => Ok(()),
        error = pool => Err(error),
        result = watch(incoming, &report, until.seconds) => result,
    };

    let tally = report.into_inner().tally.close();
    // The channels are closed by now. Each thread kills its worker as it ends.
    settings.supervision.stop.set();
    gpu_threads.into_iter().for_each(|thread| drop(thread.join()));
    Ok(Outcome { summary: tally, result })
}

/// Passes the devices' news to the report, until none of them is left or `limit` has passed since
/// the first was ready.
async fn watch(
    mut incoming: mpsc::Receiver<(usize, miner::News)>,
    report: &RefCell<Report>,
    limit: Option<Duration>,
) -> Result<()> {
    let mut status = time::interval_at(Instant::now() + STATUS_EVERY, STATUS_EVERY);
    status.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    let mut deadline = None;
    loop {
        let time_is_up = async move {
            match deadline {
                Some(deadline) => time::sleep_until(deadline).await,
                None => future::pending().await,
            }
        };
        tokio::select! {
            Some((device, news)) = incoming.recv() => {
                if matches!(news, miner::News::Status(Status::Ready(_))) {
                    deadline = deadline.or(limit.map(|limit| Instant::now() + limit));
                }
                report.borrow_mut().handle_device(device, news)?;
            }
            _ = status.tick() => report.borrow_mut().status(),
            () = time_is_up => {
                return report.borrow().why_no_work().map_or(Ok(()), |why| Err(anyhow!("{why}")));
            }
        }
    }
}
