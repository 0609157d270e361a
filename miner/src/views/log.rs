//! Turns the engine's events into lines of the log.

use super::scoreboard::Scoreboard;
use super::wording;
use crate::output::log;
use crate::output::subscriber::VITAL;
use adit_common::text;
use adit_engine::context::Status;
use adit_engine::device::Device;
use adit_engine::run::{Event, Pools, Snapshot, Trouble};
use adit_protocol::event::{AuxNews, Event as UpstreamEvent, Receipt, Verdict};
use adit_protocol::job::sha256d;
use adit_protocol::pow::Difficulty;
use adit_protocol::upstream::Upstream;
use adit_protocol::url::Address;
use std::collections::VecDeque;
use std::fmt::Display;
use tracing::{debug, info, warn};

/// How many lines the pools may cause between two status lines, besides those of shares.
const POOL_LINES: u32 = 20;
/// Many pools drop a miner that has sent no share for about this many seconds.
const POOL_PATIENCE: f64 = 600.0;
/// So many rejections, with no acceptance, point to a mistake in the settings.
const SUSPICIOUS_REJECTIONS: u64 = 5;
const KNOWN_BLOCKS: usize = 256;

#[derive(Default)]
pub struct LogView {
    /// Whether accepted shares are left out.
    is_quiet: bool,
    /// How many lines the pools have caused since the last status line.
    pool_lines: u32,
    /// The difficulty that the user was last warned about.
    too_high: Option<Difficulty>,
    /// The id of the node whose difficulty was last logged, and that difficulty.
    node_difficulty: Option<(usize, f64)>,
    /// The latest blocks that were ours, or that the log has told of. Several nodes may follow one chain.
    known_blocks: VecDeque<[u8; 32]>,
    pub scoreboard: Scoreboard,
}

pub fn device_starting(device: &Device) {
    info!("{device}: starting {}", device.name);
}

pub fn device_status(device: &Device, status: &Status) {
    match status {
        Status::Ready(setup) => info!("{device}: passed the self-test; {setup}"),
        Status::Notice(notice) => info!("{device}: {notice}"),
        // The notice that follows names the fault, and says what is tried next.
        Status::Failed(_) => {}
        Status::Off { cause, retry_in } => {
            let wait = text::span(retry_in.as_secs_f64());
            info!("{device} ({}) is off: {cause}. It will be tried again in {wait}", device.name);
        }
    }
}

