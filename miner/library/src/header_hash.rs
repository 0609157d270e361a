//! The trait for a hash of your own.

use crate::target::{Digest, Header};
use adit_protocol::pow;
use adit_shared::{Direct, Flow, Word};
use std::num::Wrapping;

/// A hash of a block header that is written once, for any kind of [`Word`].
///
/// With a plain integer as the word, [`hash`](Self::hash) computes one hash, which the other machines
/// are checked against. With a SIMD register it computes several. With a traced word it computes nothing,
/// but records a GPU kernel. So it cannot branch on a word, and it has no scratchpad.
///
/// Its digests have to look random. A device that finds no low digest where 40 were to be expected counts
/// as broken.
///
/// `examples/sha256d.rs` in adit's repository is a whole example, and `docs/library.md` walks through it.
pub trait HeaderHash: 'static {
    /// Returns a header and its digest, from a source other than this code. Each device has to reproduce
    /// that digest before it is used.
    fn known_answer() -> (Header, Digest);

    /// Hashes a header. The header's bytes and the digest's are both in little-endian words, so the nonce
    /// is `header[19]`.
    ///
    /// Mark this `#[inline(always)]`, along with every function and closure that it calls. SIMD code that
    /// is not inlined runs about a hundred times slower.
    ///
    /// A Rust `for` loop is unrolled in the kernel. A loop that should stay a loop there goes through
    /// [`Flow::rounds`]. [`Flow::repeat`] is for scratchpads, and is of no use here. Rotate and shift by
    /// 1 to 31 bits only.
    fn hash<W: Word>(flow: impl Flow<W>, header: [W; 20]) -> [W; 8];
}

/// Hashes one header in plain integers, with no device and no check. It is for testing a hash.
pub fn digest<H: HeaderHash>(header: &Header) -> Digest {
    pow::Digest::from_words(digest_words::<H>(pow::Header(*header))).to_bytes()
}

pub(crate) fn digest_words<H: HeaderHash>(header: pow::Header) -> [u32; 8] {
    H::hash(Direct, header.words().map(Wrapping)).map(|word| word.0)
}
