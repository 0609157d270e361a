//! Loops for cores whose state does not fit in the registers.

use adit_shared::{Direct, Flow, State, Word};
use std::num::Wrapping;
use std::ops::Range;

/// [`Direct`], with four of a hash's rounds in each step of their loop. The compiler copies what has
/// spilled at the end of every step, so fewer steps copy less.
#[derive(Clone, Copy)]
pub struct Unrolled;

impl<W: Word> Flow<W> for Unrolled {
    type Index = Wrapping<u32>;

    #[inline(always)]
    fn repeat<M: ?Sized, S: State<Word = W>>(
        self,
        steps: Range<Self::Index>,
        memory: &mut M,
        state: S,
        body: impl Fn(&mut M, Self::Index, S) -> S,
    ) -> S {
        Direct.repeat(steps, memory, state, body)
    }

    #[inline(always)]
    fn rounds<S: State<Word = W>>(
        self,
        count: u32,
        state: S,
        body: impl Fn(Self::Index, S) -> S,
    ) -> S {
        if !count.is_multiple_of(4) {
            return Direct.rounds(count, state, body);
        }
        Direct.rounds(
            count / 4,
            state,
            #[inline(always)]
            |Wrapping(step), state| {
                let state = body(Wrapping(4 * step + 1), body(Wrapping(4 * step), state));
                body(Wrapping(4 * step + 3), body(Wrapping(4 * step + 2), state))
            },
        )
    }

    #[inline(always)]
    fn lookup(self, table: &'static [u32], index: Self::Index) -> W {
        Direct.lookup(table, index)
    }
}
