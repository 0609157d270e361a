//! The rig as the page sees it and steers it.

use super::plan::{Entry, Plan};
use super::pool_form;
use super::state::{Rig, State};
use crate::cli;
use crate::views::api::MAX_POOLS;
use crate::views::web::{self, Action, LimitsForm, Mistake, PoolForm, Report, Task, View};
use adit_bitecoin::Bitecoin;
use adit_engine::algorithm::Algorithm;
use adit_engine::device::{Choice, Inventory, Scope};
use adit_engine::governor::Sensors;
use adit_scrypt::Scrypt;
use tracing::subscriber::{NoSubscriber, with_default};
use tracing::{info, warn};

impl web::Rig for Rig {
    fn view(&self) -> View {
        let state = self.state();
        let State { plan, inventory, .. } = &*state;
        let devices_on =
            inventory.as_ref().and_then(|inventory| chosen(&plan.choice, inventory).ok());
        View {
            task: state.task,
            algorithm: algorithm(plan),
            run: state.link().map(|link| link.snapshot()),
            counts: state.counts,
            problem: state.problem.clone(),
            block_folder: plan.block_folder.clone(),
            pools: plan
                .pools
                .iter()
                .map(Entry::view)
                .map(|pool| web::PoolView {
                    id_in_run: pool.id_in_run.filter(|_| state.task == Task::Mine),
                    ..pool
                })
                .collect(),
            inventory: inventory.clone(),
            devices_on: devices_on.unwrap_or_default(),
            readings: self.sensors.as_ref().map(Sensors::readings).unwrap_or_default(),
            limits: LimitsForm {
                temp_target: plan.flags.text("temp-target"),
                temp_cutoff: plan.flags.text("temp-cutoff"),
                min_charge: plan.flags.text("min-charge"),
                pause_on_battery: plan.limits_for(0).pauses_on_battery,
            },
            default_limits: cli::default_limits(plan.flags.has("no-governor")),
            report: state.report.clone(),
            config: self.config_path(plan).ok(),
            has_unsaved_changes: state.has_unsaved_changes,
            is_in_app: self.is_in_app,
        }
    }

    fn act(&self, action: Action) -> Result<(), Mistake> {
        let (task, mut plan) = {
            let state = self.state();
            (state.task, state.plan.clone())
        };
        let mut edited = None;
        let news = match action {
            Action::Start => return self.start(task, plan),
            Action::Pause if task == Task::Mine => {
                info!("Paused from the page");
                self.state().set_paused(true);
                return Ok(());
            }
            Action::Pause => {
                return Err(Mistake::new("nothing is being mined, so nothing can be paused"));
            }
            Action::Stop => {
                self.stop();
                return Ok(());
            }
            Action::Run { .. } if matches!(task, Task::Tool(_)) => {
                return Err(Mistake::new("another test is running. Wait for it, or press Stop"));
            }
            Action::Run { tool } => {
                self.switch_to(Task::Tool(tool));
                let mut state = self.state();
                state.task_after_tool = task;
                state.report = Some(Report { tool, text: String::new(), has_passed: None });
                return Ok(());
            }
            Action::Save => {
                let path = self.save(None).map_err(Mistake::new)?;
                info!("The settings are saved in {}", path.display());
                return Ok(());
            }
            Action::AddPool { form, algorithm } => {
                plan.move_node_flags_into_pools();
                edited = Some(add_pool(&mut plan, &form, algorithm.as_deref())?);
                "A pool was added"
            }
            Action::EditPool { id, form } => {
                let place = place_of(id, &plan)?;
                plan.move_node_flags_into_pools();
                plan.pools[place].listed = pool_form::pool(&form, Some(&plan.pools[place]))?;
                edited = Some(place);
                "A pool was changed"
            }
            Action::MovePool { id, place } => {
                let entry = plan.pools.remove(place_of(id, &plan)?);
                plan.pools.insert(place.min(plan.pools.len()), entry);
                "The pools were reordered"
            }
            Action::RemovePool { id } => {
                plan.pools.remove(place_of(id, &plan)?);
                "A pool was removed"
            }
            Action::SetDevice { number, is_on } => {
                let inventory = self.state().inventory.clone();
                let inventory =
                    inventory.ok_or(Mistake::new("the devices have not been found yet"))?;
                set_device(&mut plan, &inventory, number, is_on)?;
                if is_on { "A device was turned on" } else { "A device was turned off" }
            }
            Action::SetLimits(form) => {
                set_limits(&mut plan, &form)?;
                "The limits were changed"
            }
        };
        let plan = plan.resolved().map_err(Mistake::new)?;
        edited.map(|place| pool_form::check(&plan.pools[place])).transpose()?;
        info!("{news} from the page");
        self.adopt(plan);
        self.state().has_unsaved_changes = true;
        // An app has no Save button.
        if self.is_in_app
            && let Err(why) = self.save(None)
        {
            warn!("the settings could not be saved: {why:#}");
        }
        Ok(())
    }
}

