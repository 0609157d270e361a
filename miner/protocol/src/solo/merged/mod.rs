//! Merged mining (AuxPoW): the parent's coinbase commits to a block of each aux chain, so one hash
//! counts for them all.
//!
//! Each aux node has an [`AuxClient`], which waits for no other. The [`Merger`] makes one job of the
//! parent's job and of whatever work those clients have. The invariant of solo mining holds here too.

mod client;
mod merger;
mod tree;

pub use client::AuxClient;
pub use merger::Merger;
