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

pub struct GpuScrypt {
    gpu: Box<dyn Gpu>,
    plan: Plan,
    /// Expand, fill, mix and finish.
    kernels: [KernelId; 4],
    /// The kernel that starts listed headers. Mining needs none, so it is built at their first scan.
    expand_listed: Option<KernelId>,
    /// Empty until the first scan, so that the variant being replaced keeps its memory while this one compiles.
    slabs: Vec<Slab>,
    /// Each scan, with the number of its submissions.
    pending: VecDeque<(Scan, usize)>,
    pace: Pace,
    /// When the device began on the oldest scan.
    busy_since: Instant,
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

    /// Measures the bytes a second that copies within the first slab read and write.
    fn time_copies(&mut self) -> Result<f64, Fault> {
        self.allocate()?;
        // In smaller workgroups a launch is so short that the pause after it counts.
        let (shape, pad, mut worksize) = (self.plan.shape, self.slabs[0].pad, 128);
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
        loop {
            let launch =
                |_| Launch { kernel, buffers: vec![pad], arguments: vec![quads], workgroups };
            let commands = CommandList {
                launches: (0..copies).map(launch).collect(),
                reads: vec![(pad, 0..1)],
                ..CommandList::default()
            };
            let start = Instant::now();
            // SAFETY: the first slab is a whole one, and each launch copies at most half of it.
            unsafe { self.gpu.submit(&[commands])? };
            self.gpu.collect()?;
            if copies > 1 && start.elapsed() > Duration::from_millis(50) || copies > 1000 {
                return Ok(
                    32.0 * f64::from(quads) * f64::from(copies) / start.elapsed().as_secs_f64()
                );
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
        let (all, most) = (self.all_steps(scan), self.pace.steps);
        let starts = (0..all.max(1)).step_by(most as usize);
        self.pending.push_back((scan.clone(), starts.len()));
        for start in starts {
            let runs = self.slabs.iter().zip(scan.runs(self.plan.slab));
            let commands = |(slab, run)| {
                self.commands(slab, &scan.part(run), start..all.min(start.saturating_add(most)))
            };
            let lists: Vec<_> = runs.map(commands).collect();
            // SAFETY: the scan has at most the plan's hashes, each slab was allocated for the whole
            // workgroups of its run, and `Scan::part` keeps what is shown inside the run.
            unsafe { self.gpu.submit(&lists)? };
        }
        Ok(())
    }

    fn copy_bandwidth(&mut self) -> Option<f64> {
        self.time_copies().ok()
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let (scan, submissions) = self.pending.pop_front().expect("a scan was started");
        let mut words = Vec::new();
        for done in 1..=submissions {
            words = self.gpu.collect()?;
            progress::report(done, submissions);
        }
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
