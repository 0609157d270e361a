//! The kernel with which a host checks that its launches have run.

use crate::{Kernel, Style, Traced, Tracer};
use adit_shared::Word;

/// One thread that adds 1 to the first word of its buffer.
pub fn count_kernel() -> Kernel {
    Tracer::trace("count_pass", Style { worksize: 1, unroll: 1, wide: false }, |gpu| {
        let counter = gpu.buffer::<1>("counter");
        let [count] = counter.load(Traced::lit(0));
        counter.store(Traced::lit(0), [count + Traced::lit(1)]);
    })
}
