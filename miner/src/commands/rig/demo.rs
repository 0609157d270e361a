//! `adit demo`: real mining, on the practice pool or exchange.

use super::state::Rig;
use crate::cli::{Demo, Until};
use crate::practice;
use crate::practice::pool::{Audience, Policy, Settings, SharedLedger};
use crate::run::{Finished, Setup};
use adit_bitecoin::Bitecoin;
use adit_engine::device::Device;
use adit_engine::run::Strategy;
use adit_gpu::Kind;
use adit_protocol::pow::Difficulty;
use adit_protocol::upstream::{Options, Upstream};
use adit_protocol::{exchange, stratum};
use adit_scrypt::Scrypt;
use anyhow::{Context, Result, anyhow};
use std::time::Duration;
use tokio::task::JoinSet;
use tracing::info;

const USER: &str = "demo";
const STRATEGY: Strategy = Strategy::Failover(Duration::ZERO);

pub async fn scrypt(scrypt: &Scrypt, demo: &Demo, rig: &Rig, setup: &Setup) -> Result<Finished> {
    let ten_seconds = Until { shares: None, seconds: Some(Duration::from_secs(10)) };
    let until = if demo.run.until == Until::default() { ten_seconds } else { demo.run.until };
    let nfactor = scrypt.nfactor;
    let ledger = SharedLedger::default();
    // Other miners may connect too, and their mistakes are not adit's.
    ledger.lock().counted_user = Some(USER);
    let mut tasks = JoinSet::new();
    let finished = rig
        .run(scrypt, setup, async |devices: &[Device]| {
            let is_fast = devices.iter().any(|device| device.kind() == Some(Kind::Discrete));
            let guess =
                Difficulty::new(if is_fast { 32_768.0 } else { 128.0 } / f64::from(nfactor.n()))
                    .expect("both are above 0");
            let policy = demo.difficulty.map_or(Policy::Following(guess), Policy::Fixed);
            let (listener, address) =
                practice::on_loopback().await.context("cannot start the practice pool")?;
            let settings = Settings { policy, nfactor, audience: Audience::Benchmark };
            tasks.spawn(practice::pool::serve(listener, settings, ledger.clone()));
            info!("This is a practice pool on this machine. Its shares are worth nothing");
            let pool = Upstream::Pool(stratum::Config::new(address, USER.into(), "x".into()));

            Ok(demo.run.run_options(vec![(pool, 1)], Options::default(), STRATEGY, until))
        })
        .await?;

    let ledger = ledger.lock();
    let summary =
        finished.summary.map(|summary| format!("{summary}\n{}", ledger.summary(finished.seconds)));
    let result = match ledger.total.rejected {
        0 => finished.result,
        _ => Err(anyhow!("the practice pool rejected shares, which is a bug in adit")),
    };
    Ok(Finished { summary, result, ..finished })
}

pub async fn bitecoin(
    bitecoin: &Bitecoin,
    demo: &Demo,
    rig: &Rig,
    setup: &Setup,
) -> Result<Finished> {
    let three_rounds = Until { shares: std::num::NonZeroU64::new(3), seconds: None };
    let until = if demo.run.until == Until::default() { three_rounds } else { demo.run.until };
    let ledger = practice::exchange::SharedLedger::default();
    let mut tasks = JoinSet::new();
    let finished = rig
        .run(bitecoin, setup, async |_| {
            let (listener, address) =
                practice::on_loopback().await.context("cannot start the practice exchange")?;
            tasks.spawn(practice::exchange::serve(listener, demo.game.rules(), ledger.clone()));
            info!("This is a practice exchange on this machine");
            let config = exchange::Config {
                address,
                transport: Default::default(),
                name: USER.into(),
                retries: Some(0),
            };
            let options = Options { is_exchange: true, ..Options::default() };
            Ok(demo.run.run_options(
                vec![(Upstream::Exchange(config), 1)],
                options,
                STRATEGY,
                until,
            ))
        })
        .await?;

    let practice::exchange::Ledger { right, wrong, .. } = *ledger.lock();
    let summary = finished.summary.map(|scoreboard| {
        let verdicts = format!("  bids        {right} right, {wrong} wrong");
        format!("{scoreboard}\nThe practice exchange, checking with big integers\n{verdicts}")
    });
    Ok(Finished { summary, ..finished })
}
