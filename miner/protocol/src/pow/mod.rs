//! The values of proof of work. Each type owns its byte order.

mod header;
mod target;

pub use header::{GENESIS, Header};
pub use target::{Difficulty, Digest, Target};
