//! The servers behind `adit demo` and `adit pool`. They share no hash code with the miner.

pub mod exchange;
mod listener;
pub mod pool;

pub use listener::on_loopback;