impl Rig {
    fn start(&self, task: Task, plan: Plan) -> Result<(), Mistake> {
        if task != Task::Mine {
            if plan.pools.is_empty() {
                return Err(Mistake::new("add a pool first, or try the practice pool"));
            }
            let plan = plan.resolved().map_err(Mistake::new)?;
            plan.check_pools().map_err(Mistake::new)?;
            self.switch_to(Task::Mine);
            self.state().plan = plan;
        }
        info!("Started from the page");
        self.state().set_paused(false);
        Ok(())
    }

    pub fn stop(&self) {
        if self.state().task != Task::Idle {
            info!("Stopped by the user");
            self.switch_to(Task::Idle);
        }
    }
}

fn algorithm(plan: &Plan) -> &'static str {
    if plan.flags.has("bitecoin") { Bitecoin::NAME } else { Scrypt::NAME }
}

/// The numbers of the devices that a run would take. Its remarks on the choice are left to the run.
fn chosen(choice: &Choice, inventory: &Inventory) -> anyhow::Result<Vec<usize>> {
    let devices = with_default(NoSubscriber::new(), || choice.select_from(inventory, Scope::Best))?;
    Ok(devices.iter().map(|device| device.number).collect())
}

fn place_of(id: u32, plan: &Plan) -> Result<usize, Mistake> {
    let place = plan.pools.iter().position(|entry| entry.id == id);
    place.ok_or(Mistake::new("that pool is no longer in the list"))
}

/// Returns its place.
fn add_pool(plan: &mut Plan, form: &PoolForm, wanted: Option<&str>) -> Result<usize, Mistake> {
    if plan.pools.len() >= MAX_POOLS {
        return Err(Mistake::new(format!("a rig has at most {MAX_POOLS} pools")));
    }
    match wanted.filter(|&wanted| wanted != algorithm(plan)) {
        None => {}
        Some(wanted @ (Scrypt::NAME | Bitecoin::NAME)) if plan.pools.is_empty() => {
            plan.flags.set_switch("scrypt", false);
            plan.flags.set_switch("bitecoin", wanted == Bitecoin::NAME);
        }
        Some(_) => {
            return Err(Mistake::new(format!("this rig's pools are for {}", algorithm(plan))));
        }
    }
    plan.pools.push(Entry::new(pool_form::pool(form, None)?));
    Ok(plan.pools.len() - 1)
}

fn set_device(
    plan: &mut Plan,
    inventory: &Inventory,
    number: usize,
    is_on: bool,
) -> Result<(), Mistake> {
    let mut numbers = chosen(&plan.choice, inventory).unwrap_or_default();
    numbers.retain(|&other| other != number);
    numbers.extend(is_on.then_some(number));
    numbers.sort_unstable();
    if numbers.is_empty() {
        return Err(Mistake::new(
            "one device has to stay on. Turn another on first, or press Stop",
        ));
    }
    let list = Vec::from_iter(numbers.iter().map(usize::to_string)).join(",");
    chosen(&Choice { numbers, ..plan.choice.clone() }, inventory)
        .map_err(|why| Mistake::new(cli::explain(why)))?;
    plan.flags.set("device", &list).map_err(Mistake::new)
}

/// A number as people type it: perhaps with its unit, or with a decimal comma. `70,75` stays a list.
fn number(text: &str) -> String {
    let text = text.trim_end_matches([' ', '°', 'C', 'c', '%']);
    match text.split_once(',') {
        Some((whole, tenths)) if tenths.len() == 1 => format!("{whole}.{tenths}"),
        _ => text.into(),
    }
}

fn set_limits(plan: &mut Plan, form: &LimitsForm) -> Result<(), Mistake> {
    let flags = &mut plan.flags;
    flags
        .set("temp-target", &number(&form.temp_target))
        .map_err(|why| Mistake::in_field("temp_target", why))?;
    flags
        .set("temp-cutoff", &number(&form.temp_cutoff))
        .map_err(|why| Mistake::in_field("temp_cutoff", why))?;
    (flags.set("min-charge", &number(&form.min_charge)))
        .map_err(|_| Mistake::in_field("min_charge", "expected a whole number from 0 to 100"))?;
    flags.set_switch("pause-on-battery", form.pause_on_battery);
    flags.set_switch("allow-battery", !form.pause_on_battery);
    Ok(())
}
