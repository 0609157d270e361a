//! Finds the fastest way to run a hash on a device, and remembers it.

mod growth;
mod handover;
mod saved;
mod search;
mod trial;

pub use growth::{Grown, can_grow, grow};
pub use saved::{Saved, load};
pub use search::{Effort, Tuned, Tuner, is_due};
