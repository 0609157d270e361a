//! Finds a nonce with which one header meets its own target.

use super::devices::{RunningDevices, Setup, with_devices};
use super::signal::signal;
use crate::views::log;
use adit_common::text;
use adit_engine::algorithm::Algorithm;
use adit_engine::context::Report;
use adit_engine::run::Availability;
use adit_engine::scheduler::{Assignment, Offer};
use adit_protocol::job::{Extranonce, Job, Root, Share, Template};
use adit_protocol::pow::Header;
use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tracing::info;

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
        time: header.time(),
        nbits: header.nbits(),
    };
    Job::for_block(
        String::new(),
        template,
        Extranonce { extranonce1: Vec::new(), extranonce2_size: 4 },
    )
}

pub enum End {
    Solved(Share),
    /// A signal has come first, after this many hashes.
    Stopped {
        hashes: u64,
    },
}

/// Searches from `nonce` on.
pub fn run(algorithm: &impl Algorithm, job: Job, nonce: u32, setup: &Setup) -> Result<End> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(solve(algorithm, job, nonce, setup))
}

async fn solve(algorithm: &impl Algorithm, job: Job, nonce: u32, setup: &Setup) -> Result<End> {
    let end = with_devices(setup, signal()?, async |devices, mut signal| {
        devices.iter().for_each(log::device_starting);
        let (mut availability, expected) = (Availability::new(devices), job.difficulty.hashes());
        let mut running = RunningDevices::start(algorithm, devices, &setup.settings, None)?;
        running.threads.controls.scheduler.start_at(nonce.into());
        running.threads.controls.scheduler.set(vec![Offer {
            pool: 0,
            assignment: Assignment::Job(Arc::new(job)),
            quota: 1,
        }]);
        info!("This takes {expected:.0} hashes on average");
        let bar =
            ProgressBar::new(1000).with_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
        let (mut hashes, mut started, mut last_line) = (0.0, None, Instant::now());
        let end = loop {
            let (number, report) = tokio::select! {
                () = &mut signal => break End::Stopped { hashes: hashes as u64 },
                Some((_, share)) = running.shares.recv() => break End::Solved(share),
                report = running.reports.recv() => report.ok_or(anyhow!("every device has ended"))?,
            };
            match report {
                // Someone is waiting for the answer, so a device that is off is not waited for.
                Report::Status(status) => {
                    availability.handle_status(number, &status)?;
                    let device = devices
                        .iter()
                        .find(|device| device.number == number)
                        .expect("only a listed device reports");
                    bar.suspend(|| log::device_status(device, &status));
                    availability.check()?;
                }
                Report::Hashed { count, time } => {
                    hashes += count as f64;
                    let rate = hashes
                        / started.get_or_insert(Instant::now() - time).elapsed().as_secs_f64();
                    // Past hashes bring the solution no nearer, so the bar shows the chance of having
                    // found it by now.
                    let chance = 1.0 - (-hashes / expected).exp();
                    let message = format!(
                        "{:.0}% chance so far, {}, {} on average",
                        100.0 * chance,
                        text::rate(rate),
                        text::span(expected / rate)
                    );
                    if bar.is_hidden() && last_line.elapsed() >= LINE_EVERY {
                        last_line = Instant::now();
                        info!("{message}");
                    }
                    bar.set_position((1000.0 * chance) as u64);
                    bar.set_message(message);
                }
            }
        };
        bar.finish_and_clear();
        Ok(end)
    })
    .await?;
    Ok(end.unwrap_or(End::Stopped { hashes: 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_engine::scheduler::Scheduler;
    use adit_protocol::pow::GENESIS;

    #[test]
    fn the_time_moves_on_when_the_nonces_run_out_and_nothing_else_changes() {
        let (header, scheduler): (Header, _) = (GENESIS.0.parse().unwrap(), Scheduler::default());
        scheduler.set(vec![Offer {
            pool: 0,
            assignment: Assignment::Job(Arc::new(job(header))),
            quota: 1,
        }]);
        let [first, _, next] =
            [u32::MAX, 5, 5].map(|count| scheduler.claim(count).unwrap().first.words());
        let mut expected = header.with_nonce(0).words();
        assert_eq!(first, expected);
        expected[17] += 1;
        assert_eq!(next, expected);
        assert_eq!(header.with_nonce(u32::MAX).advanced_with_time(1).words(), expected);
    }
}
