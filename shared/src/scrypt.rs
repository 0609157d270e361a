//! scrypt (RFC 7914) with r = 1 and p = 1, as Litecoin and Dogecoin use it.
//!
//! [`scrypt`] is the whole function. A fast machine runs its three steps apart, each on the word
//! type that suits it: [`expand`], [`ro_mix`] (or its halves, [`fill`] and [`mix`]) and [`finish`].
//! Byte strings are given as little-endian words.

pub use crate::nfactor::NFactor;

use crate::salsa::{diagonal, salsa20_8};
use crate::word::{each, xor};
use crate::{Flow, Four, Hmac, Row, Word};
use core::num::Wrapping;
use core::ops::Range;

/// The 128 bytes that ROMix works on: two Salsa20 states of four rows each.
pub type Block<R> = [R; 8];

/// The former name of [`NFactor`].
#[deprecated = "use `NFactor`"]
pub type Cost = NFactor;

/// The array V of section 5. Where and how it keeps its entries is its own business.
///
/// An entry is a block with its second half XORed into its first. BlockMix starts with that XOR, so
/// ROMix's first loop has it for nothing, and its second loop then has only three terms to XOR for
/// each Salsa20, which a GPU or AVX-512 does in one instruction.
pub trait Scratchpad<Index, R: Row> {
    /// `V[i] = x`, for every hash that `x` holds.
    fn store(&mut self, i: Index, x: &Block<R>);

    /// `V[j]`, where each hash has its own `j`.
    fn load(&mut self, j: R::Heads) -> Block<R>;

    /// `x ^ V[j]`. A machine with few registers takes each row in as it arrives.
    ///
    /// It is hidden because it serves adit's own CPU code, and is no part of the stable interface.
    #[doc(hidden)]
    #[inline(always)]
    fn load_onto(&mut self, x: Block<R>, j: R::Heads) -> Block<R> {
        xor(x, self.load(j))
    }
}

impl Scratchpad<Wrapping<u32>, Four<Wrapping<u32>>> for [Block<Four<Wrapping<u32>>>] {
    #[inline(always)]
    fn store(&mut self, i: Wrapping<u32>, x: &Block<Four<Wrapping<u32>>>) {
        self[i.0 as usize] = *x;
    }

    #[inline(always)]
    fn load(&mut self, j: Wrapping<u32>) -> Block<Four<Wrapping<u32>>> {
        self[j.0 as usize]
    }
}

/// Step 1 of scryptBlockMix (section 4) and the first XOR of step 2: the entry for `b`.
#[inline(always)]
pub(crate) fn entry<R: Row>(b: Block<R>) -> Block<R> {
    [b[0] ^ b[4], b[1] ^ b[5], b[2] ^ b[6], b[3] ^ b[7], b[4], b[5], b[6], b[7]]
}

/// The rest of scryptBlockMix.
#[inline(always)]
fn block_mix<R: Row>(flow: impl Flow<R::Word>, e: Block<R>) -> Block<R> {
    let y0 = salsa20_8(flow, [e[0], e[1], e[2], e[3]]);
    let y1 = salsa20_8(flow, xor(y0, [e[4], e[5], e[6], e[7]]));
    [y0[0], y0[1], y0[2], y0[3], y1[0], y1[1], y1[2], y1[3]]
}

/// `V[i + 1]`, given `V[i]`, for a [`Scratchpad`] that does not keep every entry.
#[inline(always)]
pub fn next_entry<R: Row>(flow: impl Flow<R::Word>, e: Block<R>) -> Block<R> {
    entry(block_mix(flow, e))
}

/// Step 2 of scryptROMix, for the given part of `0..N`.
#[inline(always)]
pub fn fill<R: Row, F: Flow<R::Word>, V: Scratchpad<F::Index, R> + ?Sized>(
    flow: F,
    steps: Range<F::Index>,
    v: &mut V,
    x: Block<R>,
) -> Block<R> {
    flow.repeat(
        steps,
        v,
        x,
        #[inline(always)]
        |v, i, x| {
            let e = entry(x);
            v.store(i, &e);
            block_mix(flow, e)
        },
    )
}

/// Step 3 of scryptROMix, for the given part of `0..N`.
#[inline(always)]
pub fn mix<R: Row, F: Flow<R::Word>, V: Scratchpad<F::Index, R> + ?Sized>(
    flow: F,
    steps: Range<F::Index>,
    nfactor: NFactor,
    v: &mut V,
    x: Block<R>,
) -> Block<R> {
    flow.repeat(
        steps,
        v,
        x,
        #[inline(always)]
        |v, _, x| {
            // Integerify(X) mod N: the low bits of the first word of the last Salsa20 state.
            let j = x[4].heads(nfactor.n() - 1);
            block_mix(flow, v.load_onto(entry(x), j))
        },
    )
}

/// scryptROMix (section 5).
#[inline(always)]
pub fn ro_mix<R: Row, F: Flow<R::Word>, V: Scratchpad<F::Index, R> + ?Sized>(
    flow: F,
    nfactor: NFactor,
    v: &mut V,
    b: Block<R>,
) -> Block<R> {
    let (zero, end) = (Word::lit(0), Word::lit(nfactor.n()));
    let x = fill(flow, zero..end, v, b);
    mix(flow, zero..end, nfactor, v, x)
}

