//! One bit for each thread of a launch, which is how a kernel reports its candidates.

use crate::{Array, Traced, Tracer};
use adit_shared::Word;

/// How many threads share each word of the flags buffer.
pub fn per_word(worksize: u32) -> u32 {
    worksize.min(32)
}

/// Stores this thread's `flag`, which is 0 or 1. The whole workgroup has to call it.
///
/// The flags are packed through workgroup memory, since some drivers get atomics wrong.
pub fn store<'t>(gpu: &'t Tracer, flags: Array<'t, 1>, flag: impl FnOnce() -> Traced<'t>) {
    let (met, thread) = (gpu.shared("met", gpu.worksize()), gpu.thread());
    met.store(thread, [flag()]);
    gpu.barrier();
    let per_word = per_word(gpu.worksize());
    gpu.when((thread % per_word).is_zero(), || {
        let bit = |i| met.skip(i).load(thread)[0] * (1 << i);
        let word = (0..per_word).fold(Traced::lit(0), |word, i| word + bit(i));
        flags.store(gpu.global_thread() / per_word, [word]);
    });
}

/// The threads below `count` whose flags are set in `words`, in rising order.
pub fn set_in(words: &[u32], worksize: u32, count: u32) -> Vec<u32> {
    let per_word = per_word(worksize);
    let threads = (0..).zip(words).filter(|&(_, &word)| word != 0).flat_map(|(i, &word)| {
        (0..per_word).filter(move |bit| word >> bit & 1 == 1).map(move |bit| i * per_word + bit)
    });
    threads.take_while(|&thread| thread < count).collect()
}
