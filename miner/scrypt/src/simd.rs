//! scrypt on any SIMD register.
//!
//! In PBKDF2 a register is a word, with one hash in each 32-bit lane. For ROMix, the hashes are put
//! in an [`Arrangement`].

use super::arrangement::{Arrangement, MAX_HASHES};
use crate::scalar::Scalar;
use crate::stage::Stage;
use adit_cpu::{Register, SimdTask, Unrolled};
use adit_engine::scan::{Findings, Output, Reference, Scan};
use adit_shared::scrypt::{self, Block, NFactor, Scratchpad};
use adit_shared::{Direct, Flow, Four, Many};
use bytemuck::{Zeroable, bytes_of, bytes_of_mut, cast_slice_mut};
use std::num::Wrapping;

/// Entry `i` of each hash lies side by side, and each entry is two whole cache lines.
struct Pad<'m, A: Arrangement>(&'m mut [Block<A::Quad>]);

impl<A: Arrangement> Pad<'_, A> {
    #[inline(always)]
    fn gather(&self, j: A::Heads, finish: impl Fn(usize, A) -> A) -> Block<A> {
        A::gather(
            #[inline(always)]
            |hash| &self.0[A::head(&j, hash) as usize * A::HASHES + hash],
            finish,
        )
    }
}

impl<A: Arrangement> Scratchpad<Wrapping<u32>, A> for Pad<'_, A> {
    #[inline(always)]
    fn store(&mut self, i: Wrapping<u32>, x: &Block<A>) {
        A::scatter(x, &mut self.0[i.0 as usize * A::HASHES..][..A::HASHES]);
    }

    #[inline(always)]
    fn load(&mut self, j: A::Heads) -> Block<A> {
        self.gather(
            j,
            #[inline(always)]
            |_, row| row,
        )
    }

    #[inline(always)]
    fn load_onto(&mut self, x: Block<A>, j: A::Heads) -> Block<A> {
        self.gather(
            j,
            #[inline(always)]
            |i, row| x[i] ^ row,
        )
    }
}

/// Takes `blocks` through ROMix, as many at a time as `A` holds.
#[inline(always)]
fn ro_mix<A: Arrangement>(
    flow: impl Flow<A::Word, Index = Wrapping<u32>>,
    (nfactor, scan): (NFactor, &Scan),
    blocks: &mut [[u32; 32]],
    scratch: &mut [u8],
) {
    let mut v = Pad::<A>(&mut cast_slice_mut(scratch)[..nfactor.n() as usize * A::HASHES]);
    let (fill_steps, mix_steps) = Stage::of(scan).steps(nfactor.n());
    let mut aligned = [[A::Quad::zeroed(); 8]; MAX_HASHES];
    for blocks in
        blocks.chunks_exact_mut(A::HASHES).take((scan.count() as usize).div_ceil(A::HASHES))
    {
        let blocks: &mut [u8] = cast_slice_mut(blocks);
        bytes_of_mut(&mut aligned)[..blocks.len()].copy_from_slice(blocks);
        let x = A::gather(
            #[inline(always)]
            |hash| &aligned[hash],
            #[inline(always)]
            |_, row| row,
        );
        let x = scrypt::fill(flow, Wrapping(0)..Wrapping(fill_steps), &mut v, x);
        let x = scrypt::mix(flow, Wrapping(0)..Wrapping(mix_steps), nfactor, &mut v, x);
        A::scatter(&x, &mut aligned);
        blocks.copy_from_slice(&bytes_of(&aligned)[..blocks.len()]);
    }
}

/// A scan on one thread, with `interleave` registers for each row.
pub struct ScanTask<'a> {
    pub nfactor: NFactor,
    pub scan: &'a Scan,
    pub interleave: usize,
    /// It has room for the scratchpad of each hash in flight.
    pub scratch: &'a mut [u8],
}

impl SimdTask for ScanTask<'_> {
    type Output = Findings;

    #[inline(always)]
    fn run<R: Register>(self) -> Findings {
        scan::<R>(self.nfactor, self.scan, self.interleave, self.scratch)
    }

    fn run_scalar(self) -> Findings {
        Scalar(self.nfactor).scan(self.scan)
    }
}

/// Hashes `scan` with `interleave` registers `R` for each row.
#[inline(always)]
fn scan<R: Register>(
    nfactor: NFactor,
    scan: &Scan,
    interleave: usize,
    scratch: &mut [u8],
) -> Findings {
    let (count, in_flight) = (scan.count() as usize, interleave * R::PARTS);
    let mut blocks =
        vec![[0_u32; 32]; count.next_multiple_of(R::LANES).max(count.next_multiple_of(in_flight))];
    let mut passwords = Vec::new();

    let mut header = [R::zeroed(); 20];
    for first in (0..count).step_by(R::LANES) {
        scan.headers.load(first as u32, &mut header);
        let (b, password) = scrypt::expand(Unrolled, &header, &header);
        passwords.push(password);
        for (lane, block) in blocks[first..][..R::LANES].iter_mut().enumerate() {
            *block = std::array::from_fn(|i| b[i / 4].0[i % 4].lanes()[lane]);
        }
    }

    // With AVX-512, words gain 15% over four rows on Zen 4 and 30% on Sapphire Rapids.
    match interleave {
        1 => ro_mix::<Many<R, 1>>(Direct, (nfactor, scan), &mut blocks, scratch),
        2 => ro_mix::<Many<R, 2>>(Direct, (nfactor, scan), &mut blocks, scratch),
        3 => ro_mix::<Many<R, 3>>(Unrolled, (nfactor, scan), &mut blocks, scratch),
        _ => ro_mix::<Four<R>>(Unrolled, (nfactor, scan), &mut blocks, scratch),
    }

    if Stage::of(scan) == Stage::Final {
        for (blocks, password) in blocks.chunks_exact_mut(R::LANES).zip(passwords) {
            let mut b = [Four([R::zeroed(); 4]); 8];
            for (lane, block) in blocks.iter().enumerate() {
                (0..32).for_each(|i| b[i / 4].0[i % 4].lanes_mut()[lane] = block[i]);
            }
            let digest = scrypt::finish(Unrolled, b, password);
            for (lane, block) in blocks.iter_mut().enumerate() {
                (0..8).for_each(|i| block[i] = digest[i].lanes()[lane]);
            }
        }
    }
    findings(scan, &blocks)
}

/// The findings of `scan`, given what each of its hashes has come to.
fn findings(scan: &Scan, outputs: &[[u32; 32]]) -> Findings {
    let shown = |offset| Output(outputs[offset as usize][..Stage::of(scan).words()].to_vec());
    Findings {
        candidates: (0..scan.count())
            .filter(|&offset| scan.accepts(outputs[offset as usize][7]))
            .collect(),
        outputs: scan.show.clone().map(shown).collect(),
    }
}
