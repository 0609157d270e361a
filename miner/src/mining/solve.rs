//! Finds a nonce with which one header meets its own target.

use super::device_threads::DeviceThreads;
use super::miner::News;
use super::scheduler::Offer;
use crate::device::{Choice, DeviceStatuses, Settings};
use crate::log;
use crate::runtime::{self, AfterRun, Outcome};
use adit_common::text;
use adit_protocol::job::{Extranonce, Job, Root, Share, Template};
use adit_protocol::pow::Header;
use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a line stands in for the bar, where there is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// When a second's nonces run out, the time moves on by one.
pub fn job(header: Header) -> Job {
    let (words, bytes) =
        (header.words(), |start: usize| std::array::from_fn(|i| header.0[start + i]));
    let template = Template {
        version: words[0],
        previous_block: bytes(4),
        root: Root::Fixed(bytes(36)),
        time: words[17],
        nbits: words[18],
    };
    Job::for_block(
        String::new(),
        template,
        Extranonce { extranonce1: Vec::new(), extranonce2_size: 4 },
    )
}

/// It has no summary if a signal came first.
pub fn run(job: Job, choice: Choice, settings: &Settings) -> Result<Outcome<Share>> {
    runtime::with_devices(choice, settings, async |devices, mut signal| {
        let (mut device_statuses, mut threads, expected) = (
            DeviceStatuses::new(devices),
            DeviceThreads::start(devices, settings, false)?,
            job.difficulty.hashes(),
        );
        threads.controls.scheduler.set(vec![Offer { pool: 0, job: Arc::new(job), quota: 1 }]);
        log::line(format_args!("This takes {expected:.0} hashes on average"));
        let bar =
            ProgressBar::new(1000).with_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
        let (mut hashes, mut started, mut last_line) = (0.0, None, Instant::now());
        let share = loop {
            let (number, news) = tokio::select! {
                () = &mut signal => break None,
                Some((_, share)) = threads.shares.recv() => break Some(share),
                news = threads.news.recv() => news.ok_or(anyhow!("every device has ended"))?,
            };
            match news {
                // Unlike a rig, someone is waiting for this, so a device that is off is not waited for.
                News::Status(status) => {
                    bar.suspend(|| device_statuses.handle(number, &status))?;
                    device_statuses.check_any_is_on()?;
                }
                News::Hashed { count, time } => {
                    hashes += f64::from(count);
                    let rate = hashes
                        / started.get_or_insert(Instant::now() - time).elapsed().as_secs_f64();
                    // Luck has no memory, so the bar is the chance of having been done by now.
                    let chance = 1.0 - (-hashes / expected).exp();
                    let message = format!(
                        "{:.0}% chance so far, {}, {} on average",
                        100.0 * chance,
                        text::rate(rate),
                        text::span(expected / rate)
                    );
                    if bar.is_hidden() && last_line.elapsed() >= LINE_EVERY {
                        last_line = Instant::now();
                        log::line(&message);
                    }
                    bar.set_position((1000.0 * chance) as u64);
                    bar.set_message(message);
                }
            }
        };
        bar.finish_and_clear();
        Ok(Outcome { summary: share, result: Ok(AfterRun::Exit) })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mining::scheduler::Scheduler;
    use adit_protocol::pow::GENESIS;

    #[test]
    fn the_time_moves_on_when_the_nonces_run_out_and_nothing_else_changes() {
        let (header, scheduler): (Header, _) = (GENESIS.0.parse().unwrap(), Scheduler::default());
        scheduler.set(vec![Offer { pool: 0, job: Arc::new(job(header)), quota: 1 }]);
        let [first, _, next] =
            [u32::MAX, 5, 5].map(|count| scheduler.claim(count).unwrap().first.words());
        let mut expected = header.with_nonce(0).words();
        assert_eq!(first, expected);
        expected[17] += 1;
        assert_eq!(next, expected);
    }
}
