//! The block header, which is scrypt's password and its salt.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The header of Litecoin's first block and its scrypt hash: the known answer of the self-test.
pub const GENESIS: (&str, &str) = (
    "010000000000000000000000000000000000000000000000000000000000000000000000d9ced4ed1130f7b7\
     faad9be25323ffafa33232a17c3edf6cfd97bee6bafbdd97b9aa8e4ef0ff0f1ecd513f7c",
    "001e67b013726fd7382e9acb69165b4b6316227fb3156b5b414ba6340c050000",
);

/// The 80 bytes that are hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Header(#[serde(with = "hex")] pub [u8; 80]);

impl Header {
    const TIME: usize = 68;
    const NONCE: usize = 76;

    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self(std::array::from_fn(|_| rng.u8(..)))
    }

    pub fn words(&self) -> [u32; 20] {
        bytemuck::cast::<_, [[u8; 4]; 20]>(self.0).map(u32::from_le_bytes)
    }

    pub fn time(&self) -> u32 {
        self.words()[Self::TIME / 4]
    }

    pub fn nbits(&self) -> u32 {
        self.words()[18]
    }

    pub fn nonce(&self) -> u32 {
        self.words()[Self::NONCE / 4]
    }

    pub fn with_nonce(mut self, nonce: u32) -> Self {
        self.0[Self::NONCE..].copy_from_slice(&nonce.to_le_bytes());
        self
    }

    /// The header whose nonce is `offset` later.
    pub fn advanced(self, offset: u32) -> Self {
        self.with_nonce(self.nonce().wrapping_add(offset))
    }

    /// The header that is `count` later, where the time moves on by a second whenever the nonces run out.
    pub fn advanced_with_time(mut self, count: u64) -> Self {
        let place = (u64::from(self.time()) << 32 | u64::from(self.nonce())).wrapping_add(count);
        self.0[Self::TIME..][..4].copy_from_slice(&((place >> 32) as u32).to_le_bytes());
        self.with_nonce(place as u32)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HeaderError {
    #[error("{found:?} at position {position} is not a hex digit")]
    Digit { found: char, position: usize },
    #[error("a header is 160 hex digits (80 bytes), but this has {0}")]
    Length(usize),
}

impl FromStr for Header {
    type Err = HeaderError;

    fn from_str(text: &str) -> Result<Self, HeaderError> {
        let text = text.trim();
        if let Some((found, position)) = text.chars().zip(1..).find(|(c, _)| !c.is_ascii_hexdigit())
        {
            return Err(HeaderError::Digit { found, position });
        }
        hex::FromHex::from_hex(text).map(Self).map_err(|_| HeaderError::Length(text.len()))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
