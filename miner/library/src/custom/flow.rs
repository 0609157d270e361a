//! The loops and tables of a caller's hash while it is traced.

use adit_shaders::{Traced, Tracer};
use adit_shared::{Flow, State, Word};
use std::cell::Cell;
use std::ops::Range;

/// The tracer's own flow, made safe for code that adit has not seen.
#[derive(Clone, Copy)]
pub struct KernelFlow<'t, 'c> {
    pub gpu: &'t Tracer,
    pub is_in_rounds: &'c Cell<bool>,
}

impl<'t> Flow<Traced<'t>> for KernelFlow<'t, '_> {
    type Index = Traced<'t>;

    fn repeat<M: ?Sized, S: State<Word = Traced<'t>>>(
        self,
        steps: Range<Traced<'t>>,
        memory: &mut M,
        state: S,
        body: impl Fn(&mut M, Traced<'t>, S) -> S,
    ) -> S {
        self.gpu.repeat(steps, memory, state, body)
    }

    /// Only the outermost rounds are unrolled. Unrolling nested ones would multiply the kernel's size.
    fn rounds<S: State<Word = Traced<'t>>>(
        self,
        count: u32,
        state: S,
        body: impl Fn(Traced<'t>, S) -> S,
    ) -> S {
        if self.is_in_rounds.replace(true) {
            return self.repeat(
                Traced::lit(0)..Traced::lit(count),
                &mut (),
                state,
                |(), round, state| body(round, state),
            );
        }
        let state = self.gpu.rounds(count, state, body);
        self.is_in_rounds.set(false);
        state
    }

    /// OpenCL checks no index, so this keeps it inside the table.
    fn lookup(self, table: &'static [u32], index: Traced<'t>) -> Traced<'t> {
        if table.is_empty() {
            Traced::lit(0)
        } else {
            self.gpu.lookup(table, index % table.len() as u32)
        }
    }
}
