//! The ways in which the blocks of several hashes lie in SIMD registers during ROMix.

use adit_cpu::{Register, prefetch};
use adit_engine::options::MAX_INTERLEAVE;
use adit_shared::scrypt::Block;
use adit_shared::{Four, Many, Row};
use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use std::ops::Range;

/// No arrangement has more hashes than this.
pub(super) const MAX_HASHES: usize = 4 * MAX_INTERLEAVE;

/// The same row of several hashes.
pub(super) trait Arrangement: Row {
    /// One hash's row, as it lies in memory.
    type Quad: Pod;
    const HASHES: usize;

    /// The one of `heads` that belongs to `hash`.
    fn head(heads: &Self::Heads, hash: usize) -> u32;

    /// Brings each hash's block into registers. Each row goes through `finish`, with its number, as soon as it
    /// is whole, so that it need not wait in a register for the others.
    fn gather<'b>(
        block_of: impl Fn(usize) -> &'b Block<Self::Quad>,
        finish: impl Fn(usize, Self) -> Self,
    ) -> Block<Self>;

    /// The reverse of [`gather`](Self::gather).
    fn scatter(x: &Block<Self>, blocks: &mut [Block<Self::Quad>]);
}

/// By rows: each 128-bit part of a register is a row of one hash. Few hashes are in flight, so their
/// scratchpads stay near the processor, but each round ends with three shuffles.
impl<R: Register, const K: usize> Arrangement for Many<R, K> {
    type Quad = R::Quad;
    const HASHES: usize = K * R::PARTS;

    #[inline(always)]
    fn head(heads: &Self, hash: usize) -> u32 {
        heads.0[hash / R::PARTS].lanes()[hash % R::PARTS * 4]
    }

    #[inline(always)]
    fn gather<'b>(
        block_of: impl Fn(usize) -> &'b Block<R::Quad>,
        finish: impl Fn(usize, Self) -> Self,
    ) -> Block<Self> {
        let blocks = find::<Self>(block_of);
        each_row(
            #[inline(always)]
            |i| {
                let mut chains = [R::zeroed(); K];
                for (chain, row) in chains.iter_mut().enumerate() {
                    *row = R::join(
                        #[inline(always)]
                        |part| blocks[chain * R::PARTS + part][i],
                    );
                }
                finish(i, Many(chains))
            },
        )
    }

    #[inline(always)]
    fn scatter(x: &Block<Self>, blocks: &mut [Block<R::Quad>]) {
        let blocks = &mut blocks[..Self::HASHES];
        each_row(
            #[inline(always)]
            |i| {
                for (hash, block) in blocks.iter_mut().enumerate() {
                    block[i] = x[i].0[hash / R::PARTS].part(hash % R::PARTS);
                }
            },
        );
    }
}

/// By words: each 32-bit lane of a register is a word of one hash. The rounds need no shuffle, and
/// instead the blocks are transposed on their way from and to memory. They move in whole registers, which
/// on a Zen 4 with AVX-512 is a tenth faster than moving each row by itself.
impl<R: Register> Arrangement for Four<R> {
    type Quad = R::Quad;
    const HASHES: usize = R::LANES;

    #[inline(always)]
    fn head(heads: &R, hash: usize) -> u32 {
        heads.lanes()[hash]
    }

    #[inline(always)]
    fn gather<'b>(
        block_of: impl Fn(usize) -> &'b Block<R::Quad>,
        finish: impl Fn(usize, Self) -> Self,
    ) -> Block<Self> {
        let blocks = find::<Self>(block_of);
        let mut x = [Four([R::zeroed(); 4]); 8];
        for half in 0..2 {
            for lane in 0..4 {
                let mut registers = [R::zeroed(); 4];
                for (i, register) in registers.iter_mut().enumerate() {
                    let (hash, rows) = register_in_memory::<R>(half, lane, i);
                    bytes_of_mut(register).copy_from_slice(cast_slice(&blocks[hash][rows]));
                }
                for (row, &register) in R::transpose_parts(registers).iter().enumerate() {
                    x[4 * half + row].0[lane] = register;
                }
            }
        }
        each_row(
            #[inline(always)]
            |i| finish(i, Four(R::transpose(x[i].0))),
        )
    }

    #[inline(always)]
    fn scatter(x: &Block<Self>, blocks: &mut [Block<R::Quad>]) {
        let blocks = &mut blocks[..R::LANES];
        let x = each_row(
            #[inline(always)]
            |i| R::transpose(x[i].0),
        );
        for (half, [a, b, c, d]) in x.as_chunks().0.iter().enumerate() {
            for lane in 0..4 {
                let rows = [a[lane], b[lane], c[lane], d[lane]];
                for (i, register) in R::transpose_parts(rows).iter().enumerate() {
                    let (hash, rows) = register_in_memory::<R>(half, lane, i);
                    cast_slice_mut(&mut blocks[hash][rows]).copy_from_slice(bytes_of(register));
                }
            }
        }
    }
}

/// Four registers hold one `half` of the blocks of the hashes in one `lane` of each part. This
/// returns the hash and the rows that register `i` of them holds.
#[inline(always)]
fn register_in_memory<R: Register>(half: usize, lane: usize, i: usize) -> (usize, Range<usize>) {
    let first = 4 * half + i / R::PARTS * R::PARTS;
    (4 * (i % R::PARTS) + lane, first..first + R::PARTS)
}

/// Finds every hash's block first, so that no bounds check stands between the loads.
#[inline(always)]
fn find<'b, A: Arrangement>(
    block_of: impl Fn(usize) -> &'b Block<A::Quad>,
) -> [&'b Block<A::Quad>; MAX_HASHES] {
    let mut blocks = [block_of(0); MAX_HASHES];
    for (hash, block) in blocks[..A::HASHES].iter_mut().enumerate() {
        *block = block_of(hash);
        // Asking for both of its cache lines right away gains 1% on a Zen 3.
        prefetch(&block[0]);
        prefetch(&block[4]);
    }
    blocks
}

/// A loop over the rows of a block that is certain to be unrolled, so that they stay in registers.
#[inline(always)]
fn each_row<T>(mut f: impl FnMut(usize) -> T) -> Block<T> {
    [f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)]
}
