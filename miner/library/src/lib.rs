//! Hashes 80-byte block headers on any GPU or CPU, with scrypt or with a hash of your own.
//!
//! ```
//! use adit_hash::{Drivers, Hasher, NFactor, Target};
//!
//! let device = Drivers::in_process().best_device();
//! let mut hasher = Hasher::scrypt(&device, NFactor::LITECOIN)?;
//!
//! let digests = hasher.hash(&[[0; 80], [1; 80]])?;
//! assert_ne!(digests[0], digests[1]);
//!
//! // About one hash in 256 meets this target.
//! let target = Target::from_bits(0x2000_ffff);
//! let found = hasher.scan(&[0; 80], 0..=9999, target)?.expect("some nonce meets it");
//! assert!(target.is_met_by(&found.digest));
//! # Ok::<(), adit_hash::Error>(())
//! ```
//!
//! 1. [`Drivers`] says where GPU drivers run, and lists the devices.
//! 2. A [`Hasher`] opens one [`Device`] for one hash. The device has to pass a self-test first, and the
//!    CPU checks its results from then on.
//! 3. [`HeaderHash`] is the trait for a hash of your own. You write it once, and it runs on SIMD
//!    registers, Vulkan, Metal, DirectX 12 and OpenCL.
//!
//! The library itself prints nothing, writes no file, opens no connection and installs no signal handler.
//! It reports fallbacks and driver calls as [`tracing`](https://docs.rs/tracing) events. A GPU driver may
//! keep a cache of compiled kernels, and one in your own process may do any of those things.

mod custom;
mod device;
mod drivers;
mod error;
mod hasher;
mod header_hash;
mod session;
mod target;

#[doc(inline)]
pub use adit_gpu::Backend;
pub use adit_shared::scrypt::NFactor;
pub use adit_shared::{Flow, Lanes, State, Word};
pub use device::Device;
pub use drivers::Drivers;
pub use error::Error;
pub use hasher::Hasher;
pub use header_hash::{HeaderHash, digest};
pub use target::{Digest, Found, Header, Target};
