//! Runs `compare` or `bench` for the page. Each is a process of its own, and all that it writes is its report.

use super::state::Rig;
use adit_common::text;
use adit_engine::drivers::own_program;
use adit_engine::governor::{BATTERY_CUTOFF, Reason, Sensors};
use adit_engine::sensors::Place;
use anyhow::{Result, bail, ensure};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Command;

/// A report is cut off when it is this long.
const MAX_REPORT_BYTES: usize = 256 << 10;

pub async fn run(rig: &Rig, command: &str) -> Result<()> {
    let flags = rig.state().plan.flags.for_any_command();
    let run_all = async {
        if command != "compare" {
            return run_one(rig, command, &flags.arguments()).await;
        }
        // A bug report needs the list of drivers too, and the devices that are turned off for mining.
        let flags = flags.without(&["device"]).arguments();
        run_one(rig, "devices", &flags).await?;
        run_one(rig, command, &flags).await
    };
    tokio::select! {
        biased;
        () = rig.interrupted() => Ok(()),
        result = guard_phone(rig) => result,
        result = run_all => result,
    }
}

/// These commands have no governor, so in the app they end when the phone or its battery is too hot.
async fn guard_phone(rig: &Rig) -> Result<()> {
    loop {
        let readings = rig.sensors.as_ref().map(Sensors::readings).unwrap_or_default();
        let battery = readings.celsius(&Place::Battery).filter(|_| rig.is_in_app);
        let why = match readings.app.and_then(Reason::of_app) {
            Some(Reason::PhoneHot) => "Android says that the phone is too hot",
            Some(Reason::AppSilent) => "the app no longer reports the temperature",
            _ if battery.is_some_and(|celsius| celsius >= BATTERY_CUTOFF) => {
                "the battery is too hot"
            }
            _ => {
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        bail!("The test was stopped, because {why}.")
    }
}

/// Dropping this kills the process, and its workers end with it.
async fn run_one(rig: &Rig, command: &str, flags: &[std::ffi::OsString]) -> Result<()> {
    add_line(rig, &format!("$ adit {command}"));
    let mut program = Command::from(own_program()?);
    program.arg(command).args(flags).kill_on_drop(true);
    let mut child =
        program.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (out, log) =
        (child.stdout.take().expect("it is piped"), child.stderr.take().expect("it is piped"));
    let (status, (), ()) = tokio::join!(child.wait(), add_lines(rig, log), add_lines(rig, out));
    add_line(rig, "");
    let status = status?;
    ensure!(status.success(), "`adit {command}` has ended with {status}.");
    Ok(())
}

async fn add_lines(rig: &Rig, pipe: impl AsyncRead + Unpin) {
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        add_line(rig, &String::from_utf8_lossy(&line));
    }
}

fn add_line(rig: &Rig, line: &str) {
    let mut state = rig.state();
    if let Some(report) =
        state.report.as_mut().filter(|report| report.text.len() < MAX_REPORT_BYTES)
    {
        report.text += &(text::one_line(line) + "\n");
    }
}
