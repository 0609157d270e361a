//! Bitecoin as an algorithm of the engine. `docs/bitecoin.md` explains the game and the method.
//!
//! The solver calls a [`BitecoinDevice`](device::BitecoinDevice), which is the CPU's cores or a
//! GPU. It offers what it finds to the round. The exchange's client sends the round's best bid
//! in time, whatever has become of the devices.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

mod algorithm;
mod cases;
pub mod check;
mod commands;
mod cpu;
pub mod device;
mod gpu;
mod inspect;
mod player;
mod progression;
mod rates;
mod reference;
mod solver;
mod suite;

pub use algorithm::Bitecoin;
pub use solver::differences;
