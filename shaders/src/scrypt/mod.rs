//! scrypt as four kernels.
//!
//! They are apart because one large kernel is what crashes phone compilers, and because a GPU's
//! memory is faster when all threads write and then all read than when the two are mixed.
//!
//! Between kernels, each hash keeps [`STATE_WORDS`] words in a state buffer: its block, then its
//! HMAC key. Every launch is whole workgroups, and the host ignores the hashes it did not ask for.

mod gap;
mod pad;
mod probe;
mod released;
mod split;

pub use adit_shared::scrypt::NFactor;
#[doc(hidden)]
pub use probe::memory_probe;
pub use released::Shape;

use crate::shuffle::{CLUSTER, Shuffler};
use crate::{Array, Kernel, KernelForm, Shuffles, Style, Traced, Tracer};
use adit_shared::scrypt::{self, Block, Scratchpad};
use adit_shared::{Flow, Four, Hmac, Limb, Word};
use gap::{Gapped, STEP_COUNT_BYTES, Slots, TracedRow};
use pad::{OwnRows, Place, Staged};
use serde::{Deserialize, Serialize};
use split::{SplitPad, SplitState};
use std::array;
use std::num::NonZeroU32;
use std::ops::{Not, Range};

/// How many words each hash has in the state buffer.
pub const STATE_WORDS: u32 = 4 * STATE_QUADS;
/// How many quads each thread of [`copy`] moves.
pub const COPIED_QUADS: u32 = 8;
const STATE_QUADS: u32 = BLOCK_QUADS + 4;
const BLOCK_QUADS: u32 = 8;
/// With a wider gap, the passes of a launch could not be counted in 32 bits.
const MAX_OWN_PACE_GAP: u32 = 1024;

/// All that is compiled into the kernels of any form. [`Shape`] describes its fields and its kernels.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelShape {
    pub form: KernelForm,
    /// Hashes in a workgroup. The split form's fill and mix kernels have four threads for each.
    pub worksize: u32,
    pub lookup_gap: NonZeroU32,
    pub nfactor: NFactor,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub fills_in_parts: bool,
    /// How the threads of the split form pass words to each other.
    #[serde(default, skip_serializing_if = "Shuffles::is_none")]
    pub shuffles: Shuffles,
    /// Whether, under a lookup gap, a hash sits out a BlockMix while its entry loads. That is for a device
    /// with too few hashes to hide the wait otherwise. The plain form ignores it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub loads_ahead: bool,
}

/// One of ROMix's two loops, or the one that measures its arithmetic.
#[derive(Clone, Copy, PartialEq)]
enum Loop {
    Fill,
    Mix,
    Probe,
}

impl KernelShape {
    pub fn min_worksize(form: KernelForm) -> u32 {
        if form == KernelForm::Tuned { BLOCK_QUADS } else { 1 }
    }

    pub fn is_valid(self) -> bool {
        self.worksize.is_power_of_two()
            && (Self::min_worksize(self.form)..=1024).contains(&self.worksize)
            && self.threads() <= 1024
            && (self.form != KernelForm::Split || self.lookup_gap.get() <= MAX_OWN_PACE_GAP)
            && self.nfactor <= NFactor::MAX_MINED
            && self.lookup_gap.get() <= self.nfactor.n()
    }

    /// The most threads in a workgroup of any of the kernels.
    pub fn threads(self) -> u32 {
        self.worksize * if self.form == KernelForm::Split { CLUSTER } else { 1 }
    }

    pub fn workgroup_bytes(self) -> u32 {
        let for_ro_mix = match self.form {
            // Its mix kernel either stages blocks as the fill kernel does, or counts steps in less.
            KernelForm::Tuned => pad::STAGED_BYTES,
            KernelForm::Split if !self.shuffles.is_none() => STEP_COUNT_BYTES,
            KernelForm::Split => STEP_COUNT_BYTES + Shuffler::TILE_BYTES,
            KernelForm::Plain => 0,
        };
        let for_flags = 4 * self.worksize;
        for_flags.max(self.threads() * for_ro_mix)
    }

    pub fn pad_words(self) -> u32 {
        4 * BLOCK_QUADS * self.stored_blocks()
    }

