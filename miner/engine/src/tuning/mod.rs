//! Finds the fastest way to run a hash on a device, and remembers it.

mod handover;
mod saved;
mod search;

pub use saved::load;
pub use search::{Effort, Tuned, Tuner, is_due};
