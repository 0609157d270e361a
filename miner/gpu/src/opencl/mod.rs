//! OpenCL, through a library that is opened at run time. It needs only version 1.1, embedded profile.

pub mod api;
mod device;
pub mod library;
pub mod listing;
pub mod search;

pub use device::Device;
pub use listing::list;