/// Which of a block's 32 words, in the RFC's order, stands at `column` of `row`.
#[inline(always)]
const fn place(row: usize, column: usize) -> usize {
    row / 4 * 16 + diagonal(row % 4, column)
}

/// Step 1 of section 6: `B = PBKDF2(P, S, 1, 128)`. Also gives the password as [`finish`] needs it.
#[inline(always)]
pub fn expand<W: Word, const P: usize, const S: usize>(
    flow: impl Flow<W>,
    password: &[W; P],
    salt: &[W; S],
) -> (Block<Four<W>>, Hmac<W>) {
    let password = Hmac::new(flow, &each(*password, W::swap_bytes));
    let derived = password.pbkdf2::<4>(flow, &each(*salt, W::swap_bytes));
    let mut b = [Four([W::lit(0); 4]); 8];
    for i in 0..32 {
        b[i / 4].0[i % 4] = derived.as_flattened()[place(i / 4, i % 4)].swap_bytes();
    }
    (b, password)
}

/// Step 3 of section 6: `DK = PBKDF2(P, B, 1, 32)`.
#[inline(always)]
pub fn finish<W: Word>(flow: impl Flow<W>, b: Block<Four<W>>, password: Hmac<W>) -> [W; 8] {
    let mut salt = [W::lit(0); 32];
    for i in 0..32 {
        salt[place(i / 4, i % 4)] = b[i / 4].0[i % 4].swap_bytes();
    }
    let [derived] = password.pbkdf2(flow, &salt);
    each(derived, W::swap_bytes)
}

/// scrypt (section 6), with 32 bytes of output. `v` has room for N blocks.
#[inline(always)]
pub fn scrypt<W: Word, F: Flow<W>, const P: usize, const S: usize>(
    flow: F,
    password: &[W; P],
    salt: &[W; S],
    nfactor: NFactor,
    v: &mut (impl Scratchpad<F::Index, Four<W>> + ?Sized),
) -> [W; 8] {
    let (b, password) = expand(flow, password, salt);
    finish(flow, ro_mix(flow, nfactor, v, b), password)
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use crate::Direct;
    use std::vec::Vec;

    fn bytes(words: &[Wrapping<u32>]) -> Vec<u8> {
        words.iter().flat_map(|word| word.0.to_le_bytes()).collect()
    }

    fn scratchpad(nfactor: NFactor) -> Vec<Block<Four<Wrapping<u32>>>> {
        std::vec![[Four([Wrapping(0); 4]); 8]; nfactor.n() as usize]
    }

    fn agrees_with_the_scrypt_crate<const P: usize, const S: usize>(log_n: u8) {
        let password: [_; P] = core::array::from_fn(|i| Wrapping(0x9e37_79b9_u32) << i);
        let salt: [_; S] = core::array::from_fn(|i| Wrapping(0x85eb_ca6b_u32) >> i);
        let mut expected = [0; 32];
        let params = ::scrypt::Params::new(log_n, 1, 1).unwrap();
        ::scrypt::scrypt(&bytes(&password), &bytes(&salt), &params, &mut expected).unwrap();

        let nfactor = NFactor::new(1 << log_n).unwrap();
        let ours = scrypt(Direct, &password, &salt, nfactor, &mut scratchpad(nfactor)[..]);
        assert_eq!(bytes(&ours), expected, "P = {P}, S = {S}, N = 2^{log_n}");
    }

    #[test]
    fn matches_the_first_vector_of_the_rfc() {
        let nfactor = NFactor::new(16).unwrap();
        assert_eq!(
            hex::encode(bytes(&scrypt(Direct, &[], &[], nfactor, &mut scratchpad(nfactor)[..]))),
            "77d6576238657b203b19ca42c18a0497f16b4844e3074ae8dfdffa3fede21442"
        );
    }

    /// HMAC pads a key of 16 words and hashes one of 17.
    #[test]
    fn matches_the_scrypt_crate_at_each_cost_and_key_length() {
        for log_n in 1..=12 {
            agrees_with_the_scrypt_crate::<20, 20>(log_n);
            agrees_with_the_scrypt_crate::<16, 13>(log_n);
            agrees_with_the_scrypt_crate::<17, 15>(log_n);
        }
    }

    #[test]
    fn ro_mix_can_be_run_in_slices() {
        let nfactor = NFactor::new(64).unwrap();
        let (b, _) = expand(Direct, &[Wrapping(1)], &[Wrapping(2)]);
        let whole = ro_mix(Direct, nfactor, &mut scratchpad(nfactor)[..], b);

        let v = &mut scratchpad(nfactor)[..];
        let slices = [(0, 5), (5, 5), (5, 64)].map(|(from, to)| Wrapping(from)..Wrapping(to));
        let filled = slices.iter().fold(b, |x, steps| fill(Direct, steps.clone(), v, x));
        let mixed =
            slices.iter().fold(filled, |x, steps| mix(Direct, steps.clone(), nfactor, v, x));
        assert_eq!(mixed, whole);
    }

    #[test]
    fn a_cost_is_a_power_of_two_above_one() {
        assert_eq!([0, 1, 3, 1000].map(NFactor::new), [None; 4]);
        assert_eq!(NFactor::new(1024), Some(NFactor::LITECOIN));
    }
}
