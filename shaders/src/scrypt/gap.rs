//! The lookup gap, which trades time for memory: one entry in `gap` is kept, and the others are computed
//! again from the kept one before them.

use super::KernelShape;
use crate::shuffle::largest;
use crate::{Traced, Tracer};
use adit_shared::own_pace::{Branch, Mixer, SparseScratchpad};
use adit_shared::scrypt::{Block, Scratchpad, next_entry};
use adit_shared::{Flow, Row, Word};

/// The workgroup memory that each thread takes to go at its own pace.
pub(super) const STEP_COUNT_BYTES: u32 = 4;

/// A row of one traced hash.
pub(super) trait TracedRow<'t>: Row<Word = Traced<'t>, Heads = Traced<'t>> {}

impl<'t, R: Row<Word = Traced<'t>, Heads = Traced<'t>>> TracedRow<'t> for R {}

/// Memory with a numbered slot for each entry that is kept.
pub(super) trait Slots<'t, R: TracedRow<'t>>: Scratchpad<Traced<'t>, R> {
    /// The entry in `slot` where `mask` is all ones, and any block where it is 0.
    fn load_or_any(&mut self, mask: Traced<'t>, slot: Traced<'t>) -> Block<R>;
}

pub(super) struct Gapped<'t, S> {
    pub gpu: &'t Tracer,
    pub slots: S,
    pub gap: u32,
}

impl<'t, R: TracedRow<'t>, S: Scratchpad<Traced<'t>, R>> Scratchpad<Traced<'t>, R>
    for Gapped<'t, S>
{
    fn store(&mut self, i: Traced<'t>, x: &Block<R>) {
        if self.gap == 1 {
            return self.slots.store(i, x);
        }
        self.gpu.when((i % self.gap).is_zero(), || self.slots.store(i / self.gap, x));
    }

    /// Threads in lockstep wait here for the one that has the most entries to compute.
    fn load(&mut self, j: Traced<'t>) -> Block<R> {
        let (gpu, kept) = (self.gpu, self.slots.load(j / self.gap));
        if self.gap == 1 {
            return kept;
        }
        gpu.repeat(Traced::lit(0)..j % self.gap, &mut (), kept, |(), _, x| next_entry(gpu, x))
    }
}

impl<'t, R: TracedRow<'t>, S: Slots<'t, R>> SparseScratchpad<R> for Gapped<'t, S> {
    fn load_nearest(
        &mut self,
        mask: Traced<'t>,
        j: Traced<'t>,
        otherwise: Option<Block<R>>,
    ) -> (Block<R>, Traced<'t>) {
        let (gpu, slot) = (self.gpu, j / self.gap);
        let kept = match otherwise {
            Some(otherwise) => gpu.branch(mask, otherwise, |_| self.slots.load(slot)),
            None => {
                let kept = self.slots.load_or_any(mask, slot);
                // This barrier orders no data. Without it NVIDIA's compiler saves registers by putting off
                // the loads until half of the pass is over.
                gpu.barrier();
                kept
            }
        };
        (kept, j % self.gap)
    }
}

impl<'t, S> Gapped<'t, S> {
    /// Runs `steps` steps of ROMix's second loop, with each hash at its own pace.
    ///
    /// A pass may hold barriers and shuffles, so the whole workgroup has to make the same number of them.
    /// It makes a run of as many as its slowest hash needs on average, and then counts the steps again. A run
    /// is at least half of what any hash can still need, so few runs are enough.
    pub fn mix_at_own_pace<R: TracedRow<'t>>(
        &mut self,
        steps: Traced<'t>,
        KernelShape { nfactor, loads_ahead, .. }: KernelShape,
        x: Block<R>,
    ) -> Block<R>
    where
        S: Slots<'t, R>,
    {
        let (gpu, gap, zero) = (self.gpu, self.gap, Traced::lit(0));
        let scratch = gpu.shared("steps_left", gpu.worksize());
        let longest_step = gap + u32::from(loads_ahead);
        let max_runs = Traced::lit((u64::from(nfactor.n()) * u64::from(longest_step)).ilog2() + 2);
        let mixed = gpu.repeat(zero..max_runs, self, Mixer::new(x, steps), |pad, _, mixer| {
            let steps_left = largest(gpu, scratch, mixer.steps_left);
            gpu.break_unless(steps_left);
            let passes = steps_left * (longest_step + 1 + u32::from(loads_ahead)) / 2;
            gpu.repeat(zero..passes, pad, mixer, |pad, _, mixer| match loads_ahead {
                true => mixer.pass_without_waiting(gpu, nfactor, pad),
                false => mixer.pass(gpu, nfactor, pad),
            })
        });
        mixed.block()
    }
}
