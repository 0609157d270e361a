//! One device's thread: it gets the device working, feeds it, and checks what it finds.

use super::scheduler::{NoWork, Scheduler, Work};
use crate::cpu::scalar;
use crate::device::keeper::{Status, keep};
use crate::device::{Device, Pipeline, Scrypt, Settings};
use crate::fault::Fault;
use crate::hasher::Hasher;
use crate::job::Share;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::Sender;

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
    pub scheduler: Arc<Scheduler>,
    /// Takes the device's number with each piece of news.
    pub news: Sender<(usize, News)>,
    pub shares: Sender<Share>,
}

impl Miner {
    pub fn run(self) {
        let tell = |status| self.tell(News::Status(status));
        keep::<Scrypt>(&self.device, &self.settings, &tell, |hasher| self.mine(hasher));
    }

    fn tell(&self, news: News) {
        // Nobody listens once the program is stopping.
        let _ = self.news.blocking_send((self.device.number, news));
    }

    fn mine(&self, hasher: &mut dyn Hasher) -> Result<Infallible, Fault> {
        let (mut pipeline, mut since, mut was_used_up) =
            (Pipeline::new(hasher), Instant::now(), false);
        while !self.settings.supervision.stop.is_set() {
            let shortage = self.top_up(&mut pipeline)?;
            let Some(finished) = pipeline.finish()? else {
                let is_used_up = shortage == Some(NoWork::UsedUp);
                if is_used_up && !was_used_up {
                    self.tell(News::Status(Status::Notice(
                        "the job's nonces are used up, so it waits for the next".into(),
                    )));
                }
                self.scheduler.wait(Duration::from_millis(20));
                (since, was_used_up) = (Instant::now(), is_used_up);
                continue;
            };
            // The device gets its next scan before the host spends time on this one.
            self.top_up(&mut pipeline)?;
            let time = std::mem::replace(&mut since, Instant::now()).elapsed();
            self.tell(News::Hashed { count: finished.tag.count, time });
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
        for (done, &offset) in candidates.iter().enumerate() {
            if done >= CANDIDATES_OF_AN_OLD_JOB && !self.scheduler.is_current(&work.job) {
                break;
            }
            let header = work.first.advanced(offset);
            let digest = scalar::digest(header);
            if digest.top() > work.job.target.top() {
                return Err(Fault::Wrong(format!(
                    "for header {header} it reported a hash that misses the target"
                )));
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
                self.shares.blocking_send(share).map_err(|_| Fault::Stopped)?;
            }
        }
        Ok(())
    }
}
