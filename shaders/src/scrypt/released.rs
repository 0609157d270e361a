//! The stable interface to the tuned and the plain kernels.

use super::{KernelShape, NFactor};
use crate::{Form, Kernel, Shuffles};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::ops::Not;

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
        KernelShape::min_worksize(form.into())
    }

    /// The former name of [`Self::min_worksize`].
    #[deprecated = "use `Shape::min_worksize`"]
    pub fn least_worksize(form: Form) -> u32 {
        Self::min_worksize(form)
    }

    /// Whether kernels can be built in this shape.
    pub fn is_valid(self) -> bool {
        self.inner().is_valid()
    }

    /// The most workgroup memory that any of the kernels needs.
    pub fn workgroup_bytes(self) -> u32 {
        self.inner().workgroup_bytes()
    }

    /// How many words each hash has in the scratchpad buffer.
    pub fn pad_words(self) -> u32 {
        self.inner().pad_words()
    }

    /// How many hashes share each word of the flags buffer.
    pub fn flags_per_word(self) -> u32 {
        self.inner().flags_per_word()
    }

    /// An upper limit on how many loop steps, inner ones included, one step of ROMix takes.
    pub fn loop_steps(self) -> u32 {
        self.inner().loop_steps()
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
        self.inner().kernels()
    }

    fn inner(self) -> KernelShape {
        let Self { form, worksize, lookup_gap, nfactor, fills_in_parts } = self;
        let form = form.into();
        let (shuffles, loads_ahead) = (Shuffles::None, false);
        KernelShape { form, worksize, lookup_gap, nfactor, fills_in_parts, shuffles, loads_ahead }
    }
}
