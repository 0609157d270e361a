//! A SIMD register as a word and as a [`Row`] of the hashes.

use adit_shared::{Limb, Row, State};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::slice;

pub(super) trait Register: Limb + Row<Heads = Self> + State<Word = Self> + Pod {
    /// A 128-bit part.
    type Quad: Pod;
    /// How many of them the processor has.
    const COUNT: usize;
    const PARTS: usize = size_of::<Self>() / 16;
    const LANES: usize = size_of::<Self>() / 4;

    fn join(part: impl Fn(usize) -> Self::Quad) -> Self;
    fn part(self, index: usize) -> Self::Quad;

    /// Transposes each 4 × 4 square of words that the same part of the four registers makes.
    fn transpose(rows: [Self; 4]) -> [Self; 4];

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
        $name:ident($raw:ty, $quad:ty), $scan:ident, $feature:literal, count = $count:literal, chains = $chains:literal;
        fn join($part:ident) $join:block
        fn transpose($rows:ident) $transpose:block
        $(fn $op:ident($($argument:ident),*) $body:block)*
        limb { $($limb:tt)* }
    ) => {
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        struct $name($raw);

        mod $scan {
            use crate::cpu::{Isa, Task, lanes, scrypt};
            use crate::hasher::{Findings, Scan};

            pub(super) const ISA: Isa = Isa { name: stringify!($scan), parts: size_of::<super::$name>() / 16, interleave: $chains, scan, bitecoin };

            #[target_feature(enable = $feature)]
            fn scan(scan: &Scan, interleave: usize, scratch: &mut [u8]) -> Findings {
                scrypt::scan::<super::$name>(scan, interleave, scratch)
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
                    adit_testing::announce_skip(concat!("this processor lacks ", $feature));
                }
            }
        }

        #[allow(unused_unsafe, reason = "not every operation needs an intrinsic")]
        const _: () = {
            use adit_shared::{Lanes, Limb, Row, Word};
            use std::ops::{Add, BitAnd, BitXor, Shr, Sub};
            impl crate::cpu::simd::Register for $name {
                type Quad = $quad;
                const COUNT: usize = $count;

                #[inline(always)]
                fn join($part: impl Fn(usize) -> $quad) -> Self {
                    Self(register!(@call $join))
                }

                #[inline(always)]
                fn part(self, index: usize) -> $quad {
                    bytemuck::cast::<_, [$quad; size_of::<$name>() / 16]>(self)[index]
                }

                #[inline(always)]
                fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
                    let $rows = [a.0, b.0, c.0, d.0];
                    let [a, b, c, d] = register!(@call $transpose);
                    [Self(a), Self(b), Self(c), Self(d)]
                }
            }
            register!(@limb $name, $($limb)*);
            $(register!(@$op $name, ($($argument),*), $body);)*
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
    (@add $name:ident, $($rest:tt)*) => { register!(@binary Add add $name, $($rest)*); };
    (@sub $name:ident, $($rest:tt)*) => { register!(@binary Sub sub $name, $($rest)*); };
    (@xor $name:ident, $($rest:tt)*) => { register!(@binary BitXor bitxor $name, $($rest)*); };
    (@and $name:ident, $($rest:tt)*) => { register!(@binary BitAnd bitand $name, $($rest)*); };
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
    (@shr $name:ident, ($x:ident, $bits:ident), $body:block) => {
        impl Shr<usize> for $name {
            type Output = Self;

            #[inline(always)]
            fn shr(self, bits: usize) -> Self {
                let ($x, $bits) = (self.0, bits as i32);
                Self(register!(@call $body))
            }
        }
    };
    (@rotl $name:ident, ($x:ident, $bits:ident), $body:block) => {
        impl Lanes for $name {
            #[inline(always)]
            fn rotl(self, bits: u32) -> Self {
                let ($x, $bits) = (self.0, bits as i32);
                Self(register!(@call $body))
            }
        }
    };
    (@splat $name:ident, ($value:ident), $body:block) => {
        impl Word for $name {
            #[inline(always)]
            fn lit($value: u32) -> Self {
                Self(register!(@call $body))
            }
        }
    };
    (@turn $name:ident, ($x:ident, $by:ident), $body:block) => {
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
}

#[cfg(test)]
pub(super) fn check_random_programs<R: Register>() {
    use adit_shared::Direct;
    use adit_testing::{program, seeded};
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
