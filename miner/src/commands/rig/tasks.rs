//! Does one task after another, beside the page, the app and the signals.

use super::plan::Plan;
use super::state::Rig;
use super::{app, demo, tool};
use crate::cli::{self, Cli, Demo, RigRequest};
use crate::net::unblock;
use crate::output::stderr;
use crate::output::stdout::print;
use crate::run::signal::{Signal, Signals};
use crate::run::{Finished, Setup};
use crate::views::web::{Page, Report, Task, Tool};
use adit_bitecoin::Bitecoin;
use adit_common::threads;
use adit_engine::governor::Sensors;
use adit_engine::run::AfterRun;
use adit_engine::sensors::AppFeed;
use adit_scrypt::Scrypt;
use adit_shared::scrypt::NFactor;
use anyhow::Result;
use std::convert::Infallible;
use std::ffi::OsString;
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use tracing::{info, warn};

/// The page's demo is long enough to draw a line.
const PAGE_DEMO: [&str; 2] = ["--seconds=30", "--round-seconds=2"];

/// `demo` is the command's own, if it is `adit demo`.
pub fn run(
    arguments: &[OsString],
    request: RigRequest,
    demo: Option<Box<Demo>>,
    is_in_app: bool,
) -> Result<()> {
    let RigRequest { flags, pools, files, starts_idle } = request;
    let plan = Plan::new(flags, pools)?;
    let task = match demo {
        Some(_) => Task::Tool(Tool::Demo),
        None if starts_idle => Task::Idle,
        None => plan.check_pools().map(|()| Task::Mine)?,
    };
    let Cli { mine, devices, .. } = plan.flags.parse()?;
    let Setup { choice, settings } = devices.resolve()?;
    stderr::start_writer()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let signals = Signals::listen()?;
        let page = match mine.run.web {
            Some(address) => {
                Some(Page::bind(address, mine.run.web_token_file.as_deref(), is_in_app).await?)
            }
            None => None,
        };
        let feed = is_in_app.then(AppFeed::default);
        let sensors = page.as_ref().map(|_| match &feed {
            Some(feed) => Sensors::in_app(feed.clone(), &settings.drivers),
            None => Sensors::watch(&settings.drivers),
        });
        let rig = &Rc::new(Rig::new(arguments, files, plan, task, sensors, is_in_app));
        let serve = async {
            let Some(page) = &page else { return pending().await };
            let list_devices = async {
                let drivers = settings.drivers.clone();
                let inventory = unblock("listing", move || choice.discover(&drivers)).await?;
                rig.state().inventory = Some(inventory.into());
                pending().await
            };
            tokio::select! {
                never = page.serve(&**rig) => Ok(never),
                result = list_devices => result,
                result = app::converse(rig, feed, &page.link) => result,
            }
        };
        let result = tokio::select! {
            biased;
            never = obey(signals, rig) => match never {},
            result = do_tasks(rig, demo) => result,
            Err::<Infallible, anyhow::Error>(error) = serve => Err(error),
        };
        settings.stop().set();
        result
    })
}

async fn obey(mut signals: Signals, rig: &Rig) -> Infallible {
    loop {
        match signals.next(|| rig.has_config()).await {
            Signal::Reload if !rig.state().is_exiting => rig.reload(),
            _ => rig.exit(),
        }
    }
}

