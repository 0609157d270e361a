//! scrypt on any [`Gpu`].
//!
//! One buffer cannot hold the scratchpads of enough hashes, so they are spread over slabs. Each
//! slab has buffers and a [`Lane`] of its own, which lets the GPU work on all of them at once.

use super::plan::Plan;
use super::{BufferId, Gpu, KernelId, Lane, Launch};
use crate::fault::Fault;
use crate::hasher::{Findings, Hasher, Output, Scan, Stage};
use adit_shaders::scrypt::{STATE_WORDS, Shape};
use std::collections::VecDeque;

pub struct Scrypt {
    gpu: Box<dyn Gpu>,
    plan: Plan,
    /// Expand, fill, mix and finish.
    kernels: [KernelId; 4],
    slabs: Vec<Slab>,
    pending: VecDeque<Scan>,
}

struct Slab {
    state: BufferId,
    pad: BufferId,
    flags: BufferId,
}

impl Scrypt {
    pub fn new(mut gpu: Box<dyn Gpu>, plan: Plan) -> Result<Self, Fault> {
        let shape = plan.shape;
        let [expand, fill, mix, finish] = &shape.kernels();
        let kernels = [gpu.build(expand)?, gpu.build(fill)?, gpu.build(mix)?, gpu.build(finish)?];
        let allocate = |first: u32| {
            let hashes = plan.slab.min(plan.hashes - first).next_multiple_of(shape.worksize);
            Ok(Slab {
                pad: gpu.allocate(u64::from(hashes) * u64::from(shape.pad_words()))?,
                state: gpu.allocate((hashes * STATE_WORDS).into())?,
                flags: gpu.allocate((hashes / shape.flags_per_word()).into())?,
            })
        };
        let slabs =
            (0..plan.hashes).step_by(plan.slab as usize).map(allocate).collect::<Result<_, _>>()?;
        Ok(Self { gpu, plan, kernels, slabs, pending: VecDeque::new() })
    }

    /// How many words of flags are read for the part of a scan that one slab takes.
    fn flag_words(&self, part: &Scan) -> u32 {
        let is_final = part.until == Stage::Final;
        if is_final { part.count.div_ceil(self.plan.shape.flags_per_word()) } else { 0 }
    }

    fn lane(&self, slab: &Slab, part: &Scan) -> Lane {
        let [expand, fill, mix, finish] = self.kernels;
        let workgroups = part.count.div_ceil(self.plan.shape.worksize);
        let launch = |kernel, buffers: &[BufferId], arguments: &[u32]| Launch {
            kernel,
            buffers: buffers.to_vec(),
            arguments: arguments.to_vec(),
            workgroups,
        };

        let mut launches = vec![launch(expand, &[slab.state], &part.first.words())];
        let (fill_steps, mix_steps) = part.until.steps(Shape::COST.get());
        for (kernel, steps) in [(fill, fill_steps), (mix, mix_steps)] {
            for from in (0..steps).step_by(self.plan.slice as usize) {
                let to = steps.min(from + self.plan.slice);
                launches.push(launch(kernel, &[slab.state, slab.pad], &[from, to]));
            }
        }
        if part.until == Stage::Final {
            launches.push(launch(finish, &[slab.state, slab.flags], &[part.threshold]));
        }

        let shown = part.show.start * STATE_WORDS..part.show.end * STATE_WORDS;
        let reads = vec![(slab.flags, 0..self.flag_words(part)), (slab.state, shown)];
        Lane { launches, reads, ..Lane::default() }
    }

    /// Takes what the lane of `part` read from the front of `words`.
    fn findings(&self, part: &Scan, words: &mut &[u32]) -> Findings {
        let mut take =
            |count: u32| words.split_off(..count as usize).expect("every read came back");
        let flags = take(self.flag_words(part));
        let states = take(part.show.len() as u32 * STATE_WORDS);

        let per_word = self.plan.shape.flags_per_word();
        let set = (0..).zip(flags).filter(|&(_, &word)| word != 0).flat_map(|(i, &word)| {
            (0..per_word).filter(move |bit| word >> bit & 1 == 1).map(move |bit| i * per_word + bit)
        });
        let output = |state: &[u32]| Output(state[..part.until.words()].to_vec());
        Findings {
            candidates: set.take_while(|&offset| offset < part.count).collect(),
            outputs: states.chunks(STATE_WORDS as usize).map(output).collect(),
        }
    }
}

impl Hasher for Scrypt {
    fn batch(&self) -> u32 {
        self.plan.hashes
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        assert!(scan.count <= self.plan.hashes, "a scan is larger than its device's batch");
        let runs = self.slabs.iter().zip(scan.runs(self.plan.slab));
        let lanes: Vec<_> = runs.map(|(slab, run)| self.lane(slab, &scan.part(run))).collect();
        // SAFETY: each slab was allocated for the whole workgroups of its run, and `Scan::part`
        // keeps what is shown inside the run.
        unsafe { self.gpu.submit(&lanes)? };
        self.pending.push_back(scan.clone());
        Ok(())
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let scan = self.pending.pop_front().expect("a scan was started");
        let words = self.gpu.collect()?;
        let (mut findings, mut rest) = (Findings::default(), &words[..]);
        for run in scan.runs(self.plan.slab) {
            findings.append(run.start, self.findings(&scan.part(run), &mut rest));
        }
        Ok(findings)
    }
}
