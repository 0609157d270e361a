//! The talk with the Android app, in lines on standard input and output. `docs/android.md` lists them.

use super::state::Rig;
use crate::output::line_file::LineFile;
use crate::views::web::{Headline, Rig as _, State};
use adit_common::{text, threads};
use adit_engine::sensors::{AppFeed, AppReport, Battery};
use anyhow::Result;
use std::convert::Infallible;
use std::io;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tracing::warn;

const NEWS_INTERVAL: Duration = Duration::from_millis(500);

/// Outside the app there is no `feed`, and this does nothing. The program ends when the app has gone.
pub async fn converse(rig: &Rig, feed: Option<AppFeed>, link: &str) -> Result<Infallible> {
    let Some(feed) = feed else { return std::future::pending().await };
    let (output, (sender, mut lines)) = (LineFile::standard_output()?, mpsc::channel(16));
    threads::spawn("app", move || {
        let _ = io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.blocking_send(line));
    })?;
    output.write(&format!("page {link}"));
    let (mut ticks, mut last_news) = (tokio::time::interval(NEWS_INTERVAL), String::new());
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            line = lines.recv() => match line.as_deref() {
                None => {
                    rig.exit();
                    return std::future::pending().await;
                }
                Some("stop") => rig.stop(),
                Some(line) => match report(line) {
                    Some(report) => feed.handle_report(report, Instant::now()),
                    None => warn!("the app has sent a line that makes no sense: {}", text::printable(line)),
                },
            },
            _ = ticks.tick() => {
                let news = news(rig);
                if news != last_news {
                    output.write(&news);
                    last_news = news;
                }
            }
        }
    }
}

/// From `phone CHARGE PLUGGED CELSIUS THERMAL_STATUS NOTIFIED`. What is not known is `-`.
fn report(line: &str) -> Option<AppReport> {
    let ["phone", charge, is_plugged, celsius, thermal_status, has_notification] =
        Vec::from_iter(line.split(' '))[..]
    else {
        return None;
    };
    let number = |text: &str| match text {
        "-" => Some(None),
        _ => text.parse().ok().filter(|number: &f64| number.is_finite()).map(Some),
    };
    let is_plugged = is_plugged.parse().ok()?;
    Some(AppReport {
        battery: number(charge)?.map(|percent| Battery { percent, is_plugged }),
        battery_celsius: number(celsius)?,
        thermal_status: thermal_status.parse().ok()?,
        has_notification: has_notification.parse().ok()?,
    })
}

/// A word that tells the app whether to keep the phone awake, and then the text of its notification.
fn news(rig: &Rig) -> String {
    let view = rig.view();
    let Headline { state, sentence } = Headline::of(&view);
    match (state, view.run) {
        // The app would let the phone sleep, while a block may still be on its way to its node.
        (State::Idle, _) if rig.state().is_interrupted => "working Stopping.".into(),
        (State::Testing, _) => format!("testing {sentence}"),
        (State::Idle, _) => format!("idle {sentence}"),
        (State::Failed, _) => format!("failed {sentence}"),
        (State::Paused, _) => format!("paused {sentence}"),
        (State::Mining, Some(run)) => {
            format!("working {}. {sentence}", text::rate(run.stats.rate()))
        }
        _ => format!("working {sentence}"),
    }
}
