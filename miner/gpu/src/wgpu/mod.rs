//! Vulkan, Metal and DirectX 12, through wgpu.

mod compiler;
#[cfg(not(target_vendor = "apple"))]
mod dedicated;
mod device;
#[cfg(windows)]
mod dx12;
mod facts;
mod listing;
#[cfg(target_vendor = "apple")]
mod metal;
mod pass_counter;
#[cfg(not(target_vendor = "apple"))]
mod vulkan;

pub use device::Device;
pub use listing::list;

#[cfg(target_vendor = "apple")]
use metal::{dedicated_buffer, open_for_compute};
#[cfg(not(target_vendor = "apple"))]
use {dedicated::dedicated_buffer, vulkan::open_for_compute};
