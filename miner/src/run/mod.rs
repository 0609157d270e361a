//! The main thread of a run that goes on until it is stopped. It joins the engine to the devices, the
//! sockets, the views and the signals.
//!
//! Work flows one way: pool, job, scheduler, device, candidates, CPU check, pool.

mod clients;
mod devices;
mod hours;
mod mine;
mod options;
pub mod priority;
mod shared_engine;
pub mod signal;
pub mod solve;

pub use devices::Setup;
pub use hours::Hours;
pub use mine::{Finished, mine};
pub use options::RunOptions;