impl LogView {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, ..Self::default() }
    }

    /// `run` is the state just after the event.
    pub fn handle_event(&mut self, event: &Event, run: &Snapshot) {
        let pools = &run.pools;
        let number_of = |&id: &usize| {
            pools.number_of(id).expect("a pool's events are taken before it is removed")
        };
        let upstream = |id| &pools.list[number_of(id)].upstream;
        match event {
            Event::DeviceStarting(number) => device_starting(&run.stats.devices[number].device),
            Event::Device { number, status } => {
                device_status(&run.stats.devices[number].device, status)
            }
            Event::Connecting { pool } => info!("Connecting to {}", upstream(pool).address()),
            Event::Upstream { pool, event } => self.upstream_event(run, number_of(pool), event),
            Event::Block { node, news, is_only_copy: true } => {
                info!(target: VITAL, "Node {node}: {news}")
            }
            Event::Block { node, news, .. } => info!("Node {node}: {news}"),
            Event::Aux { node, news } => self.aux_news(run, node, news),
            Event::Suspended { pool, trouble, length } => {
                let what = match trouble {
                    Trouble::Rejecting if run.plays_rounds() => "counts none of the bids",
                    Trouble::Stalled if run.plays_rounds() => "begins no round",
                    Trouble::Rejecting => "refuses every share",
                    Trouble::Stalled => "answers no share",
                };
                let (noun, address) =
                    (upstream(pool).noun().to_lowercase(), upstream(pool).address());
                warn!(
                    "{noun} {address} {what}, so the others are used for {}",
                    text::span(length.as_secs_f64())
                );
            }
            Event::Switched(ids) => {
                let name = |id| {
                    format!(
                        "{} {} ({})",
                        if run.plays_rounds() { "exchange" } else { "pool" },
                        number_of(id),
                        upstream(id).address()
                    )
                };
                info!("Mining on {}", Vec::from_iter(ids.iter().map(name)).join(" and "));
            }
            // A node's job changes with its aux chains' work too, and comes again after each rest.
            Event::Difficulty { pool, .. } if upstream(pool).is_node() => {
                if let Some(difficulty) = wording::difficulty(&pools.list[number_of(pool)])
                    && self.node_difficulty.replace((*pool, difficulty))
                        != Some((*pool, difficulty))
                {
                    let place = at(pools, number_of(pool));
                    self.pool_line(format_args!(
                        "Block difficulty {}{place}",
                        text::difficulty(difficulty)
                    ));
                }
            }
            Event::Difficulty { pool, difficulty } => {
                let difficulty = text::difficulty(difficulty.get());
                self.pool_line(format_args!(
                    "Difficulty {difficulty}{}",
                    at(pools, number_of(pool))
                ));
            }
            // A node tells of its new blocks itself, and of those only another miner's is news.
            Event::NewBlock
                if run.offers.first().is_some_and(|offer| upstream(&offer.pool).is_node()) => {}
            Event::NewBlock => self.pool_line("New block on the network"),
            Event::OffHours(true) => info!("Waiting for --sched-start"),
            Event::OffHours(false) => info!("The time of --sched-start has come, so mining begins"),
            Event::StatusDue => self.status(run),
        }
    }

    fn upstream_event(&mut self, run: &Snapshot, number: usize, event: &UpstreamEvent) {
        let upstream = &run.pools.list[number].upstream;
        let (noun, address) = (upstream.noun(), upstream.address());
        match event {
            UpstreamEvent::Connected(how) => info!("{noun} {how}"),
            UpstreamEvent::Job(job) => {
                let (nbits, difficulty) =
                    (job.template.nbits, text::difficulty(job.difficulty.get()));
                debug!(
                    "{noun} {address}: a new job with nBits {nbits:08x}, at difficulty {difficulty}"
                );
            }
            UpstreamEvent::Verdict(receipt, verdict) => self.verdict(run, number, receipt, verdict),
            UpstreamEvent::RoundBegun(round) => {
                debug!(
                    "{noun} {address}: a new round of {}",
                    text::counted(round.puzzle.hash.steps, "step")
                );
            }
            UpstreamEvent::RoundEnded(ending) => {
                let line = self.scoreboard.add(ending);
                info!("{line}");
            }
            UpstreamEvent::NewTip { hash, height } => {
                if self.remember_block(*hash) {
                    self.pool_line(format_args!(
                        "{noun} {address}: another miner has found block {height}"
                    ));
                }
            }
            UpstreamEvent::Notice(notice) => {
                self.pool_line(format_args!("{noun} {address}: {notice}"))
            }
            UpstreamEvent::Stalled => {
                let what = if upstream.is_node() { "blocks" } else { "shares" };
                self.pool_line(format_args!("{noun} {address}: it has stopped answering {what}"))
            }
            // When the last pool is given up, the run's error says why.
            UpstreamEvent::GaveUp(_) if run.pools.have_all_given_up() => {}
            UpstreamEvent::GaveUp(why) => info!("{noun} {why}. It is not tried again"),
            UpstreamEvent::Lost { why, retry_in, .. } => {
                info!("{noun} {why}. Connecting again in {}", text::span(retry_in.as_secs_f64()));
            }
            UpstreamEvent::Congested(_)
            | UpstreamEvent::NoJob
            | UpstreamEvent::Aux(..)
            | UpstreamEvent::Block(_)
            | UpstreamEvent::UnsavedBlock(_) => {}
        }
    }

    /// Returns whether the block is new.
    fn remember_block(&mut self, hash: [u8; 32]) -> bool {
        let is_new = !self.known_blocks.contains(&hash);
        self.known_blocks.truncate(KNOWN_BLOCKS - 1);
        self.known_blocks.push_front(hash);
        is_new
    }

    fn aux_news(&self, run: &Snapshot, node: &Address, news: &AuxNews) {
        match news {
            AuxNews::Connecting => info!("Connecting to the aux node {node}"),
            AuxNews::Work { work, is_first: true } => {
                let difficulty = text::difficulty(work.target.difficulty().on_node_scale());
                info!(
                    "Aux node {node}: merge-mining chain {}, at block difficulty {difficulty}",
                    work.chain_id
                );
            }
            AuxNews::Work { .. } => {}
            AuxNews::Lost { why, is_final: true } => {
                warn!("the aux node {node} is not mined on, because {why}")
            }
            AuxNews::Lost { why, .. } => {
                info!("Aux node {node}: {why}. The other chains go on, and it is asked again")
            }
            AuxNews::Block(news) => info!("Aux node {node}: {news}"),
            AuxNews::Verdict(receipt, verdict) => {
                self.block_verdict(run, "Aux block", receipt, verdict)
            }
        }
    }

    /// The block's client has already told the verdict itself.
    fn block_verdict(&self, run: &Snapshot, noun: &str, receipt: &Receipt, verdict: &Verdict) {
        if let (Some(prize), Verdict::Accepted { .. }, false) =
            (&receipt.prize, verdict, self.is_quiet)
        {
            let device = &run.stats.devices[&receipt.device].device;
            info!("{noun} {} from {device} {}", prize.height, wording::prize(prize));
        }
    }

    fn verdict(&mut self, run: &Snapshot, pool: usize, receipt: &Receipt, verdict: &Verdict) {
        if receipt.prize.is_some() {
            if matches!(verdict, Verdict::Accepted { .. }) {
                self.remember_block(sha256d(&[&receipt.header.0]));
            } else if matches!(verdict, Verdict::Rejected { for_low_difficulty: true, .. })
                && run.pools.list[pool].counts.rejected.shares == 1
            {
                warn!(
                    "the node's hash of that block is not adit's. Does its chain have another hash, or another --nfactor?"
                );
            }
            return self.block_verdict(run, "Block", receipt, verdict);
        }
        let Snapshot { pools, stats, .. } = run;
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
        info!(
            "{word} share of difficulty {reached} (needed {needed}) from {device}{place}{block} ({detail})"
        );

        if let Verdict::Rejected { for_low_difficulty, .. } = verdict
            && matches!(pools.list[pool].upstream, Upstream::Pool(_))
            && (counts.rejected.shares, counts.accepted.shares) == (SUSPICIOUS_REJECTIONS, 0)
        {
            let scale =
                " If it counts difficulty on another scale, try --diff-multiplier 256 or 65536";
            let advice = if *for_low_difficulty { scale } else { "" };
            info!("Every share is refused{place}: wrong algorithm or port?{advice}");
        }
    }

    fn pool_line(&mut self, line: impl Display) {
        self.pool_lines = self.pool_lines.saturating_add(1);
        if self.pool_lines <= POOL_LINES {
            info!("{line}");
        }
    }

    fn status(&mut self, run: &Snapshot) {
        let Snapshot { pools, stats, .. } = run;
        let skipped = std::mem::take(&mut self.pool_lines).saturating_sub(POOL_LINES);
        if skipped > 0 {
            info!("Pool: {} left out", text::counted(skipped, "more line"));
        }
        let rate = stats.rate();
        let Some((job, frequency)) = run.job().zip(wording::frequency(run)) else { return };
        let (pool, difficulty) = (run.offers[0].pool, job.difficulty);
        let (wait, average) =
            (text::span(difficulty.hashes() / rate), text::rate(stats.rate_of(stats.hashes())));
        let mut line = format!(
            "{} (average {average}) | {} | {frequency}",
            text::rate(rate),
            wording::counts(run)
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
            info!("{line}");
        }
        let is_pool = pools
            .number_of(pool)
            .is_some_and(|number| matches!(pools.list[number].upstream, Upstream::Pool(_)));
        if is_pool
            && difficulty.hashes() / rate > POOL_PATIENCE
            && self.too_high.replace(difficulty) != Some(difficulty)
        {
            warn!(
                "difficulty too high for this device. A share takes about {wait}, and the pool \
                 may drop a miner that sends none. Try a low-difficulty port, or --suggest-difficulty"
            );
        }
    }
}

/// Names the pool, where there is more than one.
fn at(pools: &Pools, pool: usize) -> String {
    if pools.list.len() > 1 { format!(" at pool {pool}") } else { String::new() }
}
