//! The arithmetic of merging lists: what an entry holds, and which entries go together.

use super::{Line, Number};
use crate::Limb;
use crate::word::zip;

/// Pairs of hashes that differ by a constant.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pairing<W> {
    /// The first hash of each pair.
    pub line: Line<W>,
    /// What the second one adds.
    pub difference: Number<W>,
}

impl<T> Pairing<T> {
    /// Turns each word into another kind of word, always in the same order.
    pub fn map<W>(self, mut f: impl FnMut(T) -> W) -> Pairing<W> {
        let Line { start, slope, complement, fractions } = self.line;
        let [start, slope, complement, difference] =
            [start, slope, complement, self.difference].map(|number| number.map(&mut f));
        Pairing { line: Line { start, slope, complement, fractions: fractions.map(f) }, difference }
    }
}

impl<W: Limb> Pairing<W> {
    /// The XOR of the two hashes of the pair at `base`.
    #[inline(always)]
    pub fn pattern(&self, base: W) -> Number<W> {
        let first = self.line.at(base);
        zip(first, self.line.add(first, self.difference), W::bitxor)
    }
}

/// What an entry keeps of its value.
pub type Window<W> = [W; 5];

/// How many bits a [`tag`] has.
pub const TAG_BITS: usize = 6;

/// The 160 bits of `value` just below the top ones that `cleared` covers, or else its lowest 160.
/// Bit `i` of the value is bit `i % 160` of the window, so nothing is shifted.
#[inline(always)]
pub fn window<W: Limb>(value: Number<W>, cleared: &Number<W>) -> Window<W> {
    let mut window = [value[0], value[1], value[2], value[3], value[4]];
    for i in 0..3 {
        window[i] = cleared[i + 5].choose(value[i], value[i + 5]);
    }
    window
}

/// The one bits of a window, but for its last 32, which few searches get to clear. Light entries
/// match far more often than heavy ones.
#[inline(always)]
pub fn weight<W: Limb>(window: &Window<W>) -> W {
    W::count_ones(&window[1..])
}

/// What an entry keeps of the [key](Matching::key) of its parents. Entries with the same tag are not
/// merged: those with the same key only pair up the same items anew, which ends in the empty set.
#[inline(always)]
pub fn tag<W: Limb>(key: W) -> W {
    key >> (32 - TAG_BITS)
}

/// Two values of `N` limbs match if, under `mask`, their XOR is `flip`.
#[derive(Clone, Copy, Debug)]
pub struct Matching<W, const N: usize> {
    /// The bits that count.
    pub mask: [W; N],
    /// It lies within the mask.
    pub flip: [W; N],
}

impl<W: Limb, const N: usize> Matching<W, N> {
    /// All ones if two values whose XOR is `xor` match, and else 0.
    #[inline(always)]
    pub fn accepts(&self, xor: [W; N]) -> W {
        let mut wrong = W::lit(0);
        for ((word, mask), flip) in xor.into_iter().zip(self.mask).zip(self.flip) {
            wrong = wrong.choose(wrong, (word & mask) ^ flip);
        }
        wrong.if_below(W::lit(1))
    }

    /// Returns the XOR of two items' values, and all ones if the items are to be merged, or else 0. Each
    /// item is a value and a [`tag`].
    #[inline(always)]
    pub fn join(
        &self,
        (left, left_tag): ([W; N], W),
        (right, right_tag): ([W; N], W),
    ) -> ([W; N], W) {
        let xor = zip(left, right, W::bitxor);
        (xor, self.accepts(xor) & W::lit(0).if_below(left_tag ^ right_tag))
    }

    /// A hash that is the same for values that match.
    #[inline(always)]
    pub fn key(&self, value: [W; N]) -> W {
        let masked = zip(value, self.mask, W::bitand);
        mix(masked) + mix(zip(masked, self.flip, W::bitxor))
    }
}

/// The words differ in few bits, so each goes through a full multiplication.
#[inline(always)]
fn mix<W: Limb, const N: usize>(words: [W; N]) -> W {
    let (zero, golden) = (W::lit(0), W::lit(0x9e37_79b1));
    let mut hash = golden;
    for word in words {
        let (low, high) = (hash ^ word).mul_add(golden, zero, zero);
        hash = low ^ high;
    }
    hash
}
