//! The Stratum v1 client. [`session`] is one connection and [`client`] is one session after another.
//! Neither has I/O or a clock of its own: the program gives them both.

pub mod client;
pub mod config;
pub mod message;
pub mod refusal;
pub mod session;
#[cfg(test)]
mod simulation;

pub use config::{Config, Options, Redirects};
