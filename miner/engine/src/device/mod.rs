//! Finds the devices, and chooses among them.

mod hardware;
mod inventory;
mod join;
mod select;

pub use hardware::Device;
pub use inventory::{Inventory, Probe};
pub use select::{Choice, Scope, SelectError};
