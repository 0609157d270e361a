//! What a rig is to be doing, and with which settings. The page, the API and the signals change it.

use super::plan::Plan;
use crate::cli::{self, ConfigFiles, RigRequest, config};
use crate::run::{self, Finished, RunOptions, Setup};
use crate::views::Link;
use crate::views::web::{Report, Task};
use adit_engine::algorithm::Algorithm;
use adit_engine::device::{Device, Inventory};
use adit_engine::governor::Sensors;
use adit_engine::run::{Command, Counts};
use anyhow::{Context, Result, bail};
use std::cell::{RefCell, RefMut};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tracing::{info, warn};

/// A run that fails this soon after a reload goes back to the settings before it.
const PROBATION: Duration = Duration::from_secs(60);
/// The flags that do not concern a run.
const PROCESS_FLAGS: [&str; 5] =
    ["log-file", "log-file-size", "sharelog", "debug", "protocol-dump"];
/// The flags that a run which reads the sensors can change without a restart.
const LIMIT_FLAGS: [&str; 6] = [
    "temp-target",
    "temp-cutoff",
    "temp-hysteresis",
    "min-charge",
    "pause-on-battery",
    "allow-battery",
];

pub struct Rig {
    /// The command line, which a reload reads again.
    arguments: Vec<OsString>,
    files: ConfigFiles,
    /// The sensors, which are read all the time if there is a page.
    pub sensors: Option<Sensors>,
    pub is_in_app: bool,
    state: RefCell<State>,
    interruption: Notify,
}

pub struct State {
    pub plan: Plan,
    pub task: Task,
    /// What follows a tool.
    pub task_after_tool: Task,
    /// Whether the user has paused mining. That outlasts a restart of the run.
    pub is_paused: bool,
    /// The devices that are paused in the run, whoever has paused them. That outlasts a restart too.
    paused_devices: Vec<usize>,
    /// Whether there has been mining, so that a lone `--sched-start` has had its effect.
    pub has_mined: bool,
    /// The config files that the settings were read from, or have been saved in.
    sources: Vec<PathBuf>,
    pub is_exiting: bool,
    /// Whether the task that is under way has to end.
    pub is_interrupted: bool,
    /// The run that is under way, until it is interrupted.
    link: Option<Weak<dyn Link>>,
    /// The settings before the last reload, and when that was.
    before_reload: Option<(Plan, Instant)>,
    pub counts: Counts,
    pub problem: Option<String>,
    pub report: Option<Report>,
    pub inventory: Option<Rc<Inventory>>,
    pub has_unsaved_changes: bool,
}

impl State {
    pub fn link(&self) -> Option<Rc<dyn Link>> {
        self.link.as_ref()?.upgrade()
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        (self.is_paused, self.paused_devices) = (is_paused, Vec::new());
        self.send_pauses();
    }

    fn send_pauses(&self) {
        let Some(link) = self.link() else { return };
        for &device in link.snapshot().stats.devices.keys() {
            let is_paused = self.is_paused || self.paused_devices.contains(&device);
            link.send(Command::SetPaused { device, is_paused });
        }
    }
}

impl Rig {
    pub fn new(
        arguments: &[OsString],
        files: ConfigFiles,
        plan: Plan,
        task: Task,
        sensors: Option<Sensors>,
        is_in_app: bool,
    ) -> Self {
        let state = State {
            plan,
            task,
            task_after_tool: Task::Idle,
            is_paused: false,
            paused_devices: Vec::new(),
            has_mined: false,
            sources: files.to_read(),
            is_exiting: false,
            is_interrupted: false,
            link: None,
            before_reload: None,
            counts: Counts::default(),
            problem: None,
            report: None,
            inventory: None,
            has_unsaved_changes: false,
        };
        let (arguments, interruption) = (arguments.into(), Notify::new());
        Self { arguments, files, sensors, is_in_app, state: state.into(), interruption }
    }

