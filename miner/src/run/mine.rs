//! A mining run, from the search for devices to the last block that is saved.

use super::clients::Clients;
use super::devices::{RunningDevices, Setup, with_devices};
use super::hours::{Due, Hours};
use super::options::RunOptions;
use super::shared_engine::SharedEngine;
use crate::output::log;
use crate::views::Link;
use crate::views::api::Servers;
use crate::views::dashboard::Dashboard;
use crate::views::log::LogView;
use crate::views::summary::Summary;
use adit_engine::algorithm::Algorithm;
use adit_engine::device::Device;
use adit_engine::governor::Sensors;
use adit_engine::run::{AfterRun, Command, Engine};
use anyhow::Result;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};
use tokio::time;

/// At the end of a run, the devices get this long to hand over what they have found.
const HANDOVER_LIMIT: Duration = Duration::from_secs(2);

/// While the devices wait for a congested pool, it is looked at this often.
const CONGESTION_POLL: Duration = Duration::from_millis(5);

/// How often the clock and the keys are looked at.
const TICK: Duration = Duration::from_millis(100);

/// What a run has done, and how it has ended.
pub struct Finished {
    /// This is `None` if no work was finished.
    pub summary: Option<String>,
    /// How long the devices were at work.
    pub seconds: f64,
    pub result: Result<AfterRun>,
}

/// Mines until `interruption` ends, a limit is reached, or mining is no longer possible. `options` is called
/// once the devices are known, and `on_start` once there is an engine. An error means that the run
/// could not begin.
pub async fn mine<A: Algorithm>(
    algorithm: &A,
    setup: &Setup,
    interruption: impl Future<Output = ()>,
    options: impl AsyncFnOnce(&[Device]) -> Result<RunOptions>,
    on_start: impl FnOnce(Weak<dyn Link>),
) -> Result<Finished> {
    let finished = with_devices(setup, interruption, async |devices, interruption| {
        let mut options = options(devices).await?;
        let servers = Servers::bind(&options.servers).await?;
        let dashboard = options.has_dashboard.then(Dashboard::open).transpose()?;
        let wants_sensors = dashboard.is_some() || servers.is_any();
        let sensors = (options.sensors.take())
            .or_else(|| wants_sensors.then(|| Sensors::watch(&setup.settings.drivers)));
        let running = RunningDevices::start(algorithm, devices, &setup.settings, sensors)?;
        let controls = running.threads.controls.clone();
        let engine = Engine::new(A::NAME, devices, controls, options.rules, Instant::now());
        let engine = Rc::new(SharedEngine::new(engine, LogView::new(options.is_quiet)));
        on_start(Rc::<SharedEngine>::downgrade(&engine));
        Ok(run_to_the_end(engine, options, running, servers, dashboard, interruption).await)
    })
    .await?;
    Ok(finished.unwrap_or(Finished { summary: None, seconds: 0.0, result: Ok(AfterRun::Exit) }))
}

async fn run_to_the_end(
    engine: Rc<SharedEngine>,
    options: RunOptions,
    mut devices: RunningDevices,
    servers: Servers,
    mut dashboard: Option<Dashboard>,
    interruption: impl Future<Output = ()>,
) -> Finished {
    for (upstream, quota) in options.upstreams {
        engine.send(Command::AddPool { upstream: Box::new(upstream), quota });
    }
    let mine = async {
        let mut clients = Clients::new(Rc::clone(&engine), options.trust);
        let result = tokio::select! {
            biased;
            () = interruption => Ok(AfterRun::Exit),
            result = watch(&engine, options.hours, &mut devices, &mut clients, &mut dashboard) => result,
            () = servers.serve(&*engine) => Ok(AfterRun::Exit),
        };
        wind_down(&engine, &mut devices, clients).await;
        result
    };
    let result = tokio::task::LocalSet::new().run_until(mine).await;
    drop((dashboard, devices));

    let run = engine.snapshot();
    let scoreboard = Rc::into_inner(engine).expect("its tasks have ended").into_log().scoreboard;
    let summary = if run.plays_rounds() {
        (scoreboard.rounds() > 0).then(|| scoreboard.to_string())
    } else {
        (run.stats.hashes() > 0).then(|| Summary(&run).to_string())
    };
    if summary.is_none() && matches!(result, Ok(AfterRun::Exit)) {
        tracing::info!(
            "There is nothing to sum up, since the run ended before any work was finished"
        );
    }
    Finished { summary, seconds: run.stats.seconds(), result }
}

/// Passes reports and ticks to the engine, and shares to the pools, until the run ends.
async fn watch(
    engine: &SharedEngine,
    mut hours: Hours,
    devices: &mut RunningDevices,
    clients: &mut Clients,
    dashboard: &mut Option<Dashboard>,
) -> Result<AfterRun> {
    let mut ticks = time::interval(TICK);
    ticks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        let (outcome, must_hold) =
            engine.update(|engine, _| (engine.outcome(), engine.must_hold_shares()));
        if let Some(outcome) = outcome {
            return Ok(outcome?);
        }
        tokio::select! {
            biased;
            () = engine.ending() => {}
            _ = ticks.tick() => {
                engine.send(match hours.due(jiff::Zoned::now().time()) {
                    Due::End => Command::End(AfterRun::Exit),
                    due => Command::SetOffHours(due == Due::Wait),
                });
                engine.update(Engine::handle_tick);
                // The only copy of a block has to reach the terminal's scrollback, so the dashboard closes.
                dashboard.take_if(|_| log::holds_vital_line());
                if let Some(dashboard) = dashboard {
                    dashboard.tick(engine);
                }
            }
            Some((device, report)) = devices.reports.recv() => {
                engine.update(|engine, now| engine.handle_report(device, report, now));
            }
            Some((pool, share)) = devices.shares.recv(), if !must_hold => clients.submit(pool, share),
            () = time::sleep(CONGESTION_POLL), if must_hold => {}
        }
        clients.follow_engine();
    }
}

/// Stops the devices, and sees to it that every block that they have found is saved.
async fn wind_down(engine: &SharedEngine, devices: &mut RunningDevices, clients: Clients) {
    engine.send(Command::End(AfterRun::Exit));
    clients.stop();
    devices.stop();
    // Only a node's client takes shares now. A scan at a large N may take long, and is not waited for.
    let deadline = time::Instant::now() + HANDOVER_LIMIT;
    while clients.has_node()
        && let Ok(Some((pool, share))) = time::timeout_at(deadline, devices.shares.recv()).await
    {
        clients.submit(pool, share);
    }
    devices.shares.close();
    while let Ok((pool, share)) = devices.shares.try_recv() {
        clients.submit(pool, share);
    }
    clients.finish().await;
}