    /// A block's words, given by diagonals, in the order in which they lie in the scratchpad buffer.
    pub fn as_stored(self, block: &[u32]) -> Vec<u32> {
        let by_columns = |i: usize| block[i / 16 * 16 + i % 4 * 4 + i / 4 % 4];
        if self.form == KernelForm::Split {
            (0..32).map(by_columns).collect()
        } else {
            block.into()
        }
    }

    pub fn flags_per_word(self) -> u32 {
        crate::flags::per_word(self.worksize)
    }

    pub fn loop_steps(self) -> u32 {
        let block_mix = if self.ro_mix_style().unroll < 4 { 12 } else { 2 };
        block_mix * (self.lookup_gap.get() + u32::from(self.loads_ahead))
    }

    pub fn kernels(self) -> [Kernel; 4] {
        assert!(self.is_valid(), "no kernels have the shape {self:?}");
        [
            Tracer::trace("scrypt_expand", self.style(), expand),
            Tracer::trace("scrypt_fill", self.ro_mix_style(), |gpu| self.ro_mix(gpu, Loop::Fill)),
            Tracer::trace("scrypt_mix", self.ro_mix_style(), |gpu| self.ro_mix(gpu, Loop::Mix)),
            Tracer::trace("scrypt_finish", self.style(), |gpu| self.finish(gpu)),
        ]
    }

    /// A stand-in for the expand kernel, for headers that differ in more than their nonces. Its buffer
    /// is `state`, where the host has put each hash's header at the start of that hash's words.
    pub fn expand_listed(self) -> Kernel {
        Tracer::trace("scrypt_expand_listed", self.style(), |gpu| {
            let state = OwnState::new(gpu, gpu.group());
            let quads = state.load::<5>(0);
            expand_into(gpu, &state, &array::from_fn(|i| quads[i / 4][i % 4]));
        })
    }

    /// The style of the kernels that compute PBKDF2.
    fn style(self) -> Style {
        Style { worksize: self.worksize, unroll: self.form.unsplit().unroll(), wide: false }
    }

    /// A shuffle through workgroup memory has two barriers. Unrolled, those take minutes to compile.
    fn ro_mix_style(self) -> Style {
        let has_many_barriers = self.form == KernelForm::Split && self.shuffles.is_none();
        let unroll = if has_many_barriers { 1 } else { self.style().unroll };
        Style { worksize: self.threads(), unroll, wide: false }
    }

    /// The plain form keeps the simplest loop, in which hashes in lockstep wait for each other.
    fn has_own_pace(self) -> bool {
        (2..=MAX_OWN_PACE_GAP).contains(&self.lookup_gap.get()) && self.form != KernelForm::Plain
    }

    fn stored_blocks(self) -> u32 {
        self.nfactor.n().div_ceil(self.lookup_gap.get())
    }

    /// A kernel that runs some steps of one of ROMix's loops.
    fn ro_mix(self, gpu: &Tracer, which: Loop) {
        let steps = gpu.argument("from")..gpu.argument("to");
        let is_in_parts = which == Loop::Fill && self.fills_in_parts;
        let skipped = if is_in_parts { gpu.argument("skipped") } else { Traced::lit(0) };
        let (group, sizes) = (skipped + gpu.group(), (self.worksize, self.stored_blocks()));
        if self.form == KernelForm::Split {
            let (shuffler, hash) = (Shuffler::new(gpu, self.shuffles), gpu.thread() / CLUSTER);
            let state = SplitState::new(gpu, group * self.worksize + hash, shuffler);
            let pad = SplitPad { place: Place::new(gpu, (group, hash), sizes), shuffler };
            return state.store(self.run_loop(gpu, (which, steps), pad, state.load()));
        }
        let state = OwnState::new(gpu, group);
        let place = Place::new(gpu, (group, gpu.thread()), sizes);
        // At their own pace few threads load at a time, which does not repay the work of a team.
        let x = match (self.form, which, self.has_own_pace()) {
            (KernelForm::Tuned, Loop::Fill, _) | (KernelForm::Tuned, Loop::Mix, false) => {
                self.run_in_step(gpu, (which, steps), Staged::new(gpu, place), state.block())
            }
            _ => self.run_loop(gpu, (which, steps), OwnRows(place), state.block()),
        };
        state.store(0, &x.map(|row| row.0));
    }

