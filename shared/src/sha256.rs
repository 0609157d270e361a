//! SHA-256 (FIPS 180-4) of a message that is a whole number of big-endian words.

use crate::word::zip;
use crate::{Flow, Word};

/// The first 32 bits of the fractional part of the `degree`th root of each of the first `N` primes.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let (mut found, mut candidate) = (0, 2_u128);
    while found < N {
        let mut divisor = 2;
        while candidate % divisor != 0 {
            divisor += 1;
        }
        if divisor == candidate {
            // The root in fixed point, bit by bit. Its whole part is below 8.
            let (mut root, mut bit) = (0_u128, 1 << 34);
            while bit != 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        candidate += 1;
    }
    fractions
}

/// The round constants (section 4.2.2).
static K: [u32; 64] = root_fractions(3);

/// The initial hash value (section 5.3.3).
const INITIAL: [u32; 8] = root_fractions(2);

#[inline(always)]
fn rotr<W: Word>(x: W, bits: u32) -> W {
    x.rotl(32 - bits)
}

/// Section 6.2.2. The message schedule is a window of sixteen words that slides by one each round.
#[inline(always)]
fn compress<W: Word>(flow: impl Flow<W>, hash: [W; 8], block: [W; 16]) -> [W; 8] {
    let (working, _) = flow.rounds(
        64,
        (hash, block),
        #[inline(always)]
        |t, ([a, b, c, d, e, f, g, h], w)| {
            let sum0 = rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22);
            let sum1 = rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25);
            let majority = (a ^ b).choose(c, b);
            let t1 = h + sum1 + e.choose(f, g) + flow.lookup(&K, t) + w[0];
            let t2 = sum0 + majority;

            let sigma0 = rotr(w[1], 7) ^ rotr(w[1], 18) ^ (w[1] >> 3);
            let sigma1 = rotr(w[14], 17) ^ rotr(w[14], 19) ^ (w[14] >> 10);
            let mut window = [sigma1 + w[9] + sigma0 + w[0]; 16];
            window[..15].copy_from_slice(&w[1..]);

            ([t1 + t2, a, b, c, d + t1, e, f, g], window)
        },
    );
    zip(hash, working, W::add)
}

/// A hash in progress.
#[derive(Clone, Copy)]
pub(crate) struct Sha256<W> {
    hash: [W; 8],
    block: [W; 16],
    /// How many words have gone in.
    length: usize,
}

impl<W: Word> Sha256<W> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let mut hash = [W::lit(0); 8];
        for i in 0..8 {
            hash[i] = W::lit(INITIAL[i]);
        }
        Self { hash, block: [W::lit(0); 16], length: 0 }
    }

    /// The hash value after a message's first block.
    #[inline(always)]
    pub(crate) fn midstate(flow: impl Flow<W>, block: [W; 16]) -> [W; 8] {
        compress(flow, Self::new().hash, block)
    }

    /// Carries on from a [`midstate`](Self::midstate).
    #[inline(always)]
    pub(crate) fn resume(midstate: [W; 8]) -> Self {
        Self { hash: midstate, block: [W::lit(0); 16], length: 16 }
    }

    #[inline(always)]
    pub(crate) fn update(mut self, flow: impl Flow<W>, message: &[W]) -> Self {
        for &word in message {
            self.block[self.length % 16] = word;
            self.length += 1;
            if self.length.is_multiple_of(16) {
                self.hash = compress(flow, self.hash, self.block);
            }
        }
        self
    }

    /// Pads the message (section 5.1.1) and gives its digest.
    #[inline(always)]
    pub(crate) fn finish(self, flow: impl Flow<W>) -> [W; 8] {
        let count = (self.length + 3).next_multiple_of(16) - self.length;
        let mut padding = [W::lit(0); 18];
        padding[0] = W::lit(1 << 31);
        padding[count - 1] = W::lit(32 * self.length as u32);
        self.update(flow, &padding[..count]).hash
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Direct;
    use core::num::Wrapping;
    use sha2::Digest;

    /// Lengths of 14 and 15 words push the padding into a block of its own.
    #[test]
    fn every_length_up_to_three_blocks_matches_the_sha2_crate() {
        let message: [_; 48] = core::array::from_fn(|i| Wrapping(0x9e37_79b9) * Wrapping(i as u32));
        for length in 0..=message.len() {
            let mut oracle = sha2::Sha256::new();
            message[..length].iter().for_each(|word| oracle.update(word.0.to_be_bytes()));
            let ours = Sha256::new().update(Direct, &message[..length]).finish(Direct);
            let ours = ours.map(|word| word.0.to_be_bytes());
            assert_eq!(ours.as_flattened(), &oracle.finalize()[..], "{length} words");
        }
    }
}
