//! The rig's state in one word and one sentence.

use super::rig::{Task, Tool, View, sentence};
use adit_engine::governor::{Reason, ThrottleState};
use adit_engine::run::{self, DeviceStats, Snapshot};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Idle,
    /// Mining has stopped by itself.
    Failed,
    Starting,
    /// The devices would work, but no pool has work for them, or none of them can run.
    Waiting,
    Paused,
    /// The devices idle between two blocks of a paced chain.
    Resting,
    Mining,
    /// `compare` or `bench` is running.
    Testing,
}

pub struct Headline {
    pub state: State,
    /// It has no number that changes all the time, since a screen reader reads out each change.
    pub sentence: String,
}

/// Why a device does not work at full speed, in words that follow "because".
pub fn why_held_back(throttle: &ThrottleState) -> Option<&'static str> {
    if throttle.is_paused {
        return Some("you paused it");
    }
    Some(match throttle.reason.filter(|_| throttle.duty() < 1.0)? {
        Reason::AppSilent => "the app has stopped reporting the battery and the temperature",
        Reason::NoNotification => {
            "adit may not show its notification. Allow that in Android's settings"
        }
        Reason::PhoneHot => "Android says that the phone is too hot",
        Reason::PhoneWarm => "Android says that the phone is warm",
        Reason::Hot(_) => "it is too hot. It goes on when it has cooled",
        Reason::Warm(_) => "it is above its target temperature",
        Reason::OnBattery => "the charger is not plugged in",
        Reason::LowCharge(_) => "the battery's charge is low",
        Reason::Blind => "no temperature can be read",
    })
}

impl Headline {
    fn new(state: State, sentence: impl Into<String>) -> Self {
        Self { state, sentence: sentence.into() }
    }

    pub fn of(view: &View) -> Self {
        match (view.task, &view.run, &view.problem) {
            (Task::Idle, _, Some(why)) => {
                Self::new(State::Failed, format!("Mining has stopped. {}", sentence(why)))
            }
            (Task::Idle, ..) if view.pools.is_empty() => {
                Self::new(State::Idle, "Not mining, because there is no pool yet.")
            }
            (Task::Idle, ..) if view.pools.iter().all(|pool| pool.flaw.is_some()) => Self::new(
                State::Idle,
                "Not mining, because no pool can be used. Edit one, or add one.",
            ),
            (Task::Idle, ..) => Self::new(State::Idle, "Not mining until you press Start."),
            (Task::Tool(Tool::Compare), ..) => {
                Self::new(State::Testing, "Checking each device and driver against the CPU.")
            }
            (Task::Tool(Tool::Bench), ..) => Self::new(State::Testing, "Measuring the hashrate."),
            (_, None, _) => Self::new(State::Starting, "Looking for the devices."),
            (task, Some(run), _) => Self::of_run(run, task == Task::Tool(Tool::Demo)),
        }
    }

    fn of_run(run: &Snapshot, is_demo: bool) -> Self {
        let noun = if run.plays_rounds() {
            "exchange"
        } else if run.is_solo() {
            "node"
        } else {
            "pool"
        };
        let is_on = |device: &&DeviceStats| !matches!(device.state, run::State::Off(_));
        let devices = || run.stats.devices.values().filter(is_on);
        let is_ready = |device: &DeviceStats| matches!(device.state, run::State::Ready(_));
        let working = || devices().filter(|device| device.throttle.duty() > 0.0);
        let why = devices().find_map(|device| why_held_back(&device.throttle));

        if run.is_off_hours {
            Self::new(State::Paused, "Paused until the time of --sched-start.")
        } else if devices().count() == 0 {
            Self::new(
                State::Waiting,
                "Not mining, because every device has failed. They will be tried again.",
            )
        } else if let Some(why) = why.filter(|_| working().count() == 0) {
            Self::new(State::Paused, format!("Paused, because {why}."))
        } else if !working().any(is_ready) {
            Self::new(State::Starting, "Starting the devices and checking their answers.")
        } else if run.resting_until.is_some() {
            Self::new(
                State::Resting,
                "Resting until the next block is due, as --block-interval says.",
            )
        } else if run.offers.is_empty() {
            Self::new(
                State::Waiting,
                format!("Not mining, because no {noun} has work for it just now."),
            )
        } else if run.stats.rate() == 0.0 && !run.plays_rounds() {
            Self::new(State::Starting, "Waiting for the devices to finish their work.")
        } else {
            let active = (0..run.pools.list.len()).filter(|&number| run.is_active(number));
            let names = Vec::from_iter(
                active.map(|number| run.pools.list[number].upstream.address().to_string()),
            );
            let place = if is_demo { format!("the practice {noun}") } else { names.join(" and ") };
            let first = run
                .pools
                .order
                .iter()
                .map(|&number| (number, &run.pools.list[number]))
                .find(|(_, pool)| pool.is_enabled);
            let is_backup =
                first.is_some_and(|(number, pool)| !run.is_active(number) && !pool.has_work());
            let remark = match why {
                Some(why) => format!(", at reduced speed because {why}"),
                None if run.job().is_some_and(|job| job.body.is_none() && !job.aux.is_empty()) => {
                    ", but only its aux chains, because it gives no work".into()
                }
                None if is_backup => format!(", because the first {noun} is down"),
                None => String::new(),
            };
            Self::new(State::Mining, format!("Mining on {place}{remark}."))
        }
    }
}
