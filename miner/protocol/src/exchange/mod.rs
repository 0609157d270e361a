//! The client of a Bitecoin exchange. [`packet`] is the wire format, and [`session`] is one connection,
//! as a state machine with no I/O and no clock of its own.

mod config;
pub mod packet;
pub mod session;

pub use config::Config;
