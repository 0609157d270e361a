//! Large Vulkan buffers in dedicated allocations, which wgpu does not make.
//!
//! NVIDIA's driver takes 0.67 s to allocate and free 15 GiB on an H100, but 0.03 s if it is told that each
//! allocation is for one buffer alone.

use ash::vk;
use wgpu::hal::{api, vulkan};

/// wgpu packs smaller buffers into shared allocations, because a driver may grant no more than 4096.
const MIN_BYTES: u64 = 64 << 20;

/// A storage buffer of zeros, which can be copied from and to. It returns `None` where wgpu should make the
/// buffer: if it is small, if the device is not on Vulkan 1.1, or if the driver refuses.
pub fn dedicated_buffer(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    size: u64,
) -> Option<wgpu::Buffer> {
    if !(MIN_BYTES..=device.limits().max_buffer_size).contains(&size) {
        return None;
    }
    // SAFETY: nothing that wgpu has made on the device is destroyed.
    let raw = allocate(&*unsafe { device.as_hal::<api::Vulkan>() }?, size)?;
    let usage =
        wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    // SAFETY: the buffer was made on this device as the descriptor says, and is cleared before any other use.
    let buffer = unsafe { device.create_buffer_from_hal::<api::Vulkan>(raw, &descriptor) };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.clear_buffer(&buffer, 0, None);
    queue.submit([encoder.finish()]);
    Some(buffer)
}

fn allocate(device: &vulkan::Device, size: u64) -> Option<vulkan::Buffer> {
    let (instance, card) = (device.shared_instance(), device.raw_physical_device());
    // SAFETY: the card is one of the instance's.
    let (properties, memory) = unsafe {
        let raw = instance.raw_instance();
        (raw.get_physical_device_properties(card), raw.get_physical_device_memory_properties(card))
    };
    if instance.instance_api_version().min(properties.api_version) < vk::API_VERSION_1_1 {
        return None;
    }

    let (device, usage) = (
        device.raw_device(),
        vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST,
    );
    // SAFETY: the size is within the device's limit. The memory is of a type and size that the buffer asks
    // for, and dedicated allocations are in Vulkan 1.1. wgpu becomes the only owner of both, or else they are
    // destroyed here, unused.
    unsafe {
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        let buffer = device.create_buffer(&info, None).ok()?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let allocation = local_type(&memory, needs.memory_type_bits).and_then(|index| {
            let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let info = info.memory_type_index(index).push_next(&mut dedicated);
            device.allocate_memory(&info, None).ok()
        });
        if let Some(allocation) = allocation {
            if device.bind_buffer_memory(buffer, allocation, 0).is_ok() {
                return Some(vulkan::Buffer::from_raw_managed(buffer, allocation, 0, needs.size));
            }
            device.free_memory(allocation, None);
        }
        device.destroy_buffer(buffer, None);
        None
    }
}

/// The first of the `allowed` memory types that lies on the card and needs no feature. Vulkan lists the
/// plainest first.
fn local_type(memory: &vk::PhysicalDeviceMemoryProperties, allowed: u32) -> Option<u32> {
    use vk::MemoryPropertyFlags as Flags;
    let usual =
        Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let fits = |flags: Flags| flags.contains(Flags::DEVICE_LOCAL) && usual.contains(flags);
    let mut types = (0..).zip(memory.memory_types_as_slice());
    let found = types.find(|(index, kind)| allowed & 1 << index != 0 && fits(kind.property_flags));
    found.map(|(index, _)| index)
}
