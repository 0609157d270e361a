//! The servers behind `adit demo`. They share no hash code with the miner.

mod block;
pub mod exchange;
mod loopback;
pub mod pool;
