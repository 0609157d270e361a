//! Turns what happens into the log and the tally.

use super::miner::News;
use super::tally::Tally;
use crate::device::keeper::Status;
use crate::device::{Device, Roster};
use crate::job::Job;
use crate::pow::Difficulty;
use crate::stratum::{Event, Receipt, Verdict};
use crate::{log, text};
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

/// How many lines a pool may cause between two status lines, besides those of shares.
const POOL_LINES: u32 = 20;
/// Many pools drop a miner that has sent no share for about this many seconds.
const POOL_PATIENCE: f64 = 600.0;
/// So many rejections for low difficulty, with no acceptance, point to a mistake in the settings.
const SUSPICIOUS_REJECTIONS: u64 = 5;

pub struct Report {
    pub tally: Tally,
    /// Each device's hashes since the last status line, and the time that they took.
    recent: BTreeMap<usize, (u64, Duration)>,
    roster: Roster,
    /// The current job's difficulty and previous block.
    job: Option<(Difficulty, [u8; 32])>,
    has_had_job: bool,
    last_loss: Option<String>,
    pool_lines: u32,
    low_rejections: u64,
    /// The difficulty that the user was last warned about.
    too_high: Option<Difficulty>,
}

impl Report {
    pub fn new(devices: &[Device]) -> Self {
        let mut tally = Tally::default();
        for device in devices {
            let entry = tally.device(device.number);
            (entry.label, entry.name) = (device.to_string(), device.name.clone());
        }
        Self {
            tally,
            recent: BTreeMap::new(),
            roster: Roster::new(devices),
            job: None,
            has_had_job: false,
            last_loss: None,
            pool_lines: 0,
            low_rejections: 0,
            too_high: None,
        }
    }

    /// Fails when the last device has gone off.
    pub fn handle_device(&mut self, number: usize, news: News) -> Result<()> {
        match news {
            News::Status(status) => {
                self.tally.device(number).wrong_results +=
                    u64::from(matches!(status, Status::WrongResult));
                self.roster.handle(number, &status)?;
            }
            News::Hashed { count, time } => {
                self.tally.add_hashes(number, count, time);
                let recent = self.recent.entry(number).or_default();
                *recent = (recent.0 + u64::from(count), recent.1 + time);
            }
        }
        Ok(())
    }

    pub fn handle_pool(&mut self, event: Event) {
        match event {
            Event::LoggedIn { address, user } => {
                log::line(format_args!("Pool {address}: logged in as {user}"))
            }
            Event::Job(job) => self.handle_job(&job),
            Event::Verdict(receipt, verdict) => self.handle_verdict(&receipt, &verdict),
            Event::Notice(notice) => self.pool_line(format_args!("Pool: {notice}")),
            Event::Lost { why, retry_in } => {
                log::line(format_args!(
                    "Pool {why}. Connecting again in {}",
                    text::span(retry_in.as_secs_f64())
                ));
                (self.job, self.last_loss) = (None, Some(why));
            }
        }
    }

    fn handle_job(&mut self, job: &Job) {
        let (difficulty, block) =
            self.job.replace((job.difficulty, job.template.previous_block)).unzip();
        self.has_had_job = true;
        if difficulty != Some(job.difficulty) {
            self.pool_line(format_args!("Difficulty {}", text::difficulty(job.difficulty.get())));
        }
        if block.is_some_and(|block| block != job.template.previous_block) {
            self.pool_line("New block on the network");
        }
    }

    fn handle_verdict(&mut self, receipt: &Receipt, verdict: &Verdict) {
        self.tally.add_verdict(receipt, verdict);
        let (word, detail) = match verdict {
            Verdict::Accepted { after } => ("Accepted", format!("{} ms", after.as_millis())),
            Verdict::Rejected { reason, .. } => ("Rejected", reason.clone()),
            Verdict::Stale { reason } => ("Stale", reason.clone()),
            Verdict::Unanswered => ("Lost", "the pool never answered".into()),
            Verdict::Discarded => return,
        };
        let [reached, needed] =
            [receipt.digest.difficulty(), receipt.difficulty.get()].map(text::difficulty);
        let block = if receipt.meets_block_target { ", meets the block target" } else { "" };
        let device = &self.tally.device(receipt.device).label;
        log::line(format_args!(
            "{word} share of difficulty {reached}/{needed} from {device}{block} ({detail})"
        ));

        if matches!(verdict, Verdict::Rejected { for_low_difficulty: true, .. }) {
            self.low_rejections += 1;
            if self.low_rejections == SUSPICIOUS_REJECTIONS && self.tally.accepted == 0 {
                log::line(
                    "The pool finds every share too easy. Is this its scrypt port? If it counts \
                     difficulty on another scale, try --diff-multiplier 256 or 65536",
                );
            }
        }
    }

    fn pool_line(&mut self, line: impl Display) {
        self.pool_lines = self.pool_lines.saturating_add(1);
        if self.pool_lines <= POOL_LINES {
            log::line(line);
        }
    }

    pub fn status(&mut self) {
        let skipped = std::mem::take(&mut self.pool_lines).saturating_sub(POOL_LINES);
        if skipped > 0 {
            log::line(format_args!("Pool: {} left out", text::counted(skipped, "more line")));
        }
        let rates: Vec<_> = (std::mem::take(&mut self.recent).into_iter())
            .map(|(number, (hashes, time))| (number, hashes as f64 / time.as_secs_f64().max(1e-6)))
            .collect();
        let Some((difficulty, _)) = self.job.filter(|_| !rates.is_empty()) else { return };

        let Tally { accepted, rejected, stale, ref devices, .. } = self.tally;
        let rate: f64 = rates.iter().map(|(_, rate)| rate).sum();
        let wait = difficulty.hashes() / rate;
        let mut line = format!(
            "{} (average {}) | {accepted} accepted, {rejected} rejected, {stale} stale | a share about every {}",
            text::rate(rate),
            text::rate(self.tally.rate_of(self.tally.hashes())),
            text::span(wait),
        );
        if devices.len() > 1 {
            line.extend(rates.iter().map(|&(number, rate)| {
                format!(" | {} {}", devices[&number].label, text::rate(rate))
            }));
        }
        log::line(line);
        if wait > POOL_PATIENCE && self.too_high.replace(difficulty) != Some(difficulty) {
            log::line(
                "The difficulty is too high for this hashrate, and the pool may drop a miner that \
                 sends no shares. Try a low-difficulty port, or --suggest-difficulty",
            );
        }
    }

    /// Why there was never anything to mine, if there was not.
    pub fn why_no_work(&self) -> Option<String> {
        let why = || self.last_loss.as_ref().map_or("it sent no job".into(), String::clone);
        (!self.has_had_job).then(|| format!("got no work from the pool: {}", why()))
    }
}
