//! Small things that every layer of the miner needs: faults, files, text and threads.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

pub mod fault;
pub mod stop;
pub mod store;
pub mod system;
pub mod text;
pub mod threads;
pub mod u256;
