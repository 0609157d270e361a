//! Turns what happens into lines of the log, with plain diagnoses.

use super::health::Trouble;
use super::pools::{Pool, Pools};
use super::scheduler::Offer;
use super::stats::Stats;
use crate::log;
use adit_common::text;
use adit_protocol::event::{Event, Receipt, Verdict};
use adit_protocol::pow::Difficulty;
use adit_protocol::upstream::Upstream;
use std::fmt::Display;
use std::time::Duration;

/// How many lines the pools may cause between two status lines, besides those of shares.
const POOL_LINES: u32 = 20;
/// Many pools drop a miner that has sent no share for about this many seconds.
const POOL_PATIENCE: f64 = 600.0;
/// So many rejections, with no acceptance, point to a mistake in the settings.
const SUSPICIOUS_REJECTIONS: u64 = 5;

#[derive(Default)]
pub struct Report {
    /// Whether accepted shares are left out.
    is_quiet: bool,
    pub status_every: Duration,
    /// The id of each pool in use, with its job's difficulty and previous block.
    current: Vec<(usize, Difficulty, [u8; 32])>,
    last_pools: Vec<usize>,
    pub blocks_seen: u64,
    pub last_loss: Option<String>,
    pool_lines: u32,
    /// The difficulty that the user was last warned about.
    too_high: Option<Difficulty>,
}

impl Report {
    pub fn new(is_quiet: bool, status_every: Duration) -> Self {
        Self { is_quiet, status_every, ..Self::default() }
    }

    pub fn event(&mut self, pools: &Pools, stats: &Stats, number: usize, event: Event) {
        let upstream = &pools.list[number].upstream;
        let (kind, address) = (kind(upstream), upstream.address());
        match event {
            Event::Connected(how) => log::line(format_args!("{kind} {how}")),
            // News of blocks goes straight to the log.
            Event::Job(_) | Event::Congested(_) | Event::Block(_) | Event::UnsavedBlock(_) => {}
            Event::Verdict(receipt, verdict) => {
                self.verdict(pools, stats, number, &receipt, &verdict)
            }
            Event::Notice(notice) => self.pool_line(format_args!("{kind} {address}: {notice}")),
            Event::Stalled => {
                self.pool_line(format_args!("{kind} {address}: it has stopped answering shares"));
            }
            Event::GaveUp(why) => {
                // The last pool's end is the run's, whose error says why.
                if !pools.have_all_given_up() {
                    log::line(format_args!("{kind} {why}. It is not tried again"));
                }
                self.last_loss = Some(why);
            }
            Event::Lost { why, retry_in, .. } => {
                log::line(format_args!(
                    "{kind} {why}. Connecting again in {}",
                    text::span(retry_in.as_secs_f64())
                ));
                self.last_loss = Some(why);
            }
        }
    }

    pub fn suspension(pool: &Pool, trouble: Trouble, length: Duration) {
        let what = match trouble {
            Trouble::Rejecting => "refuses every share",
            Trouble::Stalled => "answers no share",
        };
        log::line(format_args!(
            "Warning: {} {} {what}, so it is left for {}",
            kind(&pool.upstream).to_lowercase(),
            pool.upstream.address(),
            text::span(length.as_secs_f64())
        ));
    }

    /// The devices have been given other jobs.
    pub fn offers(&mut self, pools: &Pools, offers: &[Offer]) {
        let new = offers
            .iter()
            .map(|offer| (offer.pool, offer.job.difficulty, offer.job.template.previous_block));
        let old = std::mem::replace(&mut self.current, new.collect());
        let in_use: Vec<_> = offers.iter().map(|offer| offer.pool).collect();
        if pools.list.len() > 1 && !in_use.is_empty() && in_use != self.last_pools {
            let names: Vec<_> = in_use
                .iter()
                .filter_map(|&id| pools.number_of(id))
                .map(|pool| format!("pool {pool} ({})", pools.list[pool].upstream.address()))
                .collect();
            log::line(format_args!("Mining on {}", names.join(" and ")));
            self.last_pools = in_use;
        }
        for (pool, difficulty, block) in self.current.clone() {
            let before = old.iter().find(|old| old.0 == pool);
            if before.is_none_or(|old| old.1 != difficulty) {
                self.pool_line(format_args!(
                    "Difficulty {}{}",
                    text::difficulty(difficulty.get()),
                    pools.number_of(pool).map(|number| at(pools, number)).unwrap_or_default()
                ));
            }
            if before.is_some_and(|old| old.2 != block) && pool == self.current[0].0 {
                self.blocks_seen += 1;
                self.pool_line("New block on the network");
            }
        }
    }

