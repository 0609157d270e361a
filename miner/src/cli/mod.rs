//! The command line and config files, and what they come to.

mod algorithm;
mod commands;
mod compat;
pub mod config;
mod devices;
mod help;
mod mine;
pub mod pools;
mod request;
mod sources;
mod spelling;
mod usage;
mod values;

pub use commands::{Bench, Command, Compare, Demo, Family, Hash, Indices, Kernels, Language};
pub use devices::WORKER_ARGUMENT;
pub use help::{OVERVIEW, documented};
pub use mine::{Mine, Until};
#[cfg(any(test, fuzzing))]
pub use request::definition;
pub use request::{Request, parse};
pub use usage::{Usage, explain};
