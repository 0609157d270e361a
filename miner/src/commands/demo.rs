//! `adit demo`: real mining, on the practice pool or exchange.

use super::conclude;
use crate::bitecoin::play;
use crate::cli::{Demo, Until};
use crate::device::{Choice, Device, Settings};
use crate::mining::{self, RunOptions, Strategy};
use crate::practice::pool::{Ledger, Policy};
use crate::runtime::{AfterRun, Outcome};
use crate::{log, practice};
use adit_gpu::Kind;
use adit_protocol::pow::Difficulty;
use adit_protocol::upstream::Upstream;
use adit_protocol::{exchange, stratum};
use anyhow::{Context, Result, ensure};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub fn scrypt(demo: &Demo, choice: Choice, settings: Settings) -> Result<AfterRun> {
    let ten_seconds = Until { shares: None, seconds: Some(Duration::from_secs(10)) };
    let until = if demo.run.until == Until::default() { ten_seconds } else { demo.run.until };
    let nfactor = settings.nfactor;
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let outcome = mining::run(choice, settings, async |devices: &[Device]| {
        let is_fast = devices.iter().any(|device| device.kind() == Some(Kind::Discrete));
        let guess =
            Difficulty::new(if is_fast { 32_768.0 } else { 128.0 } / f64::from(nfactor.n()))
                .expect("both are above 0");
        let policy = demo.difficulty.map_or(Policy::Following(guess), Policy::Fixed);
        let address = practice::pool::start(policy, nfactor, Arc::clone(&ledger))
            .await
            .context("cannot start the practice pool")?;
        log::line("This is a practice pool on this machine. Its shares are worth nothing");
        let pool = Upstream::Pool(stratum::Config::new(address, "demo".into(), "x".into()));
        let strategy = Strategy::Failover(Duration::ZERO);
        Ok(RunOptions { until, ..demo.run.orders(vec![(pool, 1)], Default::default(), strategy) })
    })?;

    let ledger = ledger.lock().expect("the pool has stopped");
    let summary =
        outcome.summary.map(|rig| format!("{rig}\n{}", ledger.summary(rig.stats.seconds())));
    let result = conclude(Outcome { summary, result: outcome.result });
    ensure!(ledger.rejected == 0, "the practice pool rejected shares, which is a bug in adit");
    result
}

pub fn bitecoin(demo: Demo, choice: Choice, settings: Settings) -> Result<AfterRun> {
    let three_rounds = Until { shares: std::num::NonZeroU64::new(3), seconds: None };
    let until = if demo.run.until == Until::default() { three_rounds } else { demo.run.until };
    let rules = practice::exchange::Rules {
        length: demo.round_seconds,
        max_indices: demo.max_indices.get(),
        multiplier: demo.family.multiplier,
        steps: demo.family.steps,
    };
    let ledger = Arc::default();
    let outcome = play::run(choice, settings, until, &Default::default(), async || {
        let address = practice::exchange::start(rules, Arc::clone(&ledger)).await;
        let address = address.context("cannot start the practice exchange")?;
        log::line("This is a practice exchange on this machine");
        Ok(exchange::Config {
            address,
            transport: Default::default(),
            name: "demo".into(),
            retries: Some(0),
        })
    })?;

    let practice::exchange::Ledger { right, wrong } =
        *ledger.lock().expect("the exchange has stopped");
    let summary = outcome.summary.map(|scoreboard| {
        let verdicts = format!("  bids        {right} right, {wrong} wrong");
        format!("{scoreboard}\nThe practice exchange, checking with big integers\n{verdicts}")
    });
    conclude(Outcome { summary, result: outcome.result })
}
