//! Temperatures, power and the battery, from whichever source answers.

mod android;
mod app;
mod batteries;
#[cfg(any(windows, target_os = "macos"))]
mod laptop;
mod nvml;
mod readings;
mod source;
mod sysfs;

pub use app::{AppFeed, AppReport};
pub use readings::{AppState, Battery, Place, Readings, Sensor};
pub use source::{Reader, Source};
