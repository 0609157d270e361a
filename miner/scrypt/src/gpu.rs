//! scrypt on any [`Gpu`].
//!
//! One buffer cannot hold the scratchpads of enough hashes, so they are spread over slabs. Each
//! slab has buffers and a [`CommandList`] of its own, which lets the GPU work on all of them at once.
//! A scan that would take long goes out in several submissions, since a watchdog times each one.

use super::pace::Pace;
use super::plan::Plan;
use crate::stage::Stage;
use adit_common::fault::Fault;
use adit_engine::progress;
use adit_engine::scan::{Findings, Headers, Output, Scan, Scanner};
use adit_gpu::{BufferId, CommandList, Gpu, KernelId, Launch, MAX_WORKGROUPS};
use adit_protocol::pow::Header;
use adit_shaders::flags;
use adit_shaders::scrypt::{COPIED_QUADS, STATE_WORDS, copy};
use std::collections::VecDeque;
use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

/// The most submissions that the driver is given ahead. A scan at a large N has a thousand. A driver with a
/// full queue blocks until most of them have run, which would look like a hang.
const MAX_QUEUED: u32 = 32;

pub struct GpuScrypt {
    gpu: Box<dyn Gpu>,
    plan: Plan,
    /// Expand, fill, mix and finish.
    kernels: [KernelId; 4],
    /// The kernel that starts listed headers. Mining needs none, so it is built at their first scan.
    expand_listed: Option<KernelId>,
    /// Empty until the first scan, so that the variant being replaced keeps its memory while this one compiles.
    slabs: Vec<Slab>,
    pending: VecDeque<Pending>,
    pace: Pace,
    /// When the device began on the oldest scan.
    busy_since: Instant,
}

/// A scan that is started and not finished.
struct Pending {
    scan: Scan,
    /// How many steps of ROMix each of its submissions has.
    steps: u32,
    submissions: u32,
    submitted: u32,
    collected: u32,
}

struct Slab {
    state: BufferId,
    pad: BufferId,
    flags: BufferId,
}

impl GpuScrypt {
    pub fn new(mut gpu: Box<dyn Gpu>, plan: Plan) -> Result<Self, Fault> {
        let [expand, fill, mix, finish] = &plan.shape.kernels();
        let kernels = [gpu.build(expand)?, gpu.build(fill)?, gpu.build(mix)?, gpu.build(finish)?];
        let (slabs, pending) = (Vec::new(), VecDeque::new());
        let (pace, busy_since) = (Pace::new(plan.pace), Instant::now());
        Ok(Self { gpu, plan, kernels, slabs, pending, pace, busy_since, expand_listed: None })
    }

    /// Changes to a plan with the same shape and another number of hashes. No scan may be queued.
    pub fn resize(&mut self, plan: Plan) -> Result<(), Fault> {
        assert_eq!(plan.shape, self.plan.shape, "the kernels are built for one shape");
        if plan != self.plan {
            self.free_memory()?;
            self.pace.scale(self.plan.hashes, plan.hashes);
            self.plan = plan;
        }
        Ok(())
    }

    /// Frees the slabs. The next scan allocates them again.
    pub fn free_memory(&mut self) -> Result<(), Fault> {
        assert!(self.pending.is_empty(), "no scan uses the slabs");
        self.slabs.clear();
        self.gpu.free_buffers()
    }

    /// Allocates the slabs that are not there yet.
    fn allocate(&mut self) -> Result<(), Fault> {
        let Plan { shape, hashes, slab, .. } = self.plan;
        for first in (0..hashes).step_by(slab as usize).skip(self.slabs.len()) {
            let hashes = slab.min(hashes - first).next_multiple_of(shape.worksize);
            self.slabs.push(Slab {
                pad: self.gpu.allocate(u64::from(hashes) * u64::from(shape.pad_words()))?,
                state: self.gpu.allocate((hashes * STATE_WORDS).into())?,
                flags: self.gpu.allocate((hashes / shape.flags_per_word()).into())?,
            });
        }
        Ok(())
    }

