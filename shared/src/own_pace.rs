//! ROMix's second loop under a lookup gap, for hashes that run in lockstep.
//!
//! With a gap of g, a step first has to compute up to g - 1 entries that were not kept. If hashes in
//! lockstep wait for each other, nearly every step costs g BlockMixes. Here each hash counts its own
//! steps, and every [pass](Mixer::pass) is one BlockMix for every hash: it either computes an entry or
//! advances X. A step then costs (g + 1) / 2 passes on average.

use crate::scrypt::{Block, NFactor, entry, next_entry};
use crate::word::xor;
use crate::{Direct, Flow, Limb, Row, State};
use core::num::Wrapping;

/// Control flow in which each hash may take its own branch.
pub trait Branch<W>: Flow<W> {
    /// `body(state)` for the hashes whose `mask` is all ones, and `state` for those whose mask is 0.
    fn branch<S: State<Word = W>>(self, mask: W, state: S, body: impl FnOnce(S) -> S) -> S;
}

impl Branch<Wrapping<u32>> for Direct {
    #[inline(always)]
    fn branch<S>(self, mask: Wrapping<u32>, state: S, body: impl FnOnce(S) -> S) -> S {
        if mask.0 == 0 { state } else { body(state) }
    }
}

/// A [scratchpad](crate::scrypt::Scratchpad) that keeps only some of its entries.
pub trait SparseScratchpad<R: Row> {
    /// Returns the last kept entry up to `V[j]`, and how many entries before `V[j]` that is. A hash whose
    /// `mask` is 0 gets any distance, and the block `otherwise`, or any block if that is `None`.
    fn load_nearest(
        &mut self,
        mask: R::Word,
        j: R::Heads,
        otherwise: Option<Block<R>>,
    ) -> (Block<R>, R::Word);
}

/// Hashes on their way through some steps of ROMix's second loop.
#[derive(Clone, Copy)]
pub struct Mixer<R: Row<Word: Copy>> {
    /// The entry for X.
    x: Block<R>,
    /// The entry of V that the current step has got to.
    v: Block<R>,
    /// The steps that are not finished.
    pub steps_left: R::Word,
    /// The passes that the current step still needs, or 0 between steps.
    passes_left: R::Word,
}

impl<W: Limb, R: Row<Word = W>> Mixer<R> {
    /// Starts `steps` steps from the block `x`.
    #[inline(always)]
    pub fn new(x: Block<R>, steps: W) -> Self {
        Self { x: entry(x), v: x, steps_left: steps, passes_left: W::lit(0) }
    }

    /// Does one BlockMix for each hash. A hash that has no steps left stays as it is.
    #[inline(always)]
    pub fn pass(
        self,
        flow: impl Branch<W>,
        nfactor: NFactor,
        pad: &mut (impl SparseScratchpad<R> + ?Sized),
    ) -> Self {
        let (begins_step, j) = self.next_step(nfactor);
        let (v, distance) = pad.load_nearest(begins_step, j, Some(self.v));
        let passes_left = begins_step.choose(distance + W::lit(1), self.passes_left);
        Self { v, passes_left, ..self }.block_mix(flow)
    }

    /// The same as [`Self::pass`], except that a hash that begins a step sits this pass out while its entry
    /// loads. Each step takes one more pass, but no pass waits for memory.
    #[inline(always)]
    pub fn pass_without_waiting(
        self,
        flow: impl Branch<W>,
        nfactor: NFactor,
        pad: &mut (impl SparseScratchpad<R> + ?Sized),
    ) -> Self {
        let (begins_step, j) = self.next_step(nfactor);
        let (loaded, distance) = pad.load_nearest(begins_step, j, None);
        let mixed = self.block_mix(flow);
        let passes_left = begins_step.choose(distance + W::lit(1), mixed.passes_left);
        Self { v: flow.branch(begins_step, mixed.v, |_| loaded), passes_left, ..mixed }
    }

