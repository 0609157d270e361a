//! Builds a [`Register`](crate::Register) type from the intrinsics of an instruction set.

/// Defines the register type `$name`, and `$run`, which runs a task on it.
///
/// `rotl` may be followed by `with f`, where the function `f` is the type's own `xor_rotated`.
///
/// The type has to stay private to its module. Its intrinsics are then reached only through functions
/// that take the instruction set which they need.
macro_rules! register {
    (
        $name:ident($raw:ty, $quad:ty), $run:ident, $feature:literal, count = $count:literal;
        fn join($part:ident) $join:block
        fn transpose($rows:ident) $transpose:block
        fn transpose_parts($registers:ident) $transpose_parts:block
        $(fn $op:ident($($argument:ident),*) $body:block $(with $fused:ident)?)*
        limb { $($limb:tt)* }
    ) => {
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        struct $name($raw);

        #[target_feature(enable = $feature)]
        pub(crate) fn $run<T: crate::task::SimdTask>(task: T) -> T::Output {
            task.run::<$name>()
        }

        #[allow(unused_unsafe, reason = "not every operation needs an intrinsic")]
        const _: () = {
            use adit_shared::{Lanes, Limb, Row, Word};
            use std::ops::{Add, BitAnd, BitXor, Shr, Sub};
            impl crate::register::Register for $name {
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

                #[inline(always)]
                fn transpose_parts([a, b, c, d]: [Self; 4]) -> [Self; 4] {
                    let $registers = [a.0, b.0, c.0, d.0];
                    let [a, b, c, d] = register!(@call $transpose_parts);
                    [Self(a), Self(b), Self(c), Self(d)]
                }
            }
            register!(@limb $name, $($limb)*);
            $(register!(@$op $name, ($($argument),*), $body $(, $fused)?);)*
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
    (@rotl $name:ident, ($x:ident, $bits:ident), $body:block $(, $xor_rotated:ident)?) => {
        impl Lanes for $name {
            #[inline(always)]
            fn rotl(self, bits: u32) -> Self {
                let ($x, $bits) = (self.0, bits as i32);
                Self(register!(@call $body))
            }

            $(
                #[inline(always)]
                fn xor_rotated<const BITS: u32>(self, other: Self) -> Self {
                    Self(register!(@call { $xor_rotated::<BITS>(self.0, other.0) }))
                }
            )?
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
