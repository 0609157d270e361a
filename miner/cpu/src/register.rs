//! A SIMD register as a word and as a [`Row`] of the hashes.

use adit_shared::{Limb, Row, State};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::slice;

/// A value of one of these types exists only inside a [`SimdTask`](crate::SimdTask), where its
/// instruction set is known to be present.
pub trait Register: Limb + Row<Heads = Self> + State<Word = Self> + Pod {
    /// A 128-bit part.
    type Quad: Pod;
    /// How many such registers the processor has.
    const COUNT: usize;
    const PARTS: usize = size_of::<Self>() / 16;
    const LANES: usize = size_of::<Self>() / 4;

    fn join(part: impl Fn(usize) -> Self::Quad) -> Self;
    fn part(self, index: usize) -> Self::Quad;

    /// Transposes each 4 × 4 square of words that the same part of the four registers makes.
    fn transpose(rows: [Self; 4]) -> [Self; 4];

    /// Transposes each square of parts that [`PARTS`](Self::PARTS) of the registers in a row make.
    fn transpose_parts(registers: [Self; 4]) -> [Self; 4];

    #[inline(always)]
    fn lanes(&self) -> &[u32] {
        cast_slice(slice::from_ref(self))
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [u32] {
        cast_slice_mut(slice::from_mut(self))
    }
}
