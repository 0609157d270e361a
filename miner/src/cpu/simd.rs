//! scrypt on any SIMD register.
//!
//! A register plays two parts. In PBKDF2 it is a word, with one hash in each 32-bit lane. In
//! ROMix it is a [`Row`], with one hash in each 128-bit part, which keeps few enough hashes in
//! flight for their scratchpads to stay near the processor.

use crate::hasher::{Findings, Scan, Stage};
use adit_shared::scrypt::{self, Block, Scratchpad};
use adit_shared::{Direct, Four, Limb, Many, Row, State};
use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use std::num::Wrapping;
use std::slice;

pub(super) trait Register: Limb + Row<Heads = Self> + State<Word = Self> + Pod {
    /// A 128-bit part.
    type Quad: Pod;
    const PARTS: usize = size_of::<Self>() / 16;
    const LANES: usize = size_of::<Self>() / 4;

    fn join(part: impl Fn(usize) -> Self::Quad) -> Self;
    fn part(self, index: usize) -> Self::Quad;

    #[inline(always)]
    fn lanes(&self) -> &[u32] {
        cast_slice(slice::from_ref(self))
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [u32] {
        cast_slice_mut(slice::from_mut(self))
    }
}

/// Defines a [`Register`] from intrinsics, and `$scan::ISA`, whose scrypt usually interleaves
/// `$chains` of them.
///
/// The type has to stay private to its module. Its intrinsics are then reached only through functions
/// that take the instruction set which they need.
macro_rules! register {
    (
        $name:ident($raw:ty, $quad:ty), $scan:ident, $feature:literal, chains = $chains:literal;
        $(fn $op:ident($($argument:ident),*) $body:block)*
        limb { $($limb:tt)* }
    ) => {
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        struct $name($raw);

        mod $scan {
            use crate::cpu::{Isa, Task, lanes, simd};
            use crate::hasher::{Findings, Scan};

            pub(super) const ISA: Isa = Isa { name: stringify!($scan), parts: size_of::<super::$name>() / 16, interleave: $chains, scan, bitecoin };

            #[target_feature(enable = $feature)]
            fn scan(scan: &Scan, interleave: usize, scratch: &mut [u8]) -> Findings {
                simd::scan::<super::$name>(scan, interleave, scratch)
            }

            #[target_feature(enable = $feature)]
            fn bitecoin(task: Task<'_>) {
                lanes::run::<super::$name>(task)
            }

            #[test]
            fn random_programs_agree_with_plain_integers() {
                if crate::cpu::Isa::available().iter().any(|isa| isa.name == stringify!($scan)) {
                    crate::cpu::simd::check_random_programs::<super::$name>();
                } else {
                    crate::testing::announce_skip(concat!("this processor lacks ", $feature));
                }
            }
        }

        #[allow(unused_unsafe, reason = "not every operation needs an intrinsic")]
        const _: () = {
            use adit_shared::{Lanes, Limb, Row, Word};
            use std::ops::{Add, BitAnd, BitXor, Shr, Sub};
            register!(@limb $name, $($limb)*);
            $(register!(@$op $name, $quad, ($($argument),*), $body);)*
        };
    };
    (@call $body:block) => {{
        // SAFETY: this runs only beneath the function that enables the instruction set.
        unsafe { $body }
    }};
    (@binary $trait:ident $method:ident $name:ident, ($a:ident, $b:ident), $body:block) => {
        impl $trait for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self(register!(@call $body))
            }
        }
    };
    (@add $name:ident, $quad:ty, $($rest:tt)*) => { register!(@binary Add add $name, $($rest)*); };
    (@sub $name:ident, $quad:ty, $($rest:tt)*) => { register!(@binary Sub sub $name, $($rest)*); };
    (@xor $name:ident, $quad:ty, $($rest:tt)*) => { register!(@binary BitXor bitxor $name, $($rest)*); };
    (@and $name:ident, $quad:ty, $($rest:tt)*) => { register!(@binary BitAnd bitand $name, $($rest)*); };
    (
        @limb $name:ident,
        fn mul_add($x:ident, $y:ident, $a:ident, $b:ident) $mul_add:block
        fn if_below($left:ident, $right:ident) $if_below:block
        $(fn count_ones($words:ident) $count_ones:block)?
    ) => {
        impl Limb for $name {
            #[inline(always)]
            fn mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self) {
                let ($x, $y, $a, $b) = (self.0, factor.0, a.0, b.0);
                let (low, high) = register!(@call $mul_add);
                (Self(low), Self(high))
            }

            #[inline(always)]
            fn if_below(self, other: Self) -> Self {
                let ($left, $right) = (self.0, other.0);
                Self(register!(@call $if_below))
            }

            $(
                #[inline(always)]
                fn count_ones($words: &[Self]) -> Self {
                    Self(register!(@call $count_ones))
                }
            )?
        }
    };
    (@shr $name:ident, $quad:ty, ($x:ident, $bits:ident), $body:block) => {
        impl Shr<usize> for $name {
            type Output = Self;

            #[inline(always)]
            fn shr(self, bits: usize) -> Self {
                let ($x, $bits) = (self.0, bits as i32);
                Self(register!(@call $body))
            }
        }
    };
    (@rotl $name:ident, $quad:ty, ($x:ident, $bits:ident), $body:block) => {
        impl Lanes for $name {
            #[inline(always)]
            fn rotl(self, bits: u32) -> Self {
                let ($x, $bits) = (self.0, bits as i32);
                Self(register!(@call $body))
            }
        }
    };
    (@splat $name:ident, $quad:ty, ($value:ident), $body:block) => {
        impl Word for $name {
            #[inline(always)]
            fn lit($value: u32) -> Self {
                Self(register!(@call $body))
            }
        }
    };
    (@turn $name:ident, $quad:ty, ($x:ident, $by:ident), $body:block) => {
        impl Row for $name {
            type Heads = Self;

            #[inline(always)]
            fn turn(self, $by: usize) -> Self {
                let $x = self.0;
                Self(register!(@call $body))
            }

            #[inline(always)]
            fn heads(self, mask: u32) -> Self {
                self & Self::lit(mask)
            }
        }
    };
    (@join $name:ident, $quad:ty, ($part:ident), $body:block) => {
        impl crate::cpu::simd::Register for $name {
            type Quad = $quad;

            #[inline(always)]
            fn join($part: impl Fn(usize) -> $quad) -> Self {
                Self(register!(@call $body))
            }

            #[inline(always)]
            fn part(self, index: usize) -> $quad {
                bytemuck::cast::<_, [$quad; size_of::<$name>() / 16]>(self)[index]
            }
        }
    };
}

