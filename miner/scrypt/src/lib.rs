//! scrypt as an algorithm of the engine: how it is fitted to a device, launched and checked. Its
//! arithmetic is in `adit-shared`, and its kernels are traced in `adit-shaders`.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

mod algorithm;
mod arrangement;
mod cases;
mod cpu;
mod diagnosis;
mod gap;
pub mod gpu;
mod inspect;
mod pace;
pub mod plan;
mod scalar;
mod simd;
mod stage;
mod suite;
mod survey;

pub use algorithm::Scrypt;
pub use scalar::Scalar;
