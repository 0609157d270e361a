//! scrypt as four kernels, with one thread for each hash.
//!
//! They are apart because one large kernel is what crashes phone compilers, and because a GPU's
//! memory is faster when all threads write and then all read than when the two are mixed.
//!
//! Between kernels, each hash keeps [`STATE_WORDS`] words in a state buffer: its block, then its
//! HMAC key. Every launch is whole workgroups, and the host ignores the hashes it did not ask for.

mod pad;

pub use adit_shared::scrypt::NFactor;

use crate::{Array, Form, Kernel, Style, Traced, Tracer};
use adit_shared::scrypt::{self, Block};
use adit_shared::{Four, Hmac, Word};
use pad::{Gapped, OwnRows, Pad, Staged};
use serde::{Deserialize, Serialize};
use std::array;
use std::num::NonZeroU32;
use std::ops::{Not, Range};

/// How many words each hash has in the state buffer.
pub const STATE_WORDS: u32 = 4 * STATE_QUADS;
/// How many quads each thread of [`copy`] moves.
pub const COPIED_QUADS: u32 = 8;
const STATE_QUADS: u32 = BLOCK_QUADS + 4;
const BLOCK_QUADS: u32 = 8;

/// All that is compiled into the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// How they are built.
    pub form: Form,
    /// Threads in a workgroup: a power of two, from [`Self::min_worksize`] to 1024.
    pub worksize: u32,
    /// One block in this many is stored, and the others are computed again when needed.
    pub lookup_gap: NonZeroU32,
    /// The N that they compute.
    pub nfactor: NFactor,
    /// Whether a launch of the fill kernel says how many workgroups' hashes it skips.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub fills_in_parts: bool,
}

impl Shape {
    /// The smallest workgroup that `form` works with.
    pub fn min_worksize(form: Form) -> u32 {
        match form {
            Form::Tuned => BLOCK_QUADS,
            Form::Plain => 1,
        }
    }

    /// The former name of [`Self::min_worksize`].
    #[deprecated = "use `Shape::min_worksize`"]
    pub fn least_worksize(form: Form) -> u32 {
        Self::min_worksize(form)
    }

    /// Whether kernels can be built in this shape.
    pub fn is_valid(self) -> bool {
        self.worksize.is_power_of_two()
            && (Self::min_worksize(self.form)..=1024).contains(&self.worksize)
            && self.nfactor <= NFactor::MAX_MINED
            && self.lookup_gap.get() <= self.nfactor.n()
    }

    /// The most workgroup memory that any of the kernels needs.
    pub fn workgroup_bytes(self) -> u32 {
        self.worksize
            * match self.form {
                Form::Tuned => pad::STAGED_BYTES,
                Form::Plain => 4,
            }
    }

    /// How many words each hash has in the scratchpad buffer.
    pub fn pad_words(self) -> u32 {
        4 * BLOCK_QUADS * self.stored_blocks()
    }

    /// How many hashes share each word of the flags buffer.
    pub fn flags_per_word(self) -> u32 {
        crate::flags::per_word(self.worksize)
    }

    /// An upper limit on how many loop steps, inner ones included, one step of ROMix takes.
    pub fn loop_steps(self) -> u32 {
        let block_mix = if self.form.unroll() < 4 { 12 } else { 2 };
        block_mix * self.lookup_gap.get()
    }

    /// The four kernels, in the order of their launch:
    ///
    /// | kernel | buffers | arguments | effect |
    /// |---|---|---|---|
    /// | expand | state | the header's 20 words | hash `i` starts, with `i` added to the nonce |
    /// | fill | state, pad | from, to, and skipped if it [comes in parts](Self::fills_in_parts) | runs those steps of ROMix's first loop |
    /// | mix | state, pad | from, to | runs those steps of its second loop |
    /// | finish | state, flags | threshold | the digest replaces the start of the state, and the hash's flag tells whether its last word is at most the threshold |
    pub fn kernels(self) -> [Kernel; 4] {
        assert!(self.is_valid(), "no kernels have the shape {self:?}");
        let trace = |name, body: &dyn Fn(&Tracer)| Tracer::trace(name, self.style(), body);
        [
            trace("scrypt_expand", &expand),
            trace("scrypt_fill", &|gpu| {
                self.ro_mix(gpu, self.fills_in_parts, |steps, v, x| scrypt::fill(gpu, steps, v, x))
            }),
            trace("scrypt_mix", &|gpu| {
                self.ro_mix(gpu, false, |steps, v, x| scrypt::mix(gpu, steps, self.nfactor, v, x))
            }),
            trace("scrypt_finish", &|gpu| self.finish(gpu)),
        ]
    }

    /// A stand-in for the expand kernel, for headers that differ in more than their nonces. Its buffer
    /// is `state`, where the host has put each hash's header at the start of that hash's words.
    #[doc(hidden)]
    pub fn expand_listed(self) -> Kernel {
        Tracer::trace("scrypt_expand_listed", self.style(), |gpu| {
            let state = OwnState::new(gpu, gpu.group());
            let quads = state.load::<5>(0);
            expand_into(gpu, &state, &array::from_fn(|i| quads[i / 4][i % 4]));
        })
    }

    fn style(self) -> Style {
        Style { worksize: self.worksize, unroll: self.form.unroll(), wide: false }
    }

    fn stored_blocks(self) -> u32 {
        self.nfactor.n().div_ceil(self.lookup_gap.get())
    }

    /// A kernel that runs some steps of one of ROMix's loops.
    fn ro_mix<'t>(
        self,
        gpu: &'t Tracer,
        is_in_parts: bool,
        run: impl FnOnce(Range<Traced<'t>>, &mut Pad<'t>, Rows<'t>) -> Rows<'t>,
    ) {
        let steps = gpu.argument("from")..gpu.argument("to");
        let skipped = if is_in_parts { gpu.argument("skipped") } else { Traced::lit(0) };
        let group = skipped + gpu.group();
        let state = OwnState::new(gpu, group);
        let rows = OwnRows::new(gpu, group, self.stored_blocks());
        let mut v: Box<Pad<'t>> = match self.form {
            Form::Tuned => Box::new(Staged::new(gpu, rows)),
            Form::Plain => Box::new(rows),
        };
        if self.lookup_gap.get() > 1 {
            v = Box::new(Gapped { gpu, pad: v, gap: self.lookup_gap.get() });
        }
        let x = run(steps, &mut *v, state.block());
        state.store(0, &x.map(|row| row.0));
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