    /// Returns all ones for the hashes that begin a step now, and the j of that step.
    #[inline(always)]
    fn next_step(self, nfactor: NFactor) -> (W, R::Heads) {
        let begins_step =
            self.passes_left.if_below(W::lit(1)) & W::lit(0).if_below(self.steps_left);
        (begins_step, self.x[4].heads(nfactor.n() - 1))
    }

    /// Advances X for the hashes that have got to `V[j]`, and computes the next entry of V for the others.
    #[inline(always)]
    fn block_mix(self, flow: impl Branch<W>) -> Self {
        let (Self { x, v, steps_left, passes_left }, one) = (self, W::lit(1));
        let ends_step = (passes_left - one).if_below(one);
        let v = next_entry(flow, flow.branch(ends_step, v, |v| xor(v, x)));
        // A mask of all ones is also -1, so adding one counts down.
        Self {
            x: flow.branch(ends_step, x, |_| v),
            v,
            steps_left: steps_left + ends_step,
            passes_left: passes_left + W::lit(0).if_below(passes_left),
        }
    }

    /// X, after the steps that are finished.
    #[inline(always)]
    pub fn block(self) -> Block<R> {
        // XORing the second half into the first a second time undoes it.
        entry(self.x)
    }
}

impl<W: Limb, R: Row<Word = W>> State for Mixer<R> {
    type Word = W;

    fn visit(&mut self, f: &mut impl FnMut(&mut W)) {
        self.x.visit(f);
        self.v.visit(f);
        f(&mut self.steps_left);
        f(&mut self.passes_left);
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use crate::Four;
    use crate::scrypt::{expand, fill, mix};
    use std::vec::Vec;

    type Scalar = Four<Wrapping<u32>>;

    struct Sparse {
        kept: Vec<Block<Scalar>>,
        gap: u32,
        loads: u32,
    }

    impl SparseScratchpad<Scalar> for Sparse {
        fn load_nearest(
            &mut self,
            mask: Wrapping<u32>,
            Wrapping(j): Wrapping<u32>,
            otherwise: Option<Block<Scalar>>,
        ) -> (Block<Scalar>, Wrapping<u32>) {
            if mask.0 == 0 {
                return (otherwise.unwrap_or(self.kept[0]), Wrapping(12_345));
            }
            self.loads += 1;
            (self.kept[(j / self.gap) as usize], Wrapping(j % self.gap))
        }
    }

    #[test]
    fn it_gives_what_mix_gives_at_any_gap_in_any_slices_and_ignores_spare_passes() {
        let (nfactor, all) = (NFactor::new(256).unwrap(), Wrapping(0)..Wrapping(256));
        let v = &mut std::vec![[Four([Wrapping(0); 4]); 8]; 256][..];
        let filled = fill(Direct, all.clone(), v, expand(Direct, &[Wrapping(1)], &[Wrapping(2)]).0);
        let expected = mix(Direct, all, nfactor, v, filled);

        for (gap, waits) in
            [1, 2, 3, 8, 100, 256].into_iter().flat_map(|gap| [(gap, true), (gap, false)])
        {
            let sat_out = u32::from(!waits);
            let kept = v.iter().copied().step_by(gap as usize).collect();
            let (mut pad, mut passes) = (Sparse { kept, gap, loads: 0 }, 0);
            let mixed = [5, 0, 1, 250].into_iter().fold(filled, |x, steps| {
                let mut mixer = Mixer::new(x, Wrapping(steps));
                for _ in 0..steps * (gap + sat_out) + 3 {
                    passes += u32::from(mixer.steps_left.0 > 0);
                    mixer = match waits {
                        true => mixer.pass(Direct, nfactor, &mut pad),
                        false => mixer.pass_without_waiting(Direct, nfactor, &mut pad),
                    };
                }
                assert_eq!(mixer.steps_left.0, 0, "a step takes too many passes at gap {gap}");
                mixer.block()
            });
            assert_eq!((mixed, pad.loads), (expected, 256), "gap {gap}");
            let average = 256 * (gap + 1) / 2 + 256 * sat_out;
            assert!(passes.abs_diff(average) <= average / 8, "{passes} passes at gap {gap}");
        }
    }
}