/// The program ends with the demo that it was started for, unless the page has stopped that.
async fn do_tasks(rig: &Rc<Rig>, mut own_demo: Option<Box<Demo>>) -> Result<()> {
    let mut is_first = true;
    while !rig.state().is_exiting {
        rig.state().is_interrupted = false;
        let task = rig.state().task;
        let run = match (task, &own_demo) {
            (Task::Mine, _) => Some(mine_or_practise(rig, None).await),
            (Task::Tool(Tool::Demo), Some(demo)) => Some(mine_or_practise(rig, Some(demo)).await),
            (Task::Tool(tool), _) => {
                run_tool(rig, tool).await;
                None
            }
            (Task::Idle, _) => {
                rig.interrupted().await;
                None
            }
        };
        // A mistake on the command line ends the program, page or no page.
        let is_fatal =
            !rig.has_page() || std::mem::take(&mut is_first) && matches!(run, Some(Err(_)));
        let is_interrupted = rig.state().is_interrupted;
        match run.map(|finished| conclude(finished?, rig.is_in_app)) {
            Some(Ok(AfterRun::Exit)) if !is_interrupted => break,
            Some(Ok(AfterRun::Restart)) if !is_interrupted => {
                info!("Restarting");
                rig.state().set_paused(false);
                rig.reload();
                continue;
            }
            // The run that has failed was being replaced anyway.
            Some(Err(why)) if is_interrupted && !rig.state().is_exiting => warn!("{why:#}"),
            Some(Err(why)) if rig.undo_reload(&why) => {}
            Some(Err(why)) if is_fatal => return Err(why),
            Some(Err(why)) => {
                let why = format!("{:#}", cli::explain(why));
                warn!("mining has stopped: {why}");
                if !is_interrupted {
                    rig.switch_to(Task::Idle);
                    rig.state().problem = Some(why);
                }
            }
            Some(Ok(_)) | None => {}
        }
        own_demo = None;
    }
    Ok(())
}

async fn run_tool(rig: &Rc<Rig>, tool: Tool) {
    let result = match tool {
        Tool::Demo => practise(rig).await,
        Tool::Compare => tool::run(rig, "compare").await,
        Tool::Bench => tool::run(rig, "bench").await,
    };
    let mut state = rig.state();
    if state.is_interrupted {
        return;
    }
    if let Some(Report { text, has_passed, .. }) = &mut state.report {
        *has_passed = Some(result.is_ok());
        text.extend(result.err().map(|why| format!("{why:#}\n")));
    }
    let may_resume = state.plan.has_usable_pool();
    state.task = if may_resume { state.task_after_tool } else { Task::Idle };
}

/// The page's demo. Its summary is its report.
async fn practise(rig: &Rc<Rig>) -> Result<()> {
    let Finished { summary, result, .. } =
        mine_or_practise(rig, Some(&Demo::with_flags(&PAGE_DEMO))).await?;
    let mut state = rig.state();
    let is_interrupted = state.is_interrupted;
    if let Some(report) = state.report.as_mut().filter(|report| report.tool == Tool::Demo) {
        report.text = summary.clone().map_or(String::new(), |summary| summary + "\n");
    }
    result?;
    anyhow::ensure!(summary.is_some() || is_interrupted, "No work was done. The log says why.");
    Ok(())
}

/// An error means that the run could not begin.
async fn mine_or_practise(rig: &Rc<Rig>, demo: Option<&Demo>) -> Result<Finished> {
    let Cli { mine, devices, bitecoin: is_bitecoin, .. } = rig.state().plan.flags.parse()?;
    let scrypt = &Scrypt { nfactor: devices.nfactor().unwrap_or(NFactor::LITECOIN) };
    let setup = &devices.resolve()?;
    let bitecoin = || Bitecoin::new(setup.settings.cache_folder.clone());
    let Some(demo) = demo else {
        let mut options = mine.run_options(is_bitecoin)?;
        if rig.state().has_mined {
            options.hours = options.hours.without_lone_start();
        }
        if let Some(api) = &mut options.servers.api {
            let rig = Rc::clone(rig);
            api.save = Some(Rc::new(move |path| rig.save(path)));
        }
        return match is_bitecoin {
            true => rig.run(&bitecoin(), setup, async |_| Ok(options)).await,
            false => rig.run(scrypt, setup, async |_| Ok(options)).await,
        };
    };
    match is_bitecoin {
        true => demo::bitecoin(&bitecoin(), demo, rig, setup).await,
        false => demo::scrypt(scrypt, demo, rig, setup).await,
    }
}

/// Prints the summary of a run, however it ended. A reader that has stopped does not hold up the exit.
fn conclude(Finished { summary, result, .. }: Finished, is_in_app: bool) -> Result<AfterRun> {
    stderr::flush();
    // In the app, standard output has another use.
    let Some(summary) = summary.filter(|_| !is_in_app) else { return result };
    let (sender, printed) = mpsc::channel();
    let printer = threads::spawn("summary", move || drop(sender.send(print(summary))));
    let printed = printed.recv_timeout(stderr::READER_PATIENCE).unwrap_or(Ok(()));
    let then = result?;
    printer?;
    printed.map(|()| then)
}
