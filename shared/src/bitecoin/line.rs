//! The hashes of a round lie on a line: `H(i) = (A + i·K) mod M`.

use super::Number;
use crate::Limb;
use crate::word::zip;

/// The numbers `(start + i × slope) mod M`, where `start` and `slope` are below M.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line<W> {
    /// The number at 0.
    pub start: Number<W>,
    /// What each step along the line adds.
    pub slope: Number<W>,
    /// `2^256 − M`. So it is 0 for a modulus of 2^256.
    pub complement: Number<W>,
    /// `start / M` and `slope / M`, as 32-bit fractions that are rounded down.
    pub fractions: [W; 2],
}

/// `a + b` in 256 bits, and all ones if that overflowed.
#[inline(always)]
fn add<W: Limb>(mut a: Number<W>, b: Number<W>) -> (Number<W>, W) {
    let mut carry = W::lit(0);
    for i in 0..8 {
        let sum = a[i] + b[i];
        a[i] = sum - carry;
        // The two additions cannot both overflow.
        carry = sum.if_below(b[i]) ^ a[i].if_below(sum);
    }
    (a, carry)
}

/// `a + b × factor` in 256 bits, and the limb above them.
#[inline(always)]
fn add_multiple<W: Limb>(mut a: Number<W>, b: Number<W>, factor: W) -> (Number<W>, W) {
    let mut carry = W::lit(0);
    for i in 0..8 {
        (a[i], carry) = b[i].mul_add(factor, a[i], carry);
    }
    (a, carry)
}

impl<W: Limb> Line<W> {
    /// `(a + b) mod M`, for two numbers below M. Adding the slope walks from an index to the next.
    #[inline(always)]
    pub fn add(&self, a: Number<W>, b: Number<W>) -> Number<W> {
        let (sum, overflow) = add(a, b);
        self.reduce(sum, overflow)
    }

    /// The number at `index`.
    #[inline(always)]
    pub fn at(&self, index: W) -> Number<W> {
        let zero = W::lit(0);
        // This falls short of the true quotient by at most 1.
        let (_, quotient) = self.fractions[1].mul_add(index, self.fractions[0], zero);
        let (sum, high) = add_multiple(self.start, self.slope, index);
        let (rest, higher) = add_multiple(sum, self.complement, quotient);
        self.reduce(rest, quotient - high - higher)
    }

    /// Takes M from a number below 2M if it is not below M. `overflow` is all ones for bit 256.
    #[inline(always)]
    fn reduce(&self, x: Number<W>, overflow: W) -> Number<W> {
        let (less, fits) = add(x, self.complement);
        let is_large = overflow.choose(overflow, fits);
        zip(
            less,
            x,
            #[inline(always)]
            |less, x| is_large.choose(less, x),
        )
    }
}