/// Gathers the blocks of `K` registers' worth of hashes into rows.
#[inline(always)]
fn gather<'b, R: Register, const K: usize>(
    block_of: impl Fn(usize) -> &'b Block<R::Quad>,
) -> Block<Many<R, K>> {
    let mut x = [Many([R::zeroed(); K]); 8];
    for chain in 0..K {
        for (i, row) in x.iter_mut().enumerate() {
            row.0[chain] = R::join(
                #[inline(always)]
                |part| block_of(chain * R::PARTS + part)[i],
            );
        }
    }
    x
}

/// The reverse of [`gather`].
#[inline(always)]
fn scatter<R: Register, const K: usize>(x: &Block<Many<R, K>>, blocks: &mut [Block<R::Quad>]) {
    let blocks = &mut blocks[..K * R::PARTS];
    for chain in 0..K {
        for part in 0..R::PARTS {
            for (i, row) in x.iter().enumerate() {
                blocks[chain * R::PARTS + part][i] = row.0[chain].part(part);
            }
        }
    }
}

/// Block `i` of each hash lies side by side, and each block is two whole cache lines.
struct Pad<'m, R: Register>(&'m mut [Block<R::Quad>]);

impl<R: Register, const K: usize> Scratchpad<Wrapping<u32>, Many<R, K>> for Pad<'_, R> {
    #[inline(always)]
    fn store(&mut self, i: Wrapping<u32>, x: &Block<Many<R, K>>) {
        scatter(x, &mut self.0[i.0 as usize * K * R::PARTS..]);
    }

    #[inline(always)]
    fn load(&mut self, j: Many<R, K>) -> Block<Many<R, K>> {
        let j: &[u32] = cast_slice(&j.0);
        gather(
            #[inline(always)]
            |hash| &self.0[j[4 * hash] as usize * K * R::PARTS + hash],
        )
    }
}

