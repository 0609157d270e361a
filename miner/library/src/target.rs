//! Headers, digests, and how low a digest has to be.

use adit_protocol::pow;

/// A block header. Its last four bytes are the nonce, least significant first.
pub type Header = [u8; 80];

/// The bytes of a hash, in the order in which the hash gives them. Block explorers show them reversed.
pub type Digest = [u8; 32];

/// The highest digest that counts. As in Bitcoin, a digest is read as a little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(pub(crate) pow::Target);

impl Target {
    /// From the compact form in a header's `nBits` field, such as `0x1d00ffff`. Its sign bit is ignored,
    /// and a value beyond 256 bits counts as the highest there is.
    pub fn from_bits(bits: u32) -> Self {
        Self(pow::Target::from_nbits(bits))
    }

    /// From the number's 32 bytes, least significant first.
    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self(pow::Target::of(pow::Digest::from_bytes(bytes)))
    }

    /// Whether `digest` is at most this target.
    pub fn is_met_by(self, digest: &Digest) -> bool {
        pow::Digest::from_bytes(*digest).meets(self.0)
    }
}

/// A nonce whose hash meets the target. The CPU has computed that hash itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The nonce.
    pub nonce: u32,
    /// The hash of the header with that nonce.
    pub digest: Digest,
}
