//! Code that is written once for every instruction set.

use crate::register::Register;

/// Work that [`Isa::run`](crate::Isa::run) compiles for each instruction set, and runs on one.
///
/// The instruction set is enabled on one outer function. So [`run`](Self::run), and everything that it
/// calls with a register, has to be `#[inline(always)]`, or it is about a hundred times slower.
pub trait SimdTask {
    type Output;

    /// Whether the work is worth one more copy, for processors that count bits in one instruction.
    const COUNTS_BITS: bool = false;

    fn run<R: Register>(self) -> Self::Output;

    /// The same work in plain integers, for a processor with no SIMD register that adit knows.
    fn run_scalar(self) -> Self::Output;
}
