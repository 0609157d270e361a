//! Jobs and targets, and the three protocols that jobs come by: Stratum, a node's RPC, and Bitecoin's
//! exchange. Each protocol is a state machine that has no socket and is told the time. Input goes in
//! through `handle_*` methods, and output comes out through `poll_*` methods.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

pub mod backoff;
pub mod coins;
pub mod event;
pub mod exchange;
pub mod genesis;
pub mod job;
pub mod pow;
pub mod puzzle;
pub mod round;
pub mod secret;
pub mod solo;
pub mod stratum;
pub mod upstream;
pub mod url;
