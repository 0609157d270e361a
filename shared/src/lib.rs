//! The hash arithmetic of adit, and the only copy of it.
//!
//! Every function is generic over what a 32-bit [`Word`] is, and that choice picks the machine:
//! `Wrapping<u32>` computes one hash, a SIMD register computes several, and a traced value records
//! a GPU kernel.
//!
//! Everything is `#[inline(always)]`, closures included, and loops are plain `for` loops. A SIMD
//! caller enables its instruction set on one outer function, and any code that is left outside that
//! function runs about a hundred times slower.
//!
//! ```
//! use adit_shared::{Direct, Four, scrypt::{self, NFactor}};
//! use core::num::Wrapping;
//!
//! // The first vector of RFC 7914, section 12: no password, no salt, N = 16.
//! let mut v = [[Four([Wrapping(0); 4]); 8]; 16];
//! let key = scrypt::scrypt(Direct, &[], &[], NFactor::new(16).unwrap(), &mut v[..]);
//! assert_eq!(key[0].0.to_le_bytes(), [0x77, 0xd6, 0x57, 0x62]);
//! ```

#![no_std]
#![forbid(unsafe_code)]

pub mod bitecoin;
mod flow;
mod nfactor;
#[doc(hidden)]
pub mod own_pace;
mod pbkdf2;
mod row;
mod salsa;
pub mod scrypt;
mod sha256;
mod word;

pub use flow::{Direct, Flow, State};
pub use pbkdf2::Hmac;
pub use row::{Four, Many, Row};
pub use word::{Lanes, Limb, Word};
