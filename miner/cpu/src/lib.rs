//! The CPU as a device, for any hash: SIMD registers as the words of `adit-shared`, the choice of an
//! instruction set, threads and memory.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[macro_use]
mod define;

mod isa;
mod memory;
#[cfg(target_arch = "aarch64")]
mod neon;
mod parallel;
mod register;
mod task;
mod unrolled;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use isa::{Isa, RegisterFile};
pub use memory::{huge_pages, level_2_cache_bytes, prefetch};
pub use parallel::{Appender, run_in_parallel};
pub use register::Register;
pub use task::SimdTask;
pub use unrolled::Unrolled;
