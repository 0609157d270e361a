//! `adit bench -- MINER…`: any miner's rate, as the practice pool sees it by its shares.

use super::print;
use crate::cli::Bench;
use crate::device::Settings;
use crate::log;
use crate::practice::pool::{self, Ledger, Policy};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

/// Some miners tune for minutes before their first share.
const FIRST_SHARE_LIMIT: Duration = Duration::from_secs(600);

pub fn run(bench: &Bench, settings: &Settings, as_json: bool) -> Result<()> {
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let take =
        || std::mem::take(&mut *ledger.lock().expect("nothing panics while holding the ledger"));
    let counted =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let address =
                pool::start(Policy::Fixed(bench.difficulty), settings.nfactor, Arc::clone(&ledger))
                    .await?;
            let words: Vec<_> = bench
                .miner
                .iter()
                .map(|word| word.replace("{url}", &format!("stratum+tcp://{address}")))
                .collect();
            let mut command = Command::new(&words[0]);
            command
                .args(&words[1..])
                .stdin(Stdio::null())
                .stdout(std::io::stderr())
                .kill_on_drop(true);
            let mut miner =
                command.spawn().with_context(|| format!("cannot start {}", words[0]))?;
            // The clock starts at the first share, so that the miner's start-up does not count.
            let measure = async {
                let first_share = async {
                    while take().accepted == 0 {
                        sleep(Duration::from_millis(1)).await;
                    }
                };
                timeout(FIRST_SHARE_LIMIT, first_share).await.context("no share came")?;
                log::line("Counting shares");
                sleep(bench.seconds).await;
                Ok(take())
            };
            tokio::select! {
                counted = measure => counted,
                status = miner.wait() => bail!("the miner ended early, with {}", status?),
            }
        })?;

    let seconds = bench.seconds.as_secs_f64();
    ensure!(counted.accepted > 0, "no share came in that time; lower --difficulty");
    if !as_json {
        return print(counted.summary(seconds));
    }
    let rate = counted.accepted as f64 * bench.difficulty.hashes() / seconds;
    let result = json!({
        "algorithm": "scrypt",
        "miner": bench.miner,
        "hashes_per_second": rate,
        "standard_deviation": rate / (counted.accepted as f64).sqrt(),
        "accepted": counted.accepted,
        "rejected": counted.rejected,
    });
    print(format_args!("{:#}", json!({ "results": [result], "errors": [] })))
}
