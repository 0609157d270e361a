//! Makes an algorithm of the engine out of a [`HeaderHash`](crate::HeaderHash).

mod algorithm;
mod cpu;
mod flow;
mod gpu;

pub use algorithm::Custom;
pub use cpu::Plain;
pub use gpu::MAX_SHOWN;
