//! Plays on an exchange: a solver for each device, and the client on the main thread.

use super::board::Board;
use super::scoreboard::Scoreboard;
use super::solver::differences::DifferenceCache;
use super::solver::{self, Solver};
use crate::cli::Until;
use crate::device::supervisor::{Status, supervise};
use crate::device::{Bitecoin, Choice, Device, DeviceStatuses, Settings};
use crate::net::Trust;
use crate::runtime::{self, AfterRun, Outcome};
use crate::{governor, log, stderr};
use adit_common::fault::Fault;
use adit_common::{store, text, threads};
use adit_protocol::exchange::Config;
use adit_protocol::exchange::session::Event;
use anyhow::{Result, anyhow};
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;
use std::{future, thread};
use tokio::sync::{Notify, mpsc};

/// Plays until a signal comes, a limit of `until` is reached, or playing is no longer possible.
/// `exchange` is asked only once a device is ready, so that no round starts without one.
pub fn run(
    choice: Choice,
    settings: Settings,
    until: Until,
    trust: &Trust,
    exchange: impl AsyncFnOnce() -> Result<Config>,
) -> Result<Outcome<Scoreboard>> {
    stderr::start_writer()?;
    runtime::with_devices(choice, &settings, async |devices, signal| {
        let (board, mut device_statuses) =
            (Arc::new(Board::default()), DeviceStatuses::new(devices));
        let (statuses, mut incoming) = mpsc::unbounded_channel();
        let gpu_threads = start_solvers(devices, &settings, &board, &statuses)?;

        let (scoreboard, is_ready) = (RefCell::new(Scoreboard::default()), Notify::new());
        let watch = async {
            while let Some((number, status)) = incoming.recv().await {
                device_statuses.handle(number, &status)?;
                if matches!(status, Status::Ready(_)) {
                    is_ready.notify_one();
                }
            }
            Ok(())
        };
        let game = async {
            is_ready.notified().await;
            play(&exchange().await?, trust, until, &board, &scoreboard).await
        };
        let result = tokio::select! {
            () = signal => Ok(()),
            result = watch => result,
            result = game => result,
        };
        // Each thread kills its worker as it ends.
        settings.supervision.stop.set();
        gpu_threads.into_iter().for_each(|thread| drop(thread.join()));
        let summary = Some(scoreboard.into_inner()).filter(|scoreboard| scoreboard.rounds() > 0);
        Ok(Outcome { summary, result: result.map(|()| AfterRun::Exit) })
    })
}

/// Gives the threads of the GPUs.
fn start_solvers(
    devices: &[Device],
    settings: &Settings,
    board: &Arc<Board>,
    statuses: &mpsc::UnboundedSender<(usize, Status)>,
) -> Result<Vec<thread::JoinHandle<()>>> {
    let (openings, stop) = (Arc::clone(board), settings.supervision.stop.clone());
    threads::spawn("openings", move || {
        openings.contests(&stop).for_each(|contest| solver::open(&contest));
    })?;

    let (cache, mut gpu_threads) =
        (Arc::new(DifferenceCache::open(store::cache_folder())), Vec::new());
    let (throttles, _) = governor::start(devices, settings, false)?;
    for (seat, (device, throttle)) in devices.iter().cloned().zip(throttles).enumerate() {
        let (is_gpu, seat) = (!device.is_cpu(), (seat, devices.len()));
        let (settings, board, cache, statuses) =
            (settings.clone(), Arc::clone(board), Arc::clone(&cache), statuses.clone());
        let thread = threads::spawn(&device.to_string(), move || {
            // Nobody listens once the program is stopping.
            let tell = |status| drop(statuses.send((device.number, status)));
            supervise::<Bitecoin>(&device, &settings, &tell, None::<fn(_) -> _>, |device, time| {
                let mut solver = Solver::new(&cache, seat);
                let started = Instant::now();
                for contest in board.contests(&settings.supervision.stop) {
                    solver.solve(device, &contest, throttle.duty())?;
                    if started.elapsed() >= time {
                        return Ok(());
                    }
                }
                Err(Fault::Stopped)
            });
        })?;
        gpu_threads.extend(is_gpu.then_some(thread));
    }
    Ok(gpu_threads)
}

async fn play(
    config: &Config,
    trust: &Trust,
    until: Until,
    board: &Board,
    scoreboard: &RefCell<Scoreboard>,
) -> Result<()> {
    log::line(format_args!("Connecting to {}", config.address));
    let (has_enough, last_loss) = (Notify::new(), RefCell::new(None));
    let client = crate::net::exchange::run(config, trust, |event| match event {
        Event::Joined { exchange, round_trip } => {
            let (Config { address, name, .. }, trip) =
                (config, text::span(round_trip.as_secs_f64()));
            log::line(format_args!(
                "Exchange {address} ({exchange}): joined as {name}, round trip {trip}"
            ));
            last_loss.take();
        }
        Event::Begun(contest) => board.post(contest),
        Event::Ended(ending) => {
            log::line(scoreboard.borrow_mut().add(&ending));
            if until.shares.is_some_and(|rounds| scoreboard.borrow().rounds() >= rounds.get()) {
                has_enough.notify_one();
            }
        }
        Event::Lost { why, retry_in } => {
            log::line(format_args!(
                "Exchange {why}. Connecting again in {}",
                text::span(retry_in.as_secs_f64())
            ));
            last_loss.replace(Some(why));
        }
    });
    let time_is_up = async {
        match until.seconds {
            Some(seconds) => tokio::time::sleep(seconds).await,
            None => future::pending().await,
        }
    };
    tokio::select! {
        biased;
        () = has_enough.notified() => Ok(()),
        () = time_is_up => match last_loss.take().filter(|_| scoreboard.borrow().rounds() == 0) {
            Some(why) => Err(anyhow!("played no round: {why}")),
            None => Ok(()),
        },
        error = client => Err(error),
    }
}
