//! The command line and config files, and what they come to.

mod algorithm;
mod commands;
mod compat;
pub mod config;
mod datadir;
mod devices;
mod genesis;
mod given;
mod help;
mod mine;
pub mod pools;
mod process;
mod request;
pub mod save;
mod solo;
mod sources;
mod spelling;
mod usage;
pub mod values;

pub use commands::{
    Bench, Cli, Command, Compare, Demo, Family, Hash, Indices, Kernels, Language, Pool,
};
pub use devices::{WORKER_ARGUMENT, default_limits};
pub use genesis::GenesisFlags;
pub use given::GivenFlags;
pub use help::{OVERVIEW, documented};
pub use mine::Until;
#[cfg(any(test, fuzzing))]
pub use request::definition;
pub use request::{ConfigFiles, Request, RigRequest, parse};
pub use sources::check_usable;
pub use usage::{Usage, explain};