    /// The state, brought up to date with the run.
    pub fn state(&self) -> RefMut<'_, State> {
        let mut state = self.state.borrow_mut();
        if let Some(run) = state.link().map(|link| link.snapshot()) {
            state.counts = run.stats.counts;
            if state.task == Task::Mine {
                state.plan.take_pools_from(&run);
                let paused =
                    run.stats.devices.iter().filter(|(_, device)| device.throttle.is_paused);
                state.paused_devices = paused.map(|(&number, _)| number).collect();
                state.has_mined |= run.stats.hashes() > 0;
            }
        }
        state
    }

    pub fn has_config(&self) -> bool {
        !self.files.to_read().is_empty()
    }

    pub fn has_page(&self) -> bool {
        self.sensors.is_some()
    }

    /// Ends the task that is under way, and has `task` follow it.
    pub fn switch_to(&self, task: Task) {
        let mut state = self.state();
        (state.task, state.is_interrupted, state.link, state.problem) = (task, true, None, None);
        self.interruption.notify_one();
    }

    pub fn exit(&self) {
        self.state().is_exiting = true;
        self.switch_to(Task::Idle);
    }

    /// Waits until the task that is under way has to end.
    pub async fn interrupted(&self) {
        while !self.state.borrow().is_interrupted {
            self.interruption.notified().await;
        }
    }

    /// Makes one run, which ends early if its task is interrupted. An error means that it could not begin.
    pub async fn run(
        &self,
        algorithm: &impl Algorithm,
        setup: &Setup,
        options: impl AsyncFnOnce(&[Device]) -> Result<RunOptions>,
    ) -> Result<Finished> {
        let options = async |devices: &[Device]| {
            let options = options(devices).await?;
            // The link to the page has to stay in sight.
            let has_dashboard = options.has_dashboard && !self.has_page();
            Ok(RunOptions { sensors: self.sensors.clone(), has_dashboard, ..options })
        };
        run::mine(algorithm, setup, self.interrupted(), options, |link| self.handle_start(link))
            .await
    }

    /// Gives a run that has just begun its pools, and what has changed while it looked for its devices.
    fn handle_start(&self, weak: Weak<dyn Link>) {
        let (state, link) = (&mut *self.state(), weak.upgrade().expect("the run has just begun"));
        if state.is_interrupted {
            return;
        }
        state.link = Some(weak);
        state.plan.send_limits(&*link);
        if state.task == Task::Mine {
            state.send_pauses();
            state.plan.send_pools(&*link);
        }
    }

    /// Puts other settings in force. Pools and limits change within the run, and all else restarts it.
    pub fn adopt(&self, plan: Plan) {
        let mut state = self.state();
        let live = [&PROCESS_FLAGS[..], if self.has_page() { &LIMIT_FLAGS } else { &[] }].concat();
        let needs_restart = plan.flags.without(&live) != state.plan.flags.without(&live);
        let is_mining = state.task == Task::Mine;
        state.before_reload = None;
        let is_rescheduled = plan.flags.text("sched-start") != state.plan.flags.text("sched-start");
        if is_mining && (needs_restart || !plan.has_usable_pool()) {
            drop(state);
            self.switch_to(if plan.has_usable_pool() { Task::Mine } else { Task::Idle });
            state = self.state();
        }
        state.has_mined &= !is_rescheduled;
        // The change may be the remedy.
        state.problem = None;
        state.plan = plan;
        if let Some(link) = state.link() {
            state.plan.send_limits(&*link);
            if is_mining {
                state.plan.send_pools(&*link);
            }
        }
    }

    /// Reads the command line and its config files again.
    pub fn reload(&self) {
        let reload = || {
            let request = cli::parse(self.arguments.clone())?;
            let RigRequest { flags, pools, .. } = request.rig;
            let (mut plan, before) = (Plan::new(flags, pools)?, self.state().plan.clone());
            plan.keep_ids_of(&before);
            let changed = plan.flags.differences(&before.flags);
            if self.state().task == Task::Mine {
                plan.check_pools()?;
            }
            request.cli.apply_to_process(&request.command)?;
            if ["web", "web-token-file"]
                .iter()
                .any(|name| plan.flags.text(name) != before.flags.text(name))
            {
                warn!("the page's address and token change only when adit is started again");
            }
            // Settings from a reload that have not yet done any work are none to go back to.
            let older =
                self.state().before_reload.take().filter(|(_, when)| when.elapsed() < PROBATION);
            let has_worked =
                self.state().link().is_some_and(|link| link.snapshot().stats.hashes() > 0);
            let before = older.filter(|_| !has_worked).map_or(before, |(plan, _)| plan);
            self.adopt(plan);
            let mut state = self.state();
            state.before_reload = Some((before, Instant::now()));
            state.sources = self.files.to_read();
            if std::mem::take(&mut state.has_unsaved_changes) {
                warn!(
                    "what was changed on the page had not been saved, so the reload has undone it"
                );
            }
            anyhow::Ok(changed)
        };
        match reload() {
            Ok(_) if !self.has_config() => {}
            Ok(changed) if changed.is_empty() => info!("The config has been reloaded"),
            Ok(changed) => {
                info!("The config has been reloaded, which changes {}", changed.join(", "))
            }
            Err(why) => warn!("the config was not reloaded, so the old settings stay: {why:#}"),
        }
    }

    /// Goes back to the settings before a reload that has just been made, and says whether it has.
    pub fn undo_reload(&self, why: &anyhow::Error) -> bool {
        let mut state = self.state();
        let recent = state
            .before_reload
            .take()
            .filter(|(plan, when)| when.elapsed() < PROBATION && plan.has_usable_pool());
        let Some((plan, _)) = recent else { return false };
        warn!("the new config does not work, so the old settings are back: {why:#}");
        state.plan = plan;
        true
    }

    /// The file that the settings are saved in, unless another is named.
    pub fn config_path(&self, plan: &Plan) -> Result<PathBuf> {
        let usual = match self.has_page() || plan.flags.has("bitecoin") {
            true => config::page_path(),
            false => config::cgminer_path(),
        };
        match &self.files.named[..] {
            [] => usual.context("there is no home folder to save the settings in"),
            [file] => Ok(file.clone()),
            _ => bail!(
                "the settings come from several config files, so none of them can take them all"
            ),
        }
    }

    /// Returns the whole path of the file.
    pub fn save(&self, path: Option<&Path>) -> Result<PathBuf> {
        let mut state = self.state();
        let file = path.map_or_else(|| self.config_path(&state.plan), |path| Ok(path.into()))?;
        let file =
            cli::save::write(&file, &state.plan.flags, &state.plan.listed(), &state.sources)?;
        if !state.sources.contains(&file) {
            state.sources.push(file.clone());
        }
        state.has_unsaved_changes &= path.is_some();
        Ok(file)
    }
}