    /// Measures the bytes a second that copies within the slabs read and write.
    fn time_copies(&mut self) -> Result<f64, Fault> {
        self.allocate()?;
        // In smaller workgroups a launch is so short that the pause after it counts.
        let (shape, mut worksize) = (self.plan.shape, 128);
        let kernel = match self.gpu.build(&copy(worksize)) {
            Err(Fault::Worksize(_)) => {
                worksize = shape.worksize;
                self.gpu.build(&copy(worksize))?
            }
            built => built?,
        };
        let half = u64::from(self.plan.slab) * u64::from(shape.pad_words()) / 8;
        let workgroups = (half / u64::from(worksize * COPIED_QUADS)).min(MAX_WORKGROUPS) as u32;
        let (quads, mut copies) = (workgroups * worksize * COPIED_QUADS, 1);
        // One small slab would leave most of a card idle. The last slab is left out if it is shorter.
        let slabs = &self.slabs[..(self.plan.hashes / self.plan.slab).max(1) as usize];
        loop {
            let commands = |&Slab { pad, .. }: &Slab| {
                let launch =
                    Launch { kernel, buffers: vec![pad], arguments: vec![quads], workgroups };
                let (launches, reads) = (vec![launch; copies], vec![(pad, 0..1)]);
                CommandList { launches, reads, ..CommandList::default() }
            };
            let (lists, start) = (Vec::from_iter(slabs.iter().map(commands)), Instant::now());
            // SAFETY: these slabs are whole ones, and each launch copies at most half of its slab.
            unsafe { self.gpu.submit(&lists)? };
            self.gpu.collect()?;
            if copies > 1 && start.elapsed() > Duration::from_millis(50) || copies > 1000 {
                let bytes = 32.0 * f64::from(quads) * (copies * slabs.len()) as f64;
                return Ok(bytes / start.elapsed().as_secs_f64());
            }
            copies *= 2;
        }
    }

    /// How many steps of ROMix's two loops `scan` takes.
    fn all_steps(&self, scan: &Scan) -> u32 {
        let (fill_steps, mix_steps) = Stage::of(scan).steps(self.plan.shape.nfactor.n());
        fill_steps + mix_steps
    }

    /// How many words of flags are read for the part of a scan that one slab takes.
    fn flag_words(&self, part: &Scan) -> u32 {
        let is_final = Stage::of(part) == Stage::Final;
        if is_final { part.count().div_ceil(self.plan.shape.flags_per_word()) } else { 0 }
    }

    /// Takes `part` through `steps`, which count both of ROMix's loops.
    fn commands(&self, slab: &Slab, part: &Scan, steps: Range<u32>) -> CommandList {
        let [expand, fill, mix, finish] = self.kernels;
        let workgroups = part.count().div_ceil(self.plan.shape.worksize);
        let launch = |kernel, buffers: &[BufferId], arguments: &[u32]| Launch {
            kernel,
            buffers: buffers.to_vec(),
            arguments: arguments.to_vec(),
            workgroups,
        };

        let (mut writes, mut launches) = (Vec::new(), Vec::new());
        match &part.headers {
            _ if steps.start > 0 => {}
            Headers::Consecutive { first, .. } => {
                launches.push(launch(expand, &[slab.state], &first.words()))
            }
            Headers::Listed(headers) => {
                let state = |header: &Header| {
                    header.words().into_iter().chain(iter::repeat(0)).take(STATE_WORDS as usize)
                };
                writes.push((slab.state, headers.iter().flat_map(state).collect()));
                launches.push(launch(
                    self.expand_listed.expect("`start` has built it"),
                    &[slab.state],
                    &[],
                ));
            }
        }
        let n = self.plan.shape.nfactor.n();
        let slices = |before: u32| {
            let [start, end] =
                [steps.start, steps.end].map(|step| step.saturating_sub(before).min(n));
            (start..end)
                .step_by(self.plan.slice as usize)
                .map(move |from| [from, end.min(from + self.plan.slice)])
        };
        let (buffers, most) = ([slab.state, slab.pad], self.plan.fill_workgroups);
        for slice in slices(0) {
            for skipped in (0..workgroups).step_by(most as usize) {
                let mut part = launch(fill, &buffers, &slice);
                part.workgroups = most.min(workgroups - skipped);
                part.arguments.extend(self.plan.shape.fills_in_parts.then_some(skipped));
                launches.push(part);
            }
        }
        launches.extend(slices(n).map(|slice| launch(mix, &buffers, &slice)));
        if steps.end < self.all_steps(part) {
            // The word is read only so that there is something to wait for.
            return CommandList { writes, launches, reads: vec![(slab.flags, 0..1)] };
        }
        if Stage::of(part) == Stage::Final {
            launches.push(launch(finish, &[slab.state, slab.flags], &[part.threshold]));
        }

        let shown = part.show.start * STATE_WORDS..part.show.end * STATE_WORDS;
        let reads = vec![(slab.flags, 0..self.flag_words(part)), (slab.state, shown)];
        CommandList { writes, launches, reads }
    }

