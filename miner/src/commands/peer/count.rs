//! Counts the shares that another miner sends to the practice pool.

use super::program::Program;
use crate::cli::Bench;
use crate::commands::provenance;
use crate::output::stdout::print;
use crate::practice;
use crate::practice::pool::{self, Audience, Ledger, Policy, Settings, SharedLedger};
use crate::run::signal::signal;
use adit_shared::scrypt::NFactor;
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tracing::info;

/// Some miners tune for minutes before their first share.
const FIRST_SHARE_LIMIT: Duration = Duration::from_secs(600);

/// The shares of `bench.seconds`, unless the user stops it first.
async fn count(bench: &Bench, nfactor: NFactor) -> Result<Option<Ledger>> {
    let (signal, ledger) = (signal()?, SharedLedger::default());
    let take = || ledger.lock().take_counts();
    let settings = Settings {
        policy: Policy::Fixed(bench.difficulty),
        nfactor,
        audience: Audience::Benchmark,
    };
    let (listener, address) = practice::on_loopback().await?;
    let server = pool::serve(listener, settings, ledger.clone());
    let mut miner = Program::start(&bench.miner, &format!("stratum+tcp://{address}"))?;
    info!("Waiting for the miner's first share");
    // The clock starts at the first share, so that the miner's start-up does not count.
    let measure = async {
        let first_share = async {
            while take().total.accepted == 0 {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(FIRST_SHARE_LIMIT, first_share).await.context("no share came")?;
        info!("Counting shares");
        sleep(bench.seconds).await;
        Ok(Some(take()))
    };
    tokio::select! {
        counted = measure => counted,
        never = server => match never {},
        status = miner.end() => bail!("the miner ended early, with {}", status?),
        () = signal => Ok(None),
    }
}

pub fn run(bench: &Bench, nfactor: NFactor, as_json: bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let Some(counted) = runtime.block_on(count(bench, nfactor))? else { return Ok(()) };

    let seconds = bench.seconds.as_secs_f64();
    ensure!(counted.total.accepted > 0, "no share came in that time; lower --difficulty");
    if !as_json {
        return print(counted.summary(seconds));
    }
    let rate = counted.total.accepted as f64 * bench.difficulty.hashes() / seconds;
    let result = json!({
        "algorithm": "scrypt",
        "driver": null,
        "miner": bench.miner,
        "hashes_per_second": rate,
        "standard_deviation": rate / (counted.total.accepted as f64).sqrt(),
        "accepted": counted.total.accepted,
        "rejected": counted.total.rejected,
    });
    print(format_args!("{:#}", provenance::stamped(json!({ "results": [result], "errors": [] }))))
}
