//! Passes words between the threads of a workgroup.

use crate::ir::{Expression, Statement};
use crate::traced::Repr;
use crate::{Array, Traced, Tracer};
use adit_shared::{Limb, Word};
use std::array;

/// A shuffle stays within a cluster: this many threads, of which the first has a number that is a
/// multiple of it. Every GPU that has subgroups runs at least so many threads in lockstep.
pub(crate) const CLUSTER: u32 = 4;

/// How many words a thread can pass in one shuffle.
const MAX_WORDS: usize = 3;

/// Lets each thread read words from another thread of its cluster.
#[derive(Clone, Copy)]
pub(crate) struct Shuffler<'t> {
    gpu: &'t Tracer,
    /// The words pass through this on a device that has no subgroup shuffle.
    tile: Option<Array<'t, 1>>,
}

impl<'t> Shuffler<'t> {
    /// The workgroup memory that each thread takes on a device that has no subgroup shuffle.
    pub const TILE_BYTES: u32 = 4 * MAX_WORDS as u32;

    pub fn new(gpu: &'t Tracer, has_shuffle: bool) -> Self {
        assert!(gpu.worksize().is_multiple_of(CLUSTER), "a workgroup is whole clusters");
        let tile = || gpu.shared("shuffled", MAX_WORDS as u32 * gpu.worksize());
        Self { gpu, tile: (!has_shuffle).then(tile) }
    }

    /// Returns each of `words` as it is in another thread of the cluster. `from` has the places of those
    /// threads, from 0 to 3. The whole workgroup has to call it.
    pub fn shuffle<const N: usize>(
        self,
        words: [Traced<'t>; N],
        from: [Traced<'t>; N],
    ) -> [Traced<'t>; N] {
        const { assert!(N <= MAX_WORDS) };
        let Self { gpu, tile } = self;
        gpu.assert_uniform("a shuffle");
        let Some(tile) = tile else {
            let shuffled = |i: usize| Expression::Shuffle(words[i].operand(), from[i].operand());
            return array::from_fn(|i| gpu.emit(shuffled(i)));
        };
        let (thread, part) = (gpu.thread(), |i: usize| tile.skip(i as u32 * gpu.worksize()));
        (0..N).for_each(|i| part(i).store(thread, [words[i]]));
        gpu.barrier();
        let first = thread - thread % CLUSTER;
        let shuffled = array::from_fn(|i| part(i).load(first + from[i])[0]);
        gpu.barrier();
        shuffled
    }
}

/// The largest `word` of any thread in the workgroup, whose size is a power of two. The result may decide
/// the length of a loop that holds a barrier. `scratch` has a word for each thread.
pub(crate) fn largest<'t>(gpu: &'t Tracer, scratch: Array<'t, 1>, word: Traced<'t>) -> Traced<'t> {
    let thread = gpu.thread();
    scratch.store(thread, [word]);
    for half in (0..gpu.worksize().ilog2()).rev().map(|bits| 1 << bits) {
        gpu.barrier();
        gpu.when(thread.below(Traced::lit(half)), || {
            let ([own], [other]) = (scratch.load(thread), scratch.skip(half).load(thread));
            scratch.store(thread, [own.if_below(other).choose(other, own)]);
        });
    }
    gpu.assert_uniform("a uniform load");
    let value = gpu.uniform_value();
    gpu.push(Statement::UniformLoad(scratch.place(Traced::lit(0)), value), &[]);
    Traced(Repr::Node(gpu, value))
}
