//! Hashes as numbers, and the two ways to say how low one must be.

use num_bigint::BigUint;
use std::fmt;

/// An scrypt hash: a 256-bit number in eight words, least significant first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub [u32; 8]);

impl Digest {
    /// The most significant word, which is all that a device compares.
    pub fn top(self) -> u32 {
        self.0[7]
    }

    pub fn meets(self, target: Target) -> bool {
        self.0.iter().rev().le(target.0.iter().rev())
    }

    /// The highest difficulty at which this is a share.
    pub fn difficulty(self) -> f64 {
        let value =
            self.0.iter().rev().fold(0.0, |high, &word| high * 2_f64.powi(32) + f64::from(word));
        65535.0 * 2_f64.powi(224) / value.max(1.0)
    }
}

/// The 32 output bytes in order, as hex.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0.map(u32::to_le_bytes).as_flattened()))
    }
}

/// The highest hash that counts, with its words in the order of a [`Digest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target([u32; 8]);

impl Target {
    /// The target of a block: `mantissa × 256^(exponent − 3)`.
    pub fn from_nbits(nbits: u32) -> Self {
        Self::clamped(&(BigUint::from(nbits & 0x007f_ffff) << (8 * (nbits >> 24)) >> 24))
    }

    /// The most significant word. No hash with a higher one meets this target.
    pub fn top(self) -> u32 {
        self.0[7]
    }

    pub fn difficulty(self) -> Difficulty {
        Difficulty(Digest(self.0).difficulty())
    }

    fn clamped(value: &BigUint) -> Self {
        let mut words = value.to_u32_digits();
        words.resize(words.len().max(8), 0);
        Self(words.try_into().unwrap_or([u32::MAX; 8]))
    }
}

/// The number in hex, most significant digit first.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().rev().try_for_each(|word| write!(f, "{word:08x}"))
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
        let (equal, mut above, mut below) = (Digest(target.0), Digest(target.0), Digest(target.0));
        above.0[0] += 1;
        // A higher low word must not outweigh a lower high word.
        (below.0[0], below.0[6]) = (u32::MAX, below.0[6] - 1);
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
