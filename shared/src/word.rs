//! What the hashes need from a 32-bit word.

use core::num::Wrapping;
use core::ops::{Add, BitAnd, BitXor, Shr};

/// One or more 32-bit words, with Salsa20's three operations applied to each. Addition wraps.
pub trait Lanes: Copy + Add<Output = Self> + BitXor<Output = Self> {
    /// Rotates left by `bits`, which is from 1 to 31.
    fn rotl(self, bits: u32) -> Self;
}

/// The same word of one or more hashes.
pub trait Word: Lanes + BitAnd<Output = Self> + Shr<usize, Output = Self> {
    /// A constant, the same for every hash.
    fn lit(value: u32) -> Self;

    /// Takes each bit from `ones` where `self` has a one, and from `zeros` elsewhere.
    #[inline(always)]
    fn choose(self, ones: Self, zeros: Self) -> Self {
        zeros ^ (self & (ones ^ zeros))
    }

    /// Reverses the order of the four bytes.
    #[inline(always)]
    fn swap_bytes(self) -> Self {
        Self::lit(0x00ff_00ff).choose(self.rotl(8), self.rotl(24))
    }
}

impl Lanes for Wrapping<u32> {
    #[inline(always)]
    fn rotl(self, bits: u32) -> Self {
        Wrapping(self.0.rotate_left(bits))
    }
}

impl Word for Wrapping<u32> {
    #[inline(always)]
    fn lit(value: u32) -> Self {
        Wrapping(value)
    }
}

/// `array::map`, but certain to be inlined.
#[inline(always)]
pub(crate) fn each<T: Copy, const N: usize>(mut items: [T; N], f: impl Fn(T) -> T) -> [T; N] {
    for item in &mut items {
        *item = f(*item);
    }
    items
}

/// Combines two arrays item by item.
#[inline(always)]
pub(crate) fn zip<T: Copy, const N: usize>(
    mut left: [T; N],
    right: [T; N],
    f: impl Fn(T, T) -> T,
) -> [T; N] {
    for i in 0..N {
        left[i] = f(left[i], right[i]);
    }
    left
}
