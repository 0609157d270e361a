//! What the page sees of a rig, and what it can ask of it.

use adit_engine::device::Inventory;
use adit_engine::limits::Limits;
use adit_engine::run::{Counts, Snapshot};
use adit_engine::sensors::Readings;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::path::PathBuf;
use std::rc::Rc;

pub trait Rig {
    fn view(&self) -> View;

    /// After a mistake, nothing has changed.
    fn act(&self, action: Action) -> Result<(), Mistake>;
}

/// What the rig is to be doing. It does one thing at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Idle,
    Mine,
    Tool(Tool),
}

/// A command that ends by itself, and leaves a report.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Demo,
    Compare,
    Bench,
}

#[derive(Clone, Serialize)]
pub struct Report {
    pub tool: Tool,
    pub text: String,
    /// Whether the tool has succeeded. It is `None` while the tool runs, and if it was stopped.
    pub has_passed: Option<bool>,
}

/// A copy of the rig's state. It holds no password, except inside `run`.
pub struct View {
    pub task: Task,
    pub algorithm: &'static str,
    /// The run of mining or of the demo, once its devices have been found.
    pub run: Option<Snapshot>,
    /// The counts of that run, or else of the last one.
    pub counts: Counts,
    /// Why mining has stopped by itself.
    pub problem: Option<String>,
    /// Where blocks wait for their node.
    pub block_folder: PathBuf,
    /// In the order of their priority.
    pub pools: Vec<PoolView>,
    /// This is `None` until the drivers have answered.
    pub inventory: Option<Rc<Inventory>>,
    /// The numbers of the devices that are turned on.
    pub devices_on: Vec<usize>,
    pub readings: Readings,
    /// The limits as they were given.
    pub limits: LimitsForm,
    /// The limits that hold where none is given.
    pub default_limits: Limits,
    pub report: Option<Report>,
    /// Where the settings are saved.
    pub config: Option<PathBuf>,
    pub has_unsaved_changes: bool,
    pub is_in_app: bool,
}

pub struct PoolView {
    pub id: u32,
    /// Its id in the run, if it is in one.
    pub id_in_run: Option<usize>,
    pub url: String,
    pub user: String,
    pub payout: String,
    /// Why it cannot be used, if it cannot.
    pub flaw: Option<String>,
}

/// The body of a request to `/api/control`.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// It also ends a pause.
    Start,
    Pause,
    Stop,
    AddPool {
        #[serde(flatten)]
        form: PoolForm,
        /// The first pool may choose the hash: `scrypt` or `bitecoin`.
        algorithm: Option<String>,
    },
    EditPool {
        id: u32,
        #[serde(flatten)]
        form: PoolForm,
    },
    /// The place 0 is the first.
    MovePool {
        id: u32,
        place: usize,
    },
    RemovePool {
        id: u32,
    },
    SetDevice {
        number: usize,
        is_on: bool,
    },
    SetLimits(LimitsForm),
    Run {
        tool: Tool,
    },
    Save,
}

/// It has no `Debug`, because of the password.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolForm {
    pub url: String,
    pub user: String,
    /// In an edit, an empty one keeps the password as it is.
    #[serde(alias = "pass")]
    pub password: String,
    /// The address that a node's blocks pay.
    pub payout: String,
}

/// Each text is the value of the flag of that name, or is empty.
#[derive(Serialize, Deserialize)]
pub struct LimitsForm {
    pub temp_target: String,
    pub temp_cutoff: String,
    pub min_charge: String,
    pub pause_on_battery: bool,
}

/// Why an action was refused.
#[derive(Debug, Serialize)]
pub struct Mistake {
    /// The field of the form that is wrong, if it is one field.
    pub field: Option<&'static str>,
    pub error: String,
}

impl Mistake {
    pub fn new(why: impl Display) -> Self {
        Self { field: None, error: sentence(&format!("{why:#}")) }
    }

    pub fn in_field(field: &'static str, why: impl Display) -> Self {
        Self { field: Some(field), ..Self::new(why) }
    }
}

/// A message of the command line, with a capital and a full stop. The program's name stays in lower case.
pub fn sentence(message: &str) -> String {
    let mut text = message.trim_end_matches('.').to_owned() + ".";
    if let Some(first) = text.get_mut(..1).filter(|_| !message.starts_with("adit")) {
        first.make_ascii_uppercase();
    }
    text
}