    fn verdict(
        &self,
        pools: &Pools,
        stats: &Stats,
        pool: usize,
        receipt: &Receipt,
        verdict: &Verdict,
    ) {
        let (word, detail) = match verdict {
            Verdict::Accepted { .. } if self.is_quiet => return,
            Verdict::Accepted { after } => ("Accepted", format!("{} ms", after.as_millis())),
            Verdict::Rejected { reason, .. } => ("Rejected", reason.clone()),
            Verdict::Stale { reason } => ("Stale", reason.clone()),
            Verdict::Unanswered => ("Lost", "the pool never answered".into()),
            Verdict::Discarded => return,
        };
        let [reached, needed] =
            [receipt.digest.difficulty(), receipt.difficulty.get()].map(text::difficulty);
        let block = if receipt.meets_block_target { ", meets the block target" } else { "" };
        let (device, place, counts) =
            (&stats.devices[&receipt.device].device, at(pools, pool), pools.list[pool].counts);
        log::line(format_args!(
            "{word} share of difficulty {reached}/{needed} from {device}{place}{block} ({detail})"
        ));

        if let Verdict::Rejected { for_low_difficulty, .. } = verdict
            && matches!(pools.list[pool].upstream, Upstream::Pool(_))
            && (counts.rejected.shares, counts.accepted.shares) == (SUSPICIOUS_REJECTIONS, 0)
        {
            let scale =
                " If it counts difficulty on another scale, try --diff-multiplier 256 or 65536";
            let advice = if *for_low_difficulty { scale } else { "" };
            log::line(format_args!(
                "Every share is refused{place}: wrong algorithm or port?{advice}"
            ));
        }
    }

    fn pool_line(&mut self, line: impl Display) {
        self.pool_lines = self.pool_lines.saturating_add(1);
        if self.pool_lines <= POOL_LINES {
            log::line(line);
        }
    }

    pub fn status(&mut self, pools: &Pools, stats: &Stats) {
        let skipped = std::mem::take(&mut self.pool_lines).saturating_sub(POOL_LINES);
        if skipped > 0 {
            log::line(format_args!("Pool: {} left out", text::counted(skipped, "more line")));
        }
        let rate = stats.rate();
        let Some(&(pool, difficulty, _)) = self.current.first().filter(|_| rate > 0.0) else {
            return;
        };
        let (wait, average) =
            (text::span(difficulty.hashes() / rate), text::rate(stats.rate_of(stats.hashes())));
        let mut line = format!(
            "{} (average {average}) | {} | a share about every {wait}",
            text::rate(rate),
            stats.counts
        );
        if stats.devices.len() > 1 {
            line.extend(
                stats
                    .devices
                    .values()
                    .map(|stats| format!(" | {} {}", stats.device, text::rate(stats.rate()))),
            );
        }
        // The dashboard shows all of that itself.
        if !log::is_captured() {
            log::line(line);
        }
        let is_pool = pools
            .number_of(pool)
            .is_some_and(|number| matches!(pools.list[number].upstream, Upstream::Pool(_)));
        if is_pool
            && difficulty.hashes() / rate > POOL_PATIENCE
            && self.too_high.replace(difficulty) != Some(difficulty)
        {
            log::line(format_args!(
                "Warning: difficulty too high for this device. A share takes about {wait}, and the pool \
                 may drop a miner that sends none. Try a low-difficulty port, or --suggest-difficulty"
            ));
        }
    }
}

fn kind(upstream: &Upstream) -> &'static str {
    if matches!(upstream, Upstream::Node(_)) { "Node" } else { "Pool" }
}

/// Names the pool, where there is more than one.
fn at(pools: &Pools, pool: usize) -> String {
    if pools.list.len() > 1 { format!(" at pool {pool}") } else { String::new() }
}
