//! Rows: four words of Salsa20's state that one instruction can work on together.

use crate::word::{add, each, xor, zip};
use crate::{Lanes, State, Word};
use core::ops::{Add, BitXor};

/// Four words of each of one or more hashes.
pub trait Row: Lanes + State {
    /// Holds the first of the four words, for each hash.
    type Heads;

    /// Brings word `(i + by) % 4` to position `i`, where `by` is 1, 2 or 3.
    fn turn(self, by: usize) -> Self;

    /// Turns the first row by 1, the second by 2 and the third by 3, as each round of Salsa20 does.
    #[doc(hidden)]
    #[inline(always)]
    fn turn_three([first, second, third]: [Self; 3]) -> [Self; 3] {
        [first.turn(1), second.turn(2), third.turn(3)]
    }

    /// The first word of each hash, with only the bits of `mask` kept.
    fn heads(self, mask: u32) -> Self::Heads;
}

/// A row of four separate words, where a turn costs nothing because it only renames them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Four<W>(pub [W; 4]);

/// `K` rows of unrelated hashes, which let a processor work on one while another waits.
#[derive(Clone, Copy, Debug)]
pub struct Many<R, const K: usize>(pub [R; K]);

/// Makes a wrapper of an array act on each of its items.
macro_rules! itemwise {
    ($name:ident $(, $length:ident)?) => {
        impl<T: Lanes $(, const $length: usize)?> Add for $name<T $(, $length)?> {
            type Output = Self;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                Self(add(self.0, other.0))
            }
        }

        impl<T: Lanes $(, const $length: usize)?> BitXor for $name<T $(, $length)?> {
            type Output = Self;

            #[inline(always)]
            fn bitxor(self, other: Self) -> Self {
                Self(xor(self.0, other.0))
            }
        }

        impl<T: Lanes $(, const $length: usize)?> Lanes for $name<T $(, $length)?> {
            #[inline(always)]
            fn rotl(self, bits: u32) -> Self {
                Self(each(self.0, #[inline(always)] |item| item.rotl(bits)))
            }

            #[inline(always)]
            fn xor_rotated<const BITS: u32>(self, other: Self) -> Self {
                Self(zip(self.0, other.0, #[inline(always)] |a, b| a.xor_rotated::<BITS>(b)))
            }
        }

        impl<T: State $(, const $length: usize)?> State for $name<T $(, $length)?> {
            type Word = T::Word;

            fn visit(&mut self, f: &mut impl FnMut(&mut T::Word)) {
                self.0.visit(f);
            }
        }
    };
}

itemwise!(Four);
itemwise!(Many, K);

impl<W: Word> Row for Four<W> {
    type Heads = W;

    #[inline(always)]
    fn turn(self, by: usize) -> Self {
        let Self(words) = self;
        Self([words[by % 4], words[(by + 1) % 4], words[(by + 2) % 4], words[(by + 3) % 4]])
    }

    #[inline(always)]
    fn heads(self, mask: u32) -> W {
        self.0[0] & W::lit(mask)
    }
}

impl<R: Row<Heads = R>, const K: usize> Row for Many<R, K> {
    type Heads = Self;

    #[inline(always)]
    fn turn(self, by: usize) -> Self {
        Self(each(
            self.0,
            #[inline(always)]
            |row| row.turn(by),
        ))
    }

    #[inline(always)]
    fn heads(self, mask: u32) -> Self {
        Self(each(
            self.0,
            #[inline(always)]
            |row| row.heads(mask),
        ))
    }
}
