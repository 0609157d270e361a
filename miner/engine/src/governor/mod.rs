//! Keeps devices from overheating and batteries from draining, by having the devices rest.

mod control;
mod monitor;
mod policy;
mod throttle;

pub use control::start;
pub use monitor::Sensors;
pub use policy::{BATTERY_CUTOFF, Reason};
pub use throttle::{Throttle, ThrottleState, earned_rest};
