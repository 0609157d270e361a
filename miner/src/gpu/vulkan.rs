//! The little of Vulkan that wgpu does not offer.

use crate::fault::Fault;
use crate::text::printable;
use anyhow::Context;
use ash::{amd, ext, nv, vk};

/// Fails if the Vulkan loader is not there.
pub fn check_loader() -> Result<(), Fault> {
    // SAFETY: this is the system's loader, which wgpu has just tried to load in the same way.
    unsafe { ash::Entry::load() }.map(drop).map_err(|error| {
        Fault::Driver(format!("the Vulkan loader is missing ({})", printable(&error.to_string())))
    })
}

/// The bytes that are free in the device's largest heap, and its compute units if it tells them.
pub fn size(adapter: &wgpu::Adapter) -> Option<(u64, Option<u32>)> {
    // SAFETY: the adapter is only asked for its properties, and nothing of it is destroyed.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, capabilities) =
        (adapter.shared_instance(), adapter.physical_device_capabilities());
    let version = instance.instance_api_version().min(capabilities.properties().api_version);
    if version < vk::API_VERSION_1_1 {
        return None;
    }

    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut memory = vk::PhysicalDeviceMemoryProperties2::default();
    let has_budget = capabilities.supports_extension(ext::memory_budget::NAME);
    if has_budget {
        memory = memory.push_next(&mut budget);
    }
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut radeon = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
    let mut properties = vk::PhysicalDeviceProperties2::default();
    if capabilities.supports_extension(nv::shader_sm_builtins::NAME) {
        properties = properties.push_next(&mut nvidia);
    }
    if capabilities.supports_extension(amd::shader_core_properties::NAME) {
        properties = properties.push_next(&mut radeon);
    }
    let (instance, device) = (instance.raw_instance(), adapter.raw_physical_device());
    // SAFETY: both calls are in Vulkan 1.1, and each chained structure's extension is supported.
    unsafe {
        instance.get_physical_device_memory_properties2(device, &mut memory);
        instance.get_physical_device_properties2(device, &mut properties);
    }

    let heaps = memory.memory_properties;
    let local = heaps.memory_heaps_as_slice().iter().zip(0..);
    let local = local.filter(|(heap, _)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let free =
        local.map(|(heap, i)| if has_budget { budget.heap_budget[i] } else { heap.size }).max()?;
    let arrays = radeon.shader_engine_count * radeon.shader_arrays_per_engine_count;
    let units = nvidia.shader_sm_count + arrays * radeon.compute_units_per_shader_array;
    Some((free, Some(units).filter(|&units| units > 0)))
}

/// Opens a device as wgpu does, but without robust buffer access. With it, NVIDIA's compiler guards
/// each access to the scratchpad and then runs them one after another.
pub fn open_unchecked(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> anyhow::Result<(wgpu::Device, wgpu::Queue)> {
    // SAFETY: nothing of the adapter is destroyed.
    let hal = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }.context("it is not Vulkan")?;
    let wanted = descriptor.required_features;
    let extensions = hal.required_device_extensions(wanted);
    let mut featured = extensions.clone();
    featured.retain(|&name| name != ext::robustness2::NAME);
    let mut features = hal.physical_device_features(&featured, wanted);
    let core = features.get_core().robust_buffer_access(false);
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info =
        vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
    let info = features.add_to_device_create(info).enabled_features(&core);

    // SAFETY: the device is made from this adapter, with queue 0 of family 0 and with what wgpu
    // asks for these features. Only robustness is left out, which `Gpu::submit` does not promise.
    unsafe {
        let raw = hal.shared_instance().raw_instance().create_device(
            hal.raw_physical_device(),
            &info,
            None,
        )?;
        let (limits, hints) = (&descriptor.required_limits, &descriptor.memory_hints);
        let open = hal.device_from_raw(raw, None, &extensions, wanted, limits, hints, 0, 0)?;
        Ok(adapter.create_device_from_hal(open, descriptor)?)
    }
}
