//! Hashes as numbers, and the two ways to say how low one must be.

use adit_common::u256::{U256, U256Ext};
use num_bigint::BigUint;
use std::fmt;

/// A hash as a number: its 32 bytes, read least significant first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(U256);

impl Digest {
    /// From the hash's bytes, read as little-endian words.
    pub fn from_words(words: [u32; 8]) -> Self {
        Self(U256::from_limbs(words))
    }

    /// The hash's bytes, read as little-endian words.
    pub fn words(self) -> [u32; 8] {
        self.0.limbs()
    }

    /// The reverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(U256::from_le_bytes(bytes))
    }

    /// The 32 bytes, in the order in which the hash gives them.
    pub fn to_bytes(self) -> [u8; 32] {
        self.0.to_le_bytes()
    }

    /// The most significant word, which is all that a device compares.
    pub fn top(self) -> u32 {
        self.words()[7]
    }

    /// Whether it is at most `target`.
    pub fn meets(self, target: Target) -> bool {
        self.0 <= target.0
    }

    /// The highest difficulty at which this is a share.
    pub fn difficulty(self) -> f64 {
        65535.0 * 2_f64.powi(224) / self.0.as_f64().max(1.0)
    }
}

/// The 32 output bytes in order, as hex.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.to_bytes()))
    }
}

/// The highest hash that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target(U256);

impl Target {
    /// The target of a block: `mantissa × 256^(exponent − 3)`.
    pub fn from_nbits(nbits: u32) -> Self {
        Self::clamped(&(BigUint::from(nbits & 0x007f_ffff) << (8 * (nbits >> 24)) >> 24))
    }

    /// Fails with the reason why a node refuses every block with these nBits.
    pub fn check_nbits(nbits: u32) -> Result<(), &'static str> {
        let [exponent, mantissa @ ..] = nbits.to_be_bytes();
        let leading_zeros = mantissa.iter().take_while(|&&byte| byte == 0).count();
        match usize::from(exponent).saturating_sub(leading_zeros) {
            _ if mantissa[0] >= 0x80 => {
                Err("this target is negative, because its third digit is over 7")
            }
            width if width == 0 || leading_zeros == 3 => {
                Err("this target is zero, so no hash meets it")
            }
            33.. => Err("this target is wider than a hash. The easiest usual one is 207fffff"),
            _ => Ok(()),
        }
    }

    /// The target that `digest` only just meets.
    pub fn of(digest: Digest) -> Self {
        Self(digest.0)
    }

    /// Its 32 bytes, least significant first.
    pub fn to_bytes(self) -> [u8; 32] {
        self.0.to_le_bytes()
    }

    /// The most significant word. No hash with a higher one meets this target.
    pub fn top(self) -> u32 {
        self.0.limbs()[7]
    }

    pub fn difficulty(self) -> Difficulty {
        Difficulty(Digest(self.0).difficulty())
    }

    fn clamped(value: &BigUint) -> Self {
        Self(if value.bits() > 256 { U256::MAX } else { U256::from_big(value) })
    }
}

/// The number in hex, most significant digit first.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.hex())
    }
}

/// A share difficulty on the scale of scrypt pools, where 1 takes about 65,537 hashes.
/// It is finite and above zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Difficulty(f64);

impl Difficulty {
    pub const ONE: Self = Self(1.0);

    pub fn new(value: f64) -> Option<Self> {
        (value.is_finite() && value > 0.0).then_some(Self(value))
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// On a node's scale, 1 takes 65,536 times as many hashes.
    pub fn on_node_scale(self) -> f64 {
        self.0 / 65536.0
    }

    /// `floor(0xffff × 2^224 / difficulty)`. The difficulty counts as the decimal that the pool
    /// wrote, not as the nearest binary fraction.
    pub fn target(self) -> Target {
        // Rust prints the shortest decimal that reads back as the same float, with no exponent.
        let decimal = self.0.to_string();
        let (whole, fraction) = decimal.split_once('.').unwrap_or((&decimal, ""));
        let digits: BigUint = format!("{whole}{fraction}").parse().expect("these are digits");
        let scale = BigUint::from(10_u8).pow(fraction.len() as u32);
        Target::clamped(&((BigUint::from(0xffff_u16) << 224) * scale / digits))
    }

    /// How many hashes one share takes on average.
    pub fn hashes(self) -> f64 {
        (self.0 * (2_f64.powi(32) / 65535.0)).max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(difficulty: f64) -> String {
        Difficulty::new(difficulty).unwrap().target().to_string()
    }

    #[test]
    fn targets_are_exact_under_one_and_over_65536() {
        for (difficulty, start) in [
            (0.01, "0063ff9c"),
            (0.25, "0003fffc"),
            (1.0, "0000ffff"),
            (32.0, "000007fff8"),
            (65536.0, "00000000ffff"),
            (262_144.0, "000000003fffc"),
        ] {
            assert_eq!(target(difficulty), format!("{start:0<64}"), "difficulty {difficulty}");
        }
    }

    #[test]
    fn absurd_difficulties_clamp_or_are_refused() {
        assert_eq!(target(1e-6), "f".repeat(64));
        assert_eq!(target(f64::MIN_POSITIVE), "f".repeat(64));
        assert_eq!(target(f64::MAX), "0".repeat(64));
        assert_eq!([0.0, -1.0, f64::NAN, f64::INFINITY].map(Difficulty::new), [None; 4]);
    }

    #[test]
    fn a_hash_equal_to_the_target_meets_it_and_one_above_does_not() {
        let target = Difficulty::new(100_000.0).unwrap().target();
        let (equal, above) = (Digest(target.0), Digest(target.0 + 1));
        // A higher low word must not outweigh a lower high word.
        let below = Digest((target.0 - (U256::ONE << 192_u32)) | U256::from(u32::MAX));
        assert_eq!([below, equal, above].map(|hash| hash.meets(target)), [true, true, false]);
    }

    #[test]
    fn nbits_of_any_exponent_give_a_target() {
        let target = |nbits| Target::from_nbits(nbits).to_string();
        assert_eq!(target(0x1e0f_fff0), format!("{:0<64}", "00000ffff"));
        assert_eq!(target(0x0212_3456), format!("{:0>64}", "1234"));
        assert_eq!(target(0xff7f_ffff), "f".repeat(64));
    }
}
