//! Finds the places on a [`Line`](super::Line) where an addition changes few bits.
//!
//! The number at `i + j` is the number at `i` plus entry `j` of a table. Only the top limbs are
//! added, and the carries between them are dropped. That spoils a bit or two of each limb, which a
//! ranking can afford, and makes a place cost a few operations for each limb.

use super::Number;
use crate::{Flow, Limb};

/// The words in a row of the table: its number T, `T − M`, and the top limb of `M − T`.
pub const ROW_WORDS: usize = 17;

/// What is added to the number `x` at each place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sieve {
    /// A constant D. Few bits change where `x` is a good base for a pair.
    Bases,
    /// `2x`. The bits that change are the digits of the non-adjacent form of `x`.
    Differences,
}

impl Sieve {
    /// The lowest limb that counts.
    #[inline(always)]
    const fn lowest_limb(self) -> usize {
        match self {
            Self::Bases => 2,
            Self::Differences => 1,
        }
    }

    /// A bit for each of 32 places beyond `number`, with the first on top. It is set where the place's
    /// [weight](Self::weight) is below its `limit`. `row` gives a word of a place's row in the table.
    #[inline(always)]
    pub fn light_places<W: Limb, F: Flow<W>>(
        self,
        flow: F,
        number: &Number<W>,
        d: &Number<W>,
        row: impl Fn(F::Index, usize) -> W,
        limit: impl Fn(F::Index) -> W,
    ) -> W {
        flow.rounds(
            32,
            W::lit(0),
            #[inline(always)]
            |place, bits| {
                let weight = self.weight(
                    number,
                    #[inline(always)]
                    |at| row(place, at),
                    d,
                );
                // Subtracting all ones adds 1.
                bits + bits - weight.if_below(limit(place))
            },
        )
    }

    /// About how many top bits change at the place that is `row` beyond `number`.
    #[inline(always)]
    pub fn weight<W: Limb>(self, number: &Number<W>, row: impl Fn(usize) -> W, d: &Number<W>) -> W {
        let stays_below = number[7].if_below(row(16));
        let mut changed = [W::lit(0); 8];
        for i in self.lowest_limb()..8 {
            let x = number[i] + stays_below.choose(row(i), row(8 + i));
            changed[i] = x ^ (x + if self == Self::Bases { d[i] } else { x + x });
        }
        W::count_ones(&changed[self.lowest_limb()..])
    }
}