    fn run_loop<'t, R: TracedRow<'t>>(
        self,
        gpu: &'t Tracer,
        (which, steps): (Loop, Range<Traced<'t>>),
        slots: impl Slots<'t, R>,
        x: Block<R>,
    ) -> Block<R> {
        if which != Loop::Mix || !self.has_own_pace() {
            return self.run_in_step(gpu, (which, steps), slots, x);
        }
        let mut v = Gapped { gpu, slots, gap: self.lookup_gap.get() };
        v.mix_at_own_pace((steps.end - steps.start) & steps.start.if_below(steps.end), self, x)
    }

    /// Runs a loop in which all hashes take each step together.
    fn run_in_step<'t, R: TracedRow<'t>>(
        self,
        gpu: &'t Tracer,
        (which, steps): (Loop, Range<Traced<'t>>),
        slots: impl Scratchpad<Traced<'t>, R>,
        x: Block<R>,
    ) -> Block<R> {
        let v = &mut Gapped { gpu, slots, gap: self.lookup_gap.get() };
        match which {
            Loop::Fill => scrypt::fill(gpu, steps, v, x),
            Loop::Mix => scrypt::mix(gpu, steps, self.nfactor, v, x),
            Loop::Probe => gpu.repeat(steps, &mut (), x, |(), _, x| scrypt::next_entry(gpu, x)),
        }
    }

    fn finish(self, gpu: &Tracer) {
        let (state, flags) = (OwnState::new(gpu, gpu.group()), gpu.buffer("flags"));
        let digest = scrypt::finish(gpu, state.block(), state.key());
        state.store(0, digest.as_chunks().0);

        crate::flags::store(gpu, flags, || gpu.argument("threshold").below(digest[7]).is_zero());
    }
}

/// A kernel that measures the memory. Its buffer is `pad`, and its argument a distance in quads. Each
/// thread copies [`COPIED_QUADS`] quads from the start of the buffer to that far on.
pub fn copy(worksize: u32) -> Kernel {
    Tracer::trace("copy", Style { worksize, unroll: 1, wide: false }, |gpu| {
        let (pad, distance) = (gpu.buffer::<4>("pad"), gpu.argument("distance"));
        let start = gpu.group() * (worksize * COPIED_QUADS) + gpu.thread();
        let parts: [_; COPIED_QUADS as usize] = array::from_fn(|i| pad.skip(i as u32 * worksize));
        parts
            .map(|part| (part, part.load(start)))
            .iter()
            .for_each(|&(part, quad)| part.store(start + distance, quad));
    })
}

fn expand(gpu: &Tracer) {
    let state = OwnState::new(gpu, gpu.group());
    let mut header: [_; 20] = array::from_fn(|_| gpu.argument("header"));
    header[19] = header[19] + gpu.global_thread();
    expand_into(gpu, &state, &header);
}

fn expand_into<'t>(gpu: &'t Tracer, state: &OwnState<'t>, header: &[Traced<'t>; 20]) {
    let (block, Hmac(key)) = scrypt::expand(gpu, header, header);
    state.store(0, &block.map(|row| row.0));
    state.store(BLOCK_QUADS, key.as_flattened().as_chunks().0);
}

/// One thread's block.
type Rows<'t> = Block<Four<Traced<'t>>>;

/// One thread's part of the state buffer.
struct OwnState<'t> {
    buffer: Array<'t, 4>,
    start: Traced<'t>,
}

impl<'t> OwnState<'t> {
    fn new(gpu: &'t Tracer, group: Traced<'t>) -> Self {
        let hash = group * gpu.worksize() + gpu.thread();
        Self { buffer: gpu.buffer("state"), start: hash * STATE_QUADS }
    }

    fn load<const N: usize>(&self, from: u32) -> [[Traced<'t>; 4]; N] {
        array::from_fn(|i| self.buffer.skip(from + i as u32).load(self.start))
    }

    fn store(&self, from: u32, quads: &[[Traced<'t>; 4]]) {
        for (i, &quad) in (from..).zip(quads) {
            self.buffer.skip(i).store(self.start, quad);
        }
    }

    fn block(&self) -> Rows<'t> {
        self.load(0).map(Four)
    }

    fn key(&self) -> Hmac<Traced<'t>> {
        let quads = self.load::<4>(BLOCK_QUADS);
        Hmac(array::from_fn(|half| array::from_fn(|i| quads.as_flattened()[8 * half + i])))
    }
}
