//! Mining. Data moves one way: pool, job, scheduler, device, candidates, CPU check, pool.

pub mod clients;
pub mod device_threads;
pub mod health;
pub mod hours;
pub mod miner;
pub mod pools;
pub mod report;
pub mod rig;
pub mod scheduler;
pub mod solve;
pub mod stats;

pub use health::Trouble;
pub use hours::Hours;
pub use pools::{Pool, Strategy};
pub use rig::Rig;
pub use stats::{Counts, DeviceStats, State};

use crate::cli::Until;
use crate::dashboard::Dashboard;
use crate::device::supervisor::Status;
use crate::device::{Choice, Device, Settings};
use crate::net::Trust;
use crate::runtime::{self, AfterRun, Outcome};
use crate::{api, log, stderr};
use adit_protocol::upstream::{self, Upstream};
use anyhow::{Result, bail};
use clients::Clients;
use device_threads::DeviceThreads;
use hours::Due;
use miner::News;
use report::Report;
use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::time;

/// At the end of a run, the devices get this long to hand over what they have found.
const HANDOVER_LIMIT: Duration = Duration::from_secs(2);
/// While the devices wait for a congested pool, it is looked at this often.
const CONGESTION_POLL: Duration = Duration::from_millis(5);
/// How often the clock and the keys are looked at.
const TICK: Duration = Duration::from_millis(100);

/// All that the user has said of a run, but for its devices.
pub struct RunOptions {
    /// Each with its quota, by priority.
    pub upstreams: Vec<(Upstream, u32)>,
    pub options: upstream::Options,
    pub trust: Trust,
    pub strategy: Strategy,
    pub until: Until,
    pub hours: Hours,
    pub status_every: Duration,
    pub is_quiet: bool,
    pub has_dashboard: bool,
    pub servers: api::Config,
}

/// Mines until a signal comes, a limit is reached, or mining is no longer possible.
/// `orders` is asked only once there are devices.
pub fn run(
    choice: Choice,
    settings: Settings,
    orders: impl AsyncFnOnce(&[Device]) -> Result<RunOptions>,
) -> Result<Outcome<Rig>> {
    stderr::start_writer()?;
    runtime::with_devices(choice, &settings, async |devices, mut signal| {
        let orders = orders(devices).await?;
        let servers = orders.servers.bind().await?;
        let mut dashboard = orders.has_dashboard.then(Dashboard::open).transpose()?;
        let mut threads =
            DeviceThreads::start(devices, &settings, dashboard.is_some() || servers.is_any())?;
        threads.controls.scheduler.start_anywhere();
        let report = Report::new(orders.is_quiet, orders.status_every);
        let mut rig = Rig::new(
            devices,
            threads.controls.clone(),
            orders.strategy,
            orders.options.clone(),
            report,
        );
        rig.share_limit = orders.until.shares;
        for (upstream, quota) in &orders.upstreams {
            rig.pools.add(upstream.clone(), *quota);
        }

        let (rig, tasks) = (Rc::new(RefCell::new(rig)), tokio::task::LocalSet::new());
        let mine = async {
            let mut clients = Clients::new(Rc::clone(&rig), orders.trust.clone());
            let result = tokio::select! {
                biased;
                () = &mut signal => Ok(AfterRun::Exit),
                result = watch(&orders, &rig, &mut threads, &mut clients, &mut dashboard) => result,
                () = servers.serve(&rig) => Ok(AfterRun::Exit),
            };
            let mut winding_down = pin!(wind_down(&rig, &mut threads, clients));
            // A signal that comes now overrules a restart.
            tokio::select! {
                () = &mut winding_down => result,
                () = signal, if matches!(result, Ok(AfterRun::Restart)) => {
                    winding_down.await;
                    Ok(AfterRun::Exit)
                }
            }
        };
        let result = tasks.run_until(mine).await;
        drop((tasks, dashboard, threads));
        let rig = Rc::into_inner(rig).expect("its tasks have ended").into_inner();
        Ok(Outcome { summary: Some(rig).filter(|rig| rig.stats.hashes() > 0), result })
    })
}

/// Follows the devices and the clock, until something ends the run.
async fn watch(
    orders: &RunOptions,
    rig: &RefCell<Rig>,
    threads: &mut DeviceThreads,
    clients: &mut Clients,
    dashboard: &mut Option<Dashboard>,
) -> Result<AfterRun> {
    let (mut ticks, mut hours) = (time::interval(TICK), orders.hours);
    ticks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    let (mut first_ready, mut last_status) = (None::<Instant>, Instant::now());
    loop {
        let must_hold = rig.borrow().must_hold_shares();
        tokio::select! {
            biased;
            _ = ticks.tick() => {}
            Some((device, news)) = threads.news.recv() => {
                if matches!(news, News::Status(Status::Ready(_))) {
                    first_ready.get_or_insert_with(Instant::now);
                }
                rig.borrow_mut().handle_news(device, news)?;
                continue;
            }
            Some((pool, share)) = threads.shares.recv(), if !must_hold => {
                clients.submit(pool, share);
                continue;
            }
            () = time::sleep(CONGESTION_POLL), if must_hold => continue,
        }

        clients.follow_rig();
        let rig = &mut *rig.borrow_mut();
        let due = hours.due(jiff::Zoned::now().time());
        if std::mem::replace(&mut rig.is_off_hours, due == Due::Wait) != rig.is_off_hours {
            log::line(if rig.is_off_hours {
                "Waiting for --sched-start"
            } else {
                "It is time to mine"
            });
        }
        // The only copy of a block has to be in the terminal's scrollback, and not in a passing view.
        dashboard.take_if(|_| log::holds_vital_line());
        if let Some(dashboard) = dashboard {
            dashboard.tick(rig);
        }
        rig.schedule();
        if last_status.elapsed() >= orders.status_every {
            last_status = Instant::now();
            rig.report.status(&rig.pools, &rig.stats);
        }

        let is_time_up = first_ready
            .zip(orders.until.seconds)
            .is_some_and(|(ready, limit)| ready.elapsed() >= limit);
        let last_loss = rig.report.last_loss.as_deref();
        if let Some(then) = rig.ending {
            return Ok(then);
        } else if rig.pools.have_all_given_up() {
            bail!("{}", last_loss.unwrap_or("no pool is left"));
        } else if is_time_up && !rig.has_had_a_job {
            bail!("got no work from the pool: {}", last_loss.unwrap_or("it sent no job"));
        } else if is_time_up || due == Due::End {
            return Ok(AfterRun::Exit);
        }
    }
}

/// Stops the devices, and sees to it that every block that they have found is saved.
async fn wind_down(rig: &RefCell<Rig>, threads: &mut DeviceThreads, clients: Clients) {
    rig.borrow_mut().ending.get_or_insert(AfterRun::Exit);
    rig.borrow_mut().schedule();
    clients.stop();
    threads.stop();
    // Only a node's client takes shares now. A scan at a large N may take long, and is not waited for.
    let deadline = time::Instant::now() + HANDOVER_LIMIT;
    while clients.has_node()
        && let Ok(Some((pool, share))) = time::timeout_at(deadline, threads.shares.recv()).await
    {
        clients.submit(pool, share);
    }
    threads.shares.close();
    while let Ok((pool, share)) = threads.shares.try_recv() {
        clients.submit(pool, share);
    }
    clients.finish().await;
}
