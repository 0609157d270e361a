//! What the hashes need from a 32-bit word.

use core::num::Wrapping;
use core::ops::{Add, BitAnd, BitXor, Shr, Sub};

/// One or more 32-bit words, with Salsa20's three operations applied to each. Addition wraps.
pub trait Lanes: Copy + Add<Output = Self> + BitXor<Output = Self> {
    /// Rotates left by `bits`, which is from 1 to 31.
    fn rotl(self, bits: u32) -> Self;

    /// `self ^ other.rotl(BITS)`. A machine that cannot rotate may have a faster way to do both.
    ///
    /// It is hidden because it serves adit's own CPU code, and is no part of the stable interface.
    #[doc(hidden)]
    #[inline(always)]
    fn xor_rotated<const BITS: u32>(self, other: Self) -> Self {
        self ^ other.rotl(BITS)
    }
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

/// A word as a digit of a longer number. Subtraction wraps.
pub trait Limb: Word + Sub<Output = Self> {
    /// The low and the high word of `self × factor + a + b`, which always fits in two.
    fn mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self);

    /// All ones where `self` is below `other`, and else 0.
    fn if_below(self, other: Self) -> Self;

    /// How many one bits `words` have in all. There are at most eight words.
    #[inline(always)]
    fn count_ones(words: &[Self]) -> Self {
        let mut bytes = Self::lit(0);
        for &word in words {
            let twos = word - ((word >> 1) & Self::lit(0x5555_5555));
            let fours = (twos & Self::lit(0x3333_3333)) + ((twos >> 2) & Self::lit(0x3333_3333));
            bytes = bytes + ((fours + (fours >> 4)) & Self::lit(0x0f0f_0f0f));
        }
        let halves = bytes + (bytes >> 16);
        (halves & Self::lit(0xff)) + ((halves >> 8) & Self::lit(0xff))
    }
}

impl Limb for Wrapping<u32> {
    #[inline(always)]
    fn mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self) {
        let wide = u64::from(self.0) * u64::from(factor.0) + u64::from(a.0) + u64::from(b.0);
        (Wrapping(wide as u32), Wrapping((wide >> 32) as u32))
    }

    #[inline(always)]
    fn if_below(self, other: Self) -> Self {
        -Wrapping(u32::from(self < other))
    }

    #[inline(always)]
    fn count_ones(words: &[Self]) -> Self {
        words.iter().map(|word| Wrapping(word.0.count_ones())).sum()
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

// A method that is passed to `zip` by its name goes through a shim, which the compiler does not always inline.

/// Adds two arrays item by item.
#[inline(always)]
pub(crate) fn add<T: Lanes, const N: usize>(left: [T; N], right: [T; N]) -> [T; N] {
    zip(
        left,
        right,
        #[inline(always)]
        |left, right| left + right,
    )
}

/// XORs two arrays item by item.
#[inline(always)]
pub(crate) fn xor<T: Lanes, const N: usize>(left: [T; N], right: [T; N]) -> [T; N] {
    zip(
        left,
        right,
        #[inline(always)]
        |left, right| left ^ right,
    )
}
