//! Where GPU drivers run: in the calling process, or each in a worker process.
//!
//! Drivers abort in their compilers, trap while listing devices, and hang. In a worker, that costs only
//! the worker, so the `adit` program loads no driver itself. It reads sensors in workers too.

mod host;
mod message;
mod process;
mod remote;
mod serve;
mod stderr_tail;
mod worker;

pub use host::{DriverHost, Isolation};
pub use process::own_program;
pub use serve::serve;
