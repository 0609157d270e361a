//! The mining loop: it feeds a device from the scheduler, and checks what the device finds.

use super::check;
use super::pipeline::Pipeline;
use super::scanner::{Reference, Scanner};
use crate::context::{DeviceContext, Report};
use crate::governor::earned_rest;
use crate::scheduler::{NoWork, Scheduler, Work};
use adit_common::fault::Fault;
use adit_protocol::job::Share;
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A device that owes less rest than this works on.
const MIN_REST: Duration = Duration::from_millis(200);
/// At most this many candidates of one scan are checked once their job is out of date. Where nearly every
/// hash is a share, checking the rest would hold up the next job.
const CANDIDATES_OF_AN_OLD_JOB: usize = 32;
/// The same for a merged job. An easy chain's block outdates it, and the rest may hold a hard chain's.
const CANDIDATES_OF_AN_OLD_MERGED_JOB: usize = 2048;

/// Mines until the device has worked for `time` and had its rest, and returns its rate while it worked.
pub fn mine(
    reference: &dyn Reference,
    context: &DeviceContext,
    scanner: &mut dyn Scanner,
    time: Duration,
) -> Result<f64, Fault> {
    let (mut pipeline, stop) = (Pipeline::new(reference, scanner), context.settings.stop());
    let (mut hashes, mut worked, mut rest) = (0.0, Duration::ZERO, Duration::ZERO);
    let (mut since, mut idle, mut was_used_up) = (Instant::now(), Duration::ZERO, false);
    while !stop.is_set() {
        // To rest or to stop, it first lets the pipeline run empty.
        let duty = context.throttle.duty();
        let is_outdated = context.has_new_intensity();
        let may_start = !is_outdated && duty > 0.0 && rest < MIN_REST && worked < time;
        let shortage = if may_start { top_up(&context.scheduler, &mut pipeline)? } else { None };
        let Some(finished) = pipeline.finish()? else {
            if is_outdated {
                break;
            } else if worked >= time && rest.is_zero() {
                if !idle.is_zero() {
                    context.report(Report::Hashed { count: 0, time: idle });
                }
                return Ok(hashes / worked.as_secs_f64());
            }
            let is_used_up = shortage == Some(NoWork::UsedUp);
            if is_used_up && !was_used_up {
                context.notify("the job's nonces are used up, so it waits for the next");
            }
            if may_start {
                context.scheduler.wait(POLL_INTERVAL);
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
            top_up(&context.scheduler, &mut pipeline)?;
        }
        let (count, taken) =
            (finished.tag.count, std::mem::replace(&mut since, Instant::now()).elapsed());
        (hashes, worked) = (hashes + f64::from(count), worked + taken);
        rest += earned_rest(taken, duty);
        context.report(Report::Hashed {
            count: count.into(),
            time: taken + std::mem::take(&mut idle),
        });
        submit(reference, context, &finished.tag, &finished.candidates)?;
    }
    Err(Fault::Stopped)
}

/// Fills the pipeline, or says why that was not possible.
fn top_up(
    scheduler: &Scheduler,
    pipeline: &mut Pipeline<'_, Work>,
) -> Result<Option<NoWork>, Fault> {
    while let Some(batch) = pipeline.room() {
        let work = match scheduler.claim(batch) {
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
fn submit(
    reference: &dyn Reference,
    context: &DeviceContext,
    work: &Work,
    candidates: &[u32],
) -> Result<(), Fault> {
    // One wrong candidate does not cost the right ones beside it.
    let mut result = Ok(());
    let always_checked = if work.job.aux.is_empty() {
        CANDIDATES_OF_AN_OLD_JOB
    } else {
        CANDIDATES_OF_AN_OLD_MERGED_JOB
    };
    for (done, &offset) in candidates.iter().enumerate() {
        let is_worthwhile = || result.is_ok() && context.scheduler.is_current(&work.job);
        if done >= always_checked && !is_worthwhile() {
            break;
        }
        let header = work.first.advanced(offset);
        let digest = match check::candidate(reference, header, work.job.target.top()) {
            Ok(digest) => digest,
            Err(fault) => {
                result = result.and(Err(fault));
                continue;
            }
        };
        if digest.meets(work.job.target) {
            let (job, extranonce2) = (Arc::clone(&work.job), work.extranonce2.clone());
            let share = Share {
                job,
                extranonce2,
                nonce: header.nonce(),
                digest,
                device: context.device.number,
            };
            context.outbox.submit(work.pool, share)?;
        }
    }
    result
}
