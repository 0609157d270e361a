//! What every view says alike of solo mining: blocks in place of shares, and difficulties on a node's scale.

use adit_common::text;
use adit_engine::run::{Counts, Pool, Snapshot};
use adit_protocol::coins::Coins;
use adit_protocol::job::Prize;

/// The difficulty of a pool's shares on the pool's scale, or that of a node's blocks on the node's.
pub fn difficulty(pool: &Pool) -> Option<f64> {
    let job = pool.job()?;
    match pool.upstream.is_node() {
        true => job.body.is_some().then(|| job.difficulty.on_node_scale()),
        false => Some(job.difficulty.get()),
    }
}

/// Such as "a share about every 3.2 s", at the present rate.
pub fn frequency(run: &Snapshot) -> Option<String> {
    let rate = run.stats.rate();
    let job = run.job().filter(|_| rate > 0.0)?;
    let noun = match &job.body {
        Some(_) => "a block",
        None if job.aux.is_empty() => "a share",
        None => "an aux block",
    };
    let rest = run.rules.block_interval.filter(|_| job.body.is_some()).unwrap_or_default();
    Some(format!(
        "{noun} about every {}",
        text::span(rest.as_secs_f64() + job.difficulty.hashes() / rate)
    ))
}

/// The counts of the whole run.
pub fn counts(run: &Snapshot) -> String {
    format!("{}{}", if run.is_solo() { "blocks: " } else { "" }, run.stats.counts)
}

fn amount(reward: Coins, fees: Option<Coins>) -> String {
    format!(
        "{reward} coins{}",
        fees.map_or(String::new(), |fees| format!(", including {fees} in fees"))
    )
}

/// Such as "pays 50.1 coins, including 0.1 in fees, and matures at height 102".
pub fn prize(prize: &Prize) -> String {
    format!("pays {}, and matures at height {}", amount(prize.reward, prize.fees), prize.matures_at)
}

/// What the accepted blocks pay together, if there are any.
pub fn earnings(counts: &Counts) -> Option<String> {
    let total = counts.prizes?;
    Some(format!(
        "{}; the last matures at height {}",
        amount(total.reward, total.fees),
        total.matures_at
    ))
}
