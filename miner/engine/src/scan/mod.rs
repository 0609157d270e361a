//! What all hashes share that turn an 80-byte header into a digest and look for a low one.
//!
//! Such a hash provides a [`Scanner`] for each kind of device, and a plain [`Reference`] that the CPU
//! checks them against. In return it gets the self-test, a [`Pipeline`], CPU threads and the mining loop.

pub mod check;
mod mining;
mod pipeline;
mod request;
mod scanner;
mod threads;

pub use mining::mine;
pub use pipeline::Pipeline;
pub use request::{Findings, Headers, Output, Scan};
pub use scanner::{Reference, Scanner};
pub use threads::ScanThreads;
