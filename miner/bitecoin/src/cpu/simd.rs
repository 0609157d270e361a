//! Bitecoin's arithmetic on any SIMD register, with one item in each lane.

use super::join::Candidate;
use crate::device::{Entry, Sift};
use adit_cpu::{Register, SimdTask};
use adit_protocol::puzzle::Hash;
use adit_shaders::bitecoin::ROWS;
use adit_shared::bitecoin::{self, Matching, Pairing, ROW_WORDS, Sieve, Window};
use adit_shared::{Direct, Limb};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::num::Wrapping;
use std::ops::Range;
use std::slice;

pub enum Task<'a> {
    Hash {
        hash: Hash,
        first: u32,
        out: &'a mut [[u32; 8]],
    },
    Sift {
        sift: &'a Sift,
        table: &'a [[u32; ROW_WORDS]],
        offsets: Range<u32>,
        out: &'a mut Vec<u32>,
    },
    PlaceKeys {
        pairing: Pairing<u32>,
        mask: [u32; 8],
        bases: &'a [u32],
        out: &'a mut [u32],
    },
    EntryKeys {
        mask: Window<u32>,
        flip: Window<u32>,
        entries: &'a [Entry],
        out: &'a mut [u32],
    },
    /// Each candidate's ids are two bases.
    JoinPlaces {
        pairing: Pairing<u32>,
        mask: [u32; 8],
        limit: u32,
        candidates: &'a [Candidate],
        out: &'a mut Vec<Entry>,
    },
}

/// Runs `compute` on the `input` of each of `0..count`, a register at a time.
#[inline(always)]
fn batches<R: Pod, const IN: usize, const OUT: usize>(
    count: usize,
    input: impl Fn(usize) -> [u32; IN],
    compute: impl Fn([R; IN]) -> [R; OUT],
    mut output: impl FnMut(usize, [u32; OUT]),
) {
    let width = size_of::<R>() / 4;
    for start in (0..count).step_by(width) {
        let mut registers = [R::zeroed(); IN];
        for lane in 0..width {
            for (i, word) in input((count - 1).min(start + lane)).into_iter().enumerate() {
                cast_slice_mut(&mut registers)[i * width + lane] = word;
            }
        }
        let results = compute(registers);
        for lane in 0..width.min(count - start) {
            output(start + lane, std::array::from_fn(|i| cast_slice(&results)[i * width + lane]));
        }
    }
}

impl SimdTask for Task<'_> {
    type Output = ();
    const COUNTS_BITS: bool = true;

    #[inline(always)]
    fn run<R: Register>(self) {
        run::<R>(self);
    }

    fn run_scalar(self) {
        run::<Wrapping<u32>>(self);
    }
}

#[inline(always)]
fn run<R: Limb + Pod>(task: Task<'_>) {
    let of_places = |mask: [u32; 8]| Matching { mask: mask.map(R::lit), flip: [R::zeroed(); 8] };
    match task {
        Task::Hash { hash, first, out } => {
            let (origin, c) = (hash.origin.map(R::lit), hash.multiplier.map(R::lit));
            batches(
                out.len(),
                |i| [first.wrapping_add(i as u32)],
                #[inline(always)]
                |[index]| {
                    let mut x = bitecoin::seed(origin, index);
                    for _ in 0..hash.steps {
                        x = bitecoin::step(x, c);
                    }
                    x
                },
                |i, hash| out[i] = hash,
            );
        }
        Task::Sift { sift, table, offsets, out } => match sift.sieve {
            Sieve::Bases => sift_with::<R>(Sieve::Bases, sift, table, offsets, out),
            Sieve::Differences => sift_with::<R>(Sieve::Differences, sift, table, offsets, out),
        },
        Task::PlaceKeys { pairing, mask, bases, out } => {
            let (pairing, matching) = (pairing.map(R::lit), of_places(mask));
            batches(
                bases.len(),
                |i| [bases[i]],
                #[inline(always)]
                |[base]| [matching.key(pairing.pattern(base))],
                |i, [key]| out[i] = key,
            );
        }
        Task::EntryKeys { mask, flip, entries, out } => {
            let matching = Matching { mask: mask.map(R::lit), flip: flip.map(R::lit) };
            batches(
                entries.len(),
                |i| entries[i].value,
                #[inline(always)]
                |value| [matching.key(value)],
                |i, [key]| out[i] = key,
            );
        }
        Task::JoinPlaces { pairing, mask, limit, candidates, out } => {
            let (pairing, matching) = (pairing.map(R::lit), of_places(mask));
            batches(
                candidates.len(),
                |i| candidates[i].ids,
                #[inline(always)]
                |[left, right]| {
                    let (xor, is_match) = matching
                        .join((pairing.pattern(left), left), (pairing.pattern(right), right));
                    let window @ [a, b, c, d, e] = bitecoin::window(xor, &matching.mask);
                    let is_light = bitecoin::weight(&window).if_below(R::lit(limit));
                    [is_match & is_light, a, b, c, d, e]
                },
                |i, [is_match, value @ ..]| {
                    let Candidate { ids: parents, key } = candidates[i];
                    let tag = bitecoin::tag(Wrapping(key)).0;
                    out.extend((is_match != 0).then_some(Entry { value, parents, tag }));
                },
            );
        }
    }
}

/// Each sieve gets a copy of this, in which it is a constant.
#[inline(always)]
fn sift_with<R: Limb + Pod>(
    sieve: Sieve,
    sift: &Sift,
    table: &[[u32; ROW_WORDS]],
    offsets: Range<u32>,
    out: &mut Vec<u32>,
) {
    let (pairing, limit) = (sift.pairing.map(R::lit), R::lit(sift.limit));
    let width = size_of::<R>() as u32 / 4;
    for start in offsets.clone().step_by((width * ROWS) as usize) {
        let mut starts = R::zeroed();
        for (lane, offset) in (0..).zip(cast_slice_mut(slice::from_mut(&mut starts))) {
            *offset = start + lane * ROWS;
        }
        let number = pairing.line.at(starts + R::lit(sift.first));
        for (part, rows) in (0..).zip(table.as_chunks::<32>().0) {
            let hits = sieve.light_places(
                Direct,
                &number,
                &pairing.difference,
                #[inline(always)]
                |place, at| R::lit(rows[place.0 as usize][at]),
                #[inline(always)]
                |_| limit,
            );
            for (lane, mut hits) in (0..).zip(cast_slice::<R, u32>(&[hits]).iter().copied()) {
                while hits != 0 {
                    let offset = start + lane * ROWS + part * 32 + 31 - hits.trailing_zeros();
                    out.extend((offset < offsets.end).then(|| sift.first + offset));
                    hits &= hits - 1;
                }
            }
        }
    }
}
