//! What wgpu does not offer of Metal: how large a device is.

use super::facts::Facts;
use objc2_metal::MTLDevice;

pub fn facts(adapter: &wgpu::Adapter) -> Option<Facts> {
    // SAFETY: the adapter is only asked for a property, and nothing of it is destroyed.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }?;
    let memory_bytes = Some(adapter.raw_device().recommendedMaxWorkingSetSize());
    Some(Facts { memory_bytes, ..Facts::default() })
}

/// Metal has only one kind of queue, so a device is always opened in wgpu's usual way.
pub fn open_for_compute(
    _: &wgpu::Adapter,
    _: &wgpu::DeviceDescriptor<'_>,
) -> Option<anyhow::Result<(wgpu::Device, wgpu::Queue)>> {
    None
}

/// Metal allocates each buffer by itself already.
pub fn dedicated_buffer(_: &wgpu::Device, _: &wgpu::Queue, _size: u64) -> Option<wgpu::Buffer> {
    None
}
