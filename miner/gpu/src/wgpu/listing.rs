//! Asks wgpu what devices an API has.

use super::facts::Facts;
use crate::adapter::{Adapter, Driver, Kind, Limits, shuffles_of};
use crate::backend::Backend;
use crate::interface::Progress;
use adit_common::fault::Fault;
use adit_common::text::printable;
use adit_shaders::Dialect;

pub fn list(api: Backend, progress: Progress) -> Result<Vec<Adapter>, Fault> {
    Ok(adapters(api, progress)?.into_iter().map(|(adapter, _)| adapter).collect())
}

pub fn adapters(api: Backend, progress: Progress) -> Result<Vec<(Adapter, wgpu::Adapter)>, Fault> {
    let backends = match api {
        Backend::Vulkan => wgpu::Backends::VULKAN,
        Backend::Metal => wgpu::Backends::METAL,
        Backend::Dx12 => wgpu::Backends::DX12,
        Backend::Cpu | Backend::OpenCl => unreachable!("{api} does not go through wgpu"),
    };
    progress("loading the driver");
    // Drivers that have not passed Khronos's tests still get their chance at the self-test.
    let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults });
    progress("listing devices");
    let adapters = pollster::block_on(instance.enumerate_adapters(backends));
    if adapters.is_empty() {
        #[cfg(not(target_vendor = "apple"))]
        if api == Backend::Vulkan {
            super::vulkan::check_loader()?;
        }
        return Err(Fault::Driver("no installed driver offers a device".into()));
    }
    let described = |(index, handle)| (describe(api, index, &handle), handle);
    Ok(adapters.into_iter().enumerate().map(described).collect())
}

fn describe(api: Backend, index: usize, handle: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (handle.get_info(), handle.limits());
    let Facts { memory_bytes, compute_units, luid, has_shuffle } =
        facts(api, handle).unwrap_or_default();
    let has_shuffle = has_shuffle
        || handle.features().contains(wgpu::Features::SUBGROUP) && info.subgroup_min_size >= 4;
    Adapter {
        driver: Driver::Wgpu(api),
        index,
        name: printable(&info.name),
        // DirectX 12 lists the cards of all makers together, each once.
        platform: if api == Backend::Vulkan { printable(&info.driver) } else { String::new() },
        driver_version: printable(&format!("{} {}", info.driver, info.driver_info)),
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => Kind::Discrete,
            wgpu::DeviceType::Cpu => Kind::Software,
            _ => Kind::Integrated,
        },
        pci_address: Some(printable(&info.device_pci_bus_id)).filter(|id| !id.is_empty()),
        luid,
        limits: Limits {
            memory_bytes: memory_bytes.filter(|&bytes| bytes > 0),
            buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            worksize: (limits.max_compute_invocations_per_workgroup)
                .min(limits.max_compute_workgroup_size_x),
            compute_units,
            subgroup: Some(info.subgroup_max_size),
        },
        has_compiler: true,
        has_int64: handle.features().contains(wgpu::Features::SHADER_INT64),
        shuffles: shuffles_of(&info.name, has_shuffle),
        dialect: Dialect::Portable,
    }
}

fn facts(api: Backend, handle: &wgpu::Adapter) -> Option<Facts> {
    match api {
        #[cfg(not(target_vendor = "apple"))]
        Backend::Vulkan => super::vulkan::facts(handle),
        #[cfg(windows)]
        Backend::Dx12 => super::dx12::facts(handle),
        #[cfg(target_vendor = "apple")]
        Backend::Metal => super::metal::facts(handle),
        _ => None,
    }
}
