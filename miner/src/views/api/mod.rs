//! The servers that let other programs watch a run: cgminer's API, and Prometheus metrics.
//! Both are off unless they are asked for, and on loopback unless they are opened.

mod access;
pub mod commands;
mod config;
mod control;
mod metrics;
mod reports;
mod server;
pub mod wire;

pub use access::Rule;
pub use config::{Api, Config};
pub use control::MAX_POOLS;
pub use server::Servers;
