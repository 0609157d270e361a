//! `adit demo`: real mining, on the practice pool.

use super::print;
use crate::cli::{Demo, Until};
use crate::device::{Choice, Device, Settings};
use crate::gpu::Kind;
use crate::pow::Difficulty;
use crate::practice::{self, Ledger, Policy};
use crate::{log, mining, stratum};
use anyhow::{Context, Result, ensure};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub fn run(demo: &Demo, choice: Choice, settings: Settings) -> Result<()> {
    let ten_seconds = Until { shares: None, seconds: Some(Duration::from_secs(10)) };
    let until = if demo.until == Until::default() { ten_seconds } else { demo.until };
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let outcome = mining::run(choice, settings, until, async |devices: &[Device]| {
        let is_fast = devices.iter().any(|device| device.kind() == Some(Kind::Discrete));
        let guess = Difficulty::new(if is_fast { 32.0 } else { 0.125 }).expect("both are above 0");
        let policy = demo.difficulty.map_or(Policy::Following(guess), Policy::Fixed);
        let address = practice::start(policy, Arc::clone(&ledger))
            .await
            .context("cannot start the practice pool")?;
        log::line("This is a practice pool on this machine. Its shares are worth nothing");
        Ok(stratum::Config::new(address, "demo".into(), "x".into()))
    })?;

    let ledger = ledger.lock().expect("the pool has stopped");
    if let Some(tally) = outcome.tally {
        print(format_args!("{tally}\n{}", ledger.summary(tally.seconds())))?;
    }
    ensure!(ledger.rejected == 0, "the practice pool rejected shares, which is a bug in adit");
    outcome.result
}
