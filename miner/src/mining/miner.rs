//! One device's thread: it gets the device working, feeds it, and checks what it finds.

use super::scheduler::{NoWork, Scheduler, Work};
use crate::device::supervisor::{Status, supervise};
use crate::device::tuner::{self, Effort, Tuner};
use crate::device::{Device, Pipeline, Scrypt, Settings};
use crate::governor::{Throttle, earned_rest};
use crate::hasher::Scanner;
use crate::scrypt::scalar;
use adit_common::fault::Fault;
use adit_common::text;
use adit_protocol::job::Share;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::Sender;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A device that owes less rest than this works on.
const MIN_REST: Duration = Duration::from_millis(200);
/// Where nearly every hash is a share, the rest of a scan must not hold up the next job.
const CANDIDATES_OF_AN_OLD_JOB: usize = 32;

pub enum News {
    Status(Status),
    /// A scan is finished, and it took this much of the device's time.
    Hashed {
        count: u32,
        time: Duration,
    },
}

pub struct Miner {
    pub device: Device,
    pub settings: Settings,
    pub throttle: Arc<Throttle>,
    pub scheduler: Arc<Scheduler>,
    /// Takes the device's number with each piece of news.
    pub news: Sender<(usize, News)>,
    /// Takes the pool's id with each share.
    pub shares: Sender<(usize, Share)>,
}

impl Miner {
    /// The device is set up afresh whenever the user gives it another intensity.
    pub fn run(mut self) {
        while !self.settings.supervision.stop.is_set() {
            self.keep_working();
            let mut options = self.settings.options_for(self.device.number);
            options.set_intensity(self.throttle.intensity(), self.settings.dynamic_launch_time);
            (self.settings.options, self.settings.tunes) = (vec![options], false);
        }
    }

    fn has_new_intensity(&self) -> bool {
        self.throttle.intensity() != self.settings.options_for(self.device.number).intensity()
    }

    fn keep_working(&self) {
        let tell = |status| self.tell(News::Status(status));
        let (device, settings) = (&self.device, &self.settings);
        let tune = |running| {
            let notify = |notice: &str| tell(Status::Notice(notice.into()));
            notify("tuning while it mines, since this is its first time");
            let work = &|scanner: &mut dyn Scanner, time| self.mine(scanner, time);
            let tuner = Tuner { device, settings, effort: Effort::SHORT, work, progress: &|_| () };
            // A fault that ends the tuning comes again, and is then dealt with.
            let tuned = tuner.run(running).ok()?;
            let saved = match &tuned.saved {
                Ok(path) => format!("saved in {}", path.display()),
                Err(error) => format!("not saved: {error}"),
            };
            notify(&format!("tuned to {}, {saved}", text::rate(tuned.best.rate)));
            tuned.settle()
        };
        supervise::<Scrypt>(
            device,
            settings,
            &tell,
            tuner::is_due(device, settings).then_some(tune),
            |scanner, time| self.mine(scanner, time).map(drop),
        );
    }

    fn tell(&self, news: News) {
        // Nobody listens once the program is stopping.
        let _ = self.news.blocking_send((self.device.number, news));
    }

    /// Mines until the device has worked for `time` and had its rest, and gives its rate while it worked.
    fn mine(&self, scanner: &mut dyn Scanner, time: Duration) -> Result<f64, Fault> {
        let (mut pipeline, stop) = (Pipeline::new(scanner), &self.settings.supervision.stop);
        let (mut hashes, mut worked, mut rest) = (0.0, Duration::ZERO, Duration::ZERO);
        let (mut since, mut idle, mut was_used_up) = (Instant::now(), Duration::ZERO, false);
        while !stop.is_set() {
            // To rest or to stop, it first lets the pipeline run empty.
            let duty = self.throttle.duty();
            let is_outdated = self.has_new_intensity();
            let may_start = !is_outdated && duty > 0.0 && rest < MIN_REST && worked < time;
            let shortage = if may_start { self.top_up(&mut pipeline)? } else { None };
            let Some(finished) = pipeline.finish()? else {
                if is_outdated {
                    break;
                } else if worked >= time && rest.is_zero() {
                    if !idle.is_zero() {
                        self.tell(News::Hashed { count: 0, time: idle });
                    }
                    return Ok(hashes / worked.as_secs_f64());
                }
                let is_used_up = shortage == Some(NoWork::UsedUp);
                if is_used_up && !was_used_up {
                    self.tell(News::Status(Status::Notice(
                        "the job's nonces are used up, so it waits for the next".into(),
                    )));
                }
                if may_start {
                    self.scheduler.wait(POLL_INTERVAL);
                } else {
                    let nap = std::mem::take(&mut rest).max(POLL_INTERVAL);
                    stop.sleep(nap);
                    idle += if duty > 0.0 { nap } else { Duration::ZERO };
                }
                (since, was_used_up) = (Instant::now(), is_used_up);
                continue;
            };
            // The device gets its next scan before the host spends time on this one.
            if may_start {
                self.top_up(&mut pipeline)?;
            }
            let (count, taken) =
                (finished.tag.count, std::mem::replace(&mut since, Instant::now()).elapsed());
            (hashes, worked) = (hashes + f64::from(count), worked + taken);
            rest += earned_rest(taken, duty);
            self.tell(News::Hashed { count, time: taken + std::mem::take(&mut idle) });
            self.submit(&finished.tag, &finished.candidates)?;
        }
        Err(Fault::Stopped)
    }

    /// Fills the pipeline, or says why that was not possible.
    fn top_up(&self, pipeline: &mut Pipeline<'_, Work>) -> Result<Option<NoWork>, Fault> {
        while let Some(batch) = pipeline.room() {
            let work = match self.scheduler.claim(batch) {
                Ok(work) => work,
                Err(shortage) => return Ok(Some(shortage)),
            };
            let (first, count, threshold) = (work.first, work.count, work.job.target.top());
            pipeline.start(work, first, count, threshold)?;
        }
        Ok(None)
    }

    /// Hashes each candidate again on the CPU, and passes on those that meet all 256 bits of the
    /// target.
    fn submit(&self, work: &Work, candidates: &[u32]) -> Result<(), Fault> {
        // One wrong candidate does not cost the right ones beside it.
        let mut result = Ok(());
        for (done, &offset) in candidates.iter().enumerate() {
            let is_worthwhile = || result.is_ok() && self.scheduler.is_current(&work.job);
            if done >= CANDIDATES_OF_AN_OLD_JOB && !is_worthwhile() {
                break;
            }
            let header = work.first.advanced(offset);
            let digest = scalar::digest(header, self.settings.nfactor);
            if digest.top() > work.job.target.top() {
                result = result.and(Err(Fault::Wrong(format!(
                    "for header {header} it reported a hash that misses the target"
                ))));
            }
            if digest.meets(work.job.target) {
                let (job, extranonce2) = (Arc::clone(&work.job), work.extranonce2.clone());
                let share = Share {
                    job,
                    extranonce2,
                    nonce: header.nonce(),
                    digest,
                    device: self.device.number,
                };
                self.shares.blocking_send((work.pool, share)).map_err(|_| Fault::Stopped)?;
            }
        }
        result
    }
}