    /// Gives the driver the next submissions, in order, until it has enough of them.
    fn submit_ahead(&mut self) -> Result<(), Fault> {
        let queued: u32 = self.pending.iter().map(|scan| scan.submitted - scan.collected).sum();
        for _ in queued..MAX_QUEUED {
            let is_unsent = |scan: &Pending| scan.submitted < scan.submissions;
            let Some(index) = self.pending.iter().position(is_unsent) else { break };
            let Pending { ref scan, steps, submitted, .. } = self.pending[index];
            let first = submitted * steps;
            let steps = first..self.all_steps(scan).min(first.saturating_add(steps));
            let runs = self.slabs.iter().zip(scan.runs(self.plan.slab));
            let lists: Vec<_> = runs
                .map(|(slab, run)| self.commands(slab, &scan.part(run), steps.clone()))
                .collect();
            // SAFETY: `start` takes no scan with more than the plan's hashes, each slab was allocated for
            // the whole workgroups of its run, and `Scan::part` keeps what is shown inside the run.
            unsafe { self.gpu.submit(&lists)? };
            self.pending[index].submitted += 1;
        }
        Ok(())
    }

    /// Takes what the commands of `part` read from the front of `words`.
    fn findings(&self, part: &Scan, words: &mut &[u32]) -> Findings {
        let mut take =
            |count: u32| words.split_off(..count as usize).expect("every read came back");
        let flags = take(self.flag_words(part));
        let states = take(part.show.len() as u32 * STATE_WORDS);

        let output = |state: &[u32]| Output(state[..Stage::of(part).words()].to_vec());
        Findings {
            candidates: flags::set_in(flags, self.plan.shape.worksize, part.count()),
            outputs: states.chunks(STATE_WORDS as usize).map(output).collect(),
        }
    }
}

impl Scanner for GpuScrypt {
    fn batch(&self) -> u32 {
        self.plan.hashes
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        // The buffers are sized by the plan, and the kernels check no bounds.
        if scan.count() > self.plan.hashes {
            let (count, hashes) = (scan.count(), self.plan.hashes);
            return Err(Fault::Driver(format!(
                "a scan of {count} hashes does not fit a device that was opened for {hashes}"
            )));
        }
        if matches!(scan.headers, Headers::Listed(_)) && self.expand_listed.is_none() {
            self.expand_listed = Some(self.gpu.build(&self.plan.shape.expand_listed())?);
        }
        self.allocate()?;
        if self.pending.is_empty() {
            self.busy_since = Instant::now();
        }
        let (scan, steps) = (scan.clone(), self.pace.steps);
        let submissions = self.all_steps(&scan).div_ceil(steps).max(1);
        self.pending.push_back(Pending { scan, steps, submissions, submitted: 0, collected: 0 });
        self.submit_ahead()
    }

