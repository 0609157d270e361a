//! What wgpu does not offer of Vulkan: how large a device is, why there is none, and its other queues.

use super::facts::Facts;
use adit_common::fault::Fault;
use adit_common::text::printable;
use ash::{amd, ext, nv, vk};

/// Fails if the Vulkan loader is not there.
pub fn check_loader() -> Result<(), Fault> {
    // SAFETY: this is the system's loader, which wgpu has just tried to load in the same way.
    unsafe { ash::Entry::load() }.map(drop).map_err(|error| {
        Fault::Driver(format!("the Vulkan loader is missing ({})", printable(&error.to_string())))
    })
}

pub fn facts(adapter: &wgpu::Adapter) -> Option<Facts> {
    // SAFETY: the adapter is only asked for its properties, and nothing of it is destroyed.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, capabilities) =
        (adapter.shared_instance(), adapter.physical_device_capabilities());
    let version = instance.instance_api_version().min(capabilities.properties().api_version);
    let (instance, device) = (instance.raw_instance(), adapter.raw_physical_device());
    if version < vk::API_VERSION_1_1 {
        // SAFETY: the device is one of the instance's.
        let heaps = unsafe { instance.get_physical_device_memory_properties(device) };
        return Some(Facts { memory_bytes: largest_heap(&heaps, None), ..Facts::default() });
    }

    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut memory = vk::PhysicalDeviceMemoryProperties2::default();
    let has_budget = capabilities.supports_extension(ext::memory_budget::NAME);
    if has_budget {
        memory = memory.push_next(&mut budget);
    }
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut radeon = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
    let mut identity = vk::PhysicalDeviceIDProperties::default();
    let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
    let mut properties =
        vk::PhysicalDeviceProperties2::default().push_next(&mut identity).push_next(&mut subgroup);
    if capabilities.supports_extension(nv::shader_sm_builtins::NAME) {
        properties = properties.push_next(&mut nvidia);
    }
    if capabilities.supports_extension(amd::shader_core_properties::NAME) {
        properties = properties.push_next(&mut radeon);
    }
    // SAFETY: both calls are in Vulkan 1.1, and each chained structure's extension is supported.
    unsafe {
        instance.get_physical_device_memory_properties2(device, &mut memory);
        instance.get_physical_device_properties2(device, &mut properties);
    }

    let heaps = memory.memory_properties;
    let arrays = radeon.shader_engine_count * radeon.shader_arrays_per_engine_count;
    let units = nvidia.shader_sm_count + arrays * radeon.compute_units_per_shader_array;
    Some(Facts {
        memory_bytes: largest_heap(&heaps, has_budget.then_some(&budget.heap_budget)),
        compute_units: Some(units).filter(|&units| units > 0),
        luid: (identity.device_luid_valid == vk::TRUE)
            .then(|| u64::from_le_bytes(identity.device_luid)),
        has_shuffle: subgroup.subgroup_size >= 4
            && subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && subgroup.supported_operations.contains(vk::SubgroupFeatureFlags::SHUFFLE),
    })
}

/// The bytes of the largest heap on the device. With `budgets`, only the free ones count.
fn largest_heap(
    heaps: &vk::PhysicalDeviceMemoryProperties,
    budgets: Option<&[u64]>,
) -> Option<u64> {
    let heaps = heaps.memory_heaps_as_slice().iter().enumerate();
    let local = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    local.map(|(i, heap)| budgets.map_or(heap.size, |budgets| budgets[i])).max()
}

/// Opens a GPU on a queue that does no graphics, if it has one. wgpu itself takes the graphics
/// queue, on which an H100 does 6% fewer hashes.
pub fn open_for_compute(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Option<anyhow::Result<(wgpu::Device, wgpu::Queue)>> {
    // SAFETY: nothing of the adapter is destroyed.
    let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) =
        (vulkan.shared_instance().raw_instance(), vulkan.raw_physical_device());
    // SAFETY: the device is one of the instance's.
    let families = unsafe { instance.get_physical_device_queue_family_properties(device) };
    let family = families.iter().position(|family| {
        family.queue_flags & (vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
            == vk::QueueFlags::COMPUTE
    })?;

    let choose: Box<wgpu::hal::vulkan::CreateDeviceCallback<'_>> =
        Box::new(move |device| device.queue_create_infos[0].queue_family_index = family as u32);
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } =
        descriptor;
    // SAFETY: the device is opened from this adapter as the descriptor says. It is given only dispatches
    // and copies, which every compute queue takes, and wgpu fits its barriers to the queue.
    let open = || unsafe {
        let open = vulkan.open_with_callback(
            *required_features,
            required_limits,
            memory_hints,
            Some(choose),
        )?;
        Ok(adapter.create_device_from_hal(open, descriptor)?)
    };
    Some(open())
}
