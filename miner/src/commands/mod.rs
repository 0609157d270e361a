//! One module for each command. Results go to standard output, and the log to standard error.

mod bench;
mod compare;
mod devices;
mod differences;
mod dispatch;
mod genesis;
mod hash;
mod kernels;
mod man;
mod on_device;
mod peer;
mod pool;
mod provenance;
mod rates;
mod rig;
mod solve;
mod tune;

pub use dispatch::run;