    fn copy_bandwidth(&mut self) -> Option<f64> {
        self.time_copies().ok()
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let submissions = self.pending.front().expect("a scan was started").submissions;
        let mut words = Vec::new();
        for done in 1..=submissions {
            words = self.gpu.collect()?;
            self.pending[0].collected = done;
            self.submit_ahead()?;
            progress::report(done as usize, submissions as usize);
        }
        let Pending { scan, .. } = self.pending.pop_front().expect("a scan was started");
        let time = std::mem::replace(&mut self.busy_since, Instant::now()).elapsed();
        if scan.count() == self.plan.hashes && Stage::of(&scan) == Stage::Final {
            self.pace.observe(self.all_steps(&scan), time);
        }
        let (mut findings, mut rest) = (Findings::default(), &words[..]);
        for run in scan.runs(self.plan.slab) {
            findings.append(run.start, self.findings(&scan.part(run), &mut rest));
        }
        Ok(findings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;
    use adit_engine::options::LaunchOptions;
    use adit_gpu::{Adapter, Backend, Source};
    use adit_shaders::scrypt::NFactor;
    use adit_shaders::{Kernel, KernelForm};
    use std::sync::mpsc::{self, Receiver, Sender};

    /// A driver that runs nothing. It tells how long its queue is after each submission, and refuses a copy
    /// that would leave its buffer.
    struct Queue {
        buffer_words: Vec<u64>,
        words_due: VecDeque<u64>,
        lengths: Sender<usize>,
    }

    impl Gpu for Queue {
        fn build(&mut self, _: &Kernel) -> Result<KernelId, Fault> {
            Ok(KernelId(0))
        }

        fn build_source(&mut self, _: &Source) -> Result<KernelId, Fault> {
            Ok(KernelId(0))
        }

        fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
            self.buffer_words.push(words);
            Ok(BufferId(self.buffer_words.len() - 1))
        }

        fn free_buffers(&mut self) -> Result<(), Fault> {
            Ok(())
        }

        unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
            for launch in lists.iter().flat_map(|list| &list.launches) {
                if let ([pad], &[quads]) = (&launch.buffers[..], &launch.arguments[..]) {
                    assert!(2 * 4 * u64::from(quads) <= self.buffer_words[pad.0]);
                }
            }
            self.words_due.push_back(lists.iter().map(|list| list.bytes_read() / 4).sum());
            self.lengths.send(self.words_due.len()).unwrap();
            Ok(())
        }

        fn collect(&mut self) -> Result<Vec<u32>, Fault> {
            Ok(vec![0; self.words_due.pop_front().unwrap() as usize])
        }
    }

    fn on_queue(nfactor: u32, options: LaunchOptions) -> (GpuScrypt, Receiver<usize>) {
        let adapter = Adapter::example(Backend::OpenCl, "H100");
        let (nfactor, notices) = (NFactor::try_from(nfactor).unwrap(), &mut Vec::new());
        let shape = plan::shape(KernelForm::Plain, nfactor, &adapter, options, notices).unwrap();
        let plan = Plan::new(shape, &adapter, options, notices).unwrap();
        let (sender, lengths) = mpsc::channel();
        let queue = Queue { buffer_words: Vec::new(), words_due: VecDeque::new(), lengths: sender };
        (GpuScrypt::new(Box::new(queue), plan).unwrap(), lengths)
    }

    #[test]
    fn the_timed_copies_stay_inside_their_slabs_when_the_last_is_shorter() {
        let thread_concurrency = 40_000.try_into().ok();
        let (mut gpu, lengths) =
            on_queue(10, LaunchOptions { thread_concurrency, ..LaunchOptions::default() });
        assert!(gpu.plan.hashes > 2 * gpu.plan.slab && gpu.plan.hashes < 3 * gpu.plan.slab);
        gpu.time_copies().unwrap();
        assert!(lengths.try_recv().is_ok());
    }

    #[test]
    fn long_scans_reach_the_driver_a_few_submissions_at_a_time() {
        let (mut gpu, lengths) = on_queue(20, LaunchOptions::default());
        let scan = Scan::showing_all(Header([0; 80]), 1, 0);
        (0..2).for_each(|_| gpu.start(&scan).unwrap());
        (0..2).for_each(|_| assert_eq!(gpu.finish().unwrap().outputs.len(), 1));
        let lengths: Vec<_> = lengths.try_iter().collect();
        assert_eq!((lengths.len(), lengths.iter().max()), (2 * 1024, Some(&32)));
        // The queue stays full from one scan to the next.
        assert!(lengths[31..].iter().all(|&length| length == 32));
    }
}
