//! Loops that stay loops.
//!
//! A Rust `for` loop unrolls when it is traced. A loop that should reach the GPU as a loop goes
//! through [`Flow`] instead. Its body is `Fn`, not `FnMut`, because a tracer runs it only once: all
//! that changes between steps has to be in the [`State`].

use crate::Word;
use core::num::Wrapping;
use core::ops::Range;

/// A value that is made of words, so that a loop can carry it from step to step.
pub trait State: Copy {
    /// What it is made of.
    type Word;

    /// Calls `f` on each word, always in the same order.
    fn visit(&mut self, f: &mut impl FnMut(&mut Self::Word));
}

impl<W: Word> State for W {
    type Word = W;

    fn visit(&mut self, f: &mut impl FnMut(&mut W)) {
        f(self);
    }
}

impl<S: State, const N: usize> State for [S; N] {
    type Word = S::Word;

    fn visit(&mut self, f: &mut impl FnMut(&mut S::Word)) {
        self.iter_mut().for_each(|item| item.visit(f));
    }
}

impl<A: State, B: State<Word = A::Word>> State for (A, B) {
    type Word = A::Word;

    fn visit(&mut self, f: &mut impl FnMut(&mut A::Word)) {
        self.0.visit(f);
        self.1.visit(f);
    }
}

/// The control flow of a machine whose words are `W`.
pub trait Flow<W>: Copy {
    /// A loop counter.
    type Index: Word;

    /// Runs `body` for each of `steps`. The body may read and write `memory`.
    fn repeat<M: ?Sized, S: State<Word = W>>(
        self,
        steps: Range<Self::Index>,
        memory: &mut M,
        state: S,
        body: impl Fn(&mut M, Self::Index, S) -> S,
    ) -> S;

    /// Runs `body` for each of `0..count`: a short loop, which the machine may unroll.
    #[inline(always)]
    fn rounds<S: State<Word = W>>(
        self,
        count: u32,
        state: S,
        body: impl Fn(Self::Index, S) -> S,
    ) -> S {
        self.repeat(
            Word::lit(0)..Word::lit(count),
            &mut (),
            state,
            #[inline(always)]
            |(), round, state| body(round, state),
        )
    }

    /// The constant `table[index]`.
    fn lookup(self, table: &'static [u32], index: Self::Index) -> W;
}

/// The flow of the processor that runs this code: a loop is a loop.
#[derive(Clone, Copy, Debug)]
pub struct Direct;

impl<W: Word> Flow<W> for Direct {
    type Index = Wrapping<u32>;

    #[inline(always)]
    fn repeat<M: ?Sized, S>(
        self,
        steps: Range<Self::Index>,
        memory: &mut M,
        mut state: S,
        body: impl Fn(&mut M, Self::Index, S) -> S,
    ) -> S {
        for step in steps.start.0..steps.end.0 {
            state = body(memory, Wrapping(step), state);
        }
        state
    }

    #[inline(always)]
    fn lookup(self, table: &'static [u32], index: Self::Index) -> W {
        W::lit(table[index.0 as usize])
    }
}
