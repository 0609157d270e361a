//! Temperatures, power and the battery, from whichever source answers.

mod android;
mod nvml;
mod readings;
mod source;
mod sysfs;

pub use readings::{Battery, Place, Readings, Sensor};
pub use source::{Reader, Source};
