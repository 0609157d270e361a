//! Keeps the half of the block that Salsa20 is not working on out of the registers.

use crate::{Array, Traced, Tracer};
use adit_shared::{Flow, State};
use std::ops::Range;

const QUADS: u32 = 4;

/// The workgroup memory that parking takes for each thread.
pub(super) const PARKED_BYTES: u32 = 16 * QUADS;

/// The tracer's flow, with a place for what is set aside if the form has one.
#[derive(Clone, Copy)]
pub(super) struct Parking<'t> {
    gpu: &'t Tracer,
    /// The memory, and this thread's place in it twice over.
    lot: Option<(Array<'t, 4>, [Traced<'t>; 2])>,
}

impl<'t> Parking<'t> {
    /// `zero` is 0, but not so that a compiler can tell. If it could, it would see that what is loaded
    /// is what was stored, and keep that in registers after all.
    pub fn new(gpu: &'t Tracer, parks: bool, zero: Traced<'t>) -> Self {
        let lot =
            || (gpu.shared("parked", gpu.worksize() * QUADS), [gpu.thread(), gpu.thread() + zero]);
        Self { gpu, lot: parks.then(lot) }
    }
}

impl<'t> Flow<Traced<'t>> for Parking<'t> {
    type Index = Traced<'t>;

    fn aside<S: State<Word = Traced<'t>>, T>(
        self,
        mut idle: S,
        work: impl FnOnce() -> T,
    ) -> (S, T) {
        let Some((lot, [going, coming])) = self.lot else { return (idle, work()) };
        let (quad, mut words) = (|i| lot.skip(i * self.gpu.worksize()), Vec::new());
        idle.visit(&mut |word| words.push(*word));
        assert_eq!(words.len(), 4 * QUADS as usize, "only half of a block can be parked");
        (0..).zip(words.as_chunks().0).for_each(|(i, &four)| quad(i).store(going, four));
        let result = work();
        let mut words = (0..QUADS).flat_map(|i| quad(i).load(coming));
        idle.visit(&mut |word| *word = words.next().expect("as many come as went"));
        (idle, result)
    }

    fn repeat<M: ?Sized, S: State<Word = Traced<'t>>>(
        self,
        steps: Range<Traced<'t>>,
        memory: &mut M,
        state: S,
        body: impl Fn(&mut M, Traced<'t>, S) -> S,
    ) -> S {
        self.gpu.repeat(steps, memory, state, body)
    }

    fn rounds<S: State<Word = Traced<'t>>>(
        self,
        count: u32,
        state: S,
        body: impl Fn(Traced<'t>, S) -> S,
    ) -> S {
        self.gpu.rounds(count, state, body)
    }

    fn lookup(self, table: &'static [u32], index: Traced<'t>) -> Traced<'t> {
        self.gpu.lookup(table, index)
    }
}
