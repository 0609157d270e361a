//! scrypt on the CPU and on GPUs.

mod arrangement;
pub mod cpu;
pub mod gpu;
mod pace;
pub mod plan;
pub mod scalar;
mod simd;