/// Takes `blocks` through ROMix, `K` registers at a time.
#[inline(always)]
fn ro_mix<R: Register, const K: usize>(scan: &Scan, blocks: &mut [[u32; 32]], scratch: &mut [u8]) {
    let (n, in_flight) = (scan.nfactor.cost(), K * R::PARTS);
    let mut v = Pad::<R>(&mut cast_slice_mut(scratch)[..n.get() as usize * in_flight]);
    let (fill_steps, mix_steps) = scan.until.steps(n.get());
    let mut aligned = [[<R::Quad as bytemuck::Zeroable>::zeroed(); 8]; 4 * super::MOST_INTERLEAVE];
    for blocks in blocks.chunks_exact_mut(in_flight).take((scan.count as usize).div_ceil(in_flight))
    {
        let blocks: &mut [u8] = cast_slice_mut(blocks);
        bytes_of_mut(&mut aligned)[..blocks.len()].copy_from_slice(blocks);
        let x = gather::<R, K>(
            #[inline(always)]
            |hash| &aligned[hash],
        );
        let x = scrypt::fill(Direct, Wrapping(0)..Wrapping(fill_steps), &mut v, x);
        let x = scrypt::mix(Direct, Wrapping(0)..Wrapping(mix_steps), n, &mut v, x);
        scatter(&x, &mut aligned);
        blocks.copy_from_slice(&bytes_of(&aligned)[..blocks.len()]);
    }
}

/// Hashes `scan` with `interleave` chains of registers `R`.
#[inline(always)]
pub(super) fn scan<R: Register>(scan: &Scan, interleave: usize, scratch: &mut [u8]) -> Findings {
    let (count, in_flight) = (scan.count as usize, interleave * R::PARTS);
    let mut blocks =
        vec![[0_u32; 32]; count.next_multiple_of(R::LANES).max(count.next_multiple_of(in_flight))];
    let mut passwords = Vec::new();

    let mut header = [R::zeroed(); 20];
    for (word, value) in header.iter_mut().zip(scan.first.words()) {
        *word = R::lit(value);
    }
    for first in (0..count).step_by(R::LANES) {
        for (lane, nonce) in header[19].lanes_mut().iter_mut().enumerate() {
            *nonce = scan.first.nonce().wrapping_add((first + lane) as u32);
        }
        let (b, password) = scrypt::expand(Direct, &header, &header);
        passwords.push(password);
        for (lane, block) in blocks[first..][..R::LANES].iter_mut().enumerate() {
            *block = std::array::from_fn(|i| b[i / 4].0[i % 4].lanes()[lane]);
        }
    }

    match interleave {
        1 => ro_mix::<R, 1>(scan, &mut blocks, scratch),
        2 => ro_mix::<R, 2>(scan, &mut blocks, scratch),
        3 => ro_mix::<R, 3>(scan, &mut blocks, scratch),
        _ => ro_mix::<R, 4>(scan, &mut blocks, scratch),
    }

    if scan.until == Stage::Final {
        for (blocks, password) in blocks.chunks_exact_mut(R::LANES).zip(passwords) {
            let mut b = [Four([R::zeroed(); 4]); 8];
            for (lane, block) in blocks.iter().enumerate() {
                (0..32).for_each(|i| b[i / 4].0[i % 4].lanes_mut()[lane] = block[i]);
            }
            let digest = scrypt::finish(Direct, b, password);
            for (lane, block) in blocks.iter_mut().enumerate() {
                (0..8).for_each(|i| block[i] = digest[i].lanes()[lane]);
            }
        }
    }
    super::findings(scan, &blocks)
}

#[cfg(test)]
pub(super) fn check_random_programs<R: Register>() {
    use crate::testing::{program, seeded};
    use proptest::prelude::*;

    let inputs = prop::collection::vec(prop::array::uniform4(program::word()), R::LANES);
    proptest!(seeded(64), |(steps in program::steps(false), inputs in inputs)| {
        let mut registers = [R::zeroed(); program::REGISTERS];
        for (i, register) in registers.iter_mut().enumerate() {
            register.lanes_mut().iter_mut().zip(&inputs).for_each(|(lane, input)| *lane = input[i]);
        }
        let (registers, checksum) = program::run(Direct, &steps, (registers, R::lit(0)), &|_, _, _| unreachable!());
        for (lane, &input) in inputs.iter().enumerate() {
            let found = registers.map(|register| (register + checksum).lanes()[lane]);
            prop_assert_eq!(found, program::expected(&steps, input));
        }
    });
}
