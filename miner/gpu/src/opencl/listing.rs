//! Asks an OpenCL library what devices it has.

use super::api::{self, Status, check};
use super::api::{Calls, Handle, info};
use crate::adapter::Limits;
use crate::adapter::{Adapter, Driver, Kind, shuffles_of};
use crate::interface::Progress;
use adit_common::fault::Fault;
use adit_shaders::Dialect;
use std::ptr::null_mut;

/// A device and its platform.
#[derive(Clone, Copy)]
pub struct Address {
    pub platform: Handle,
    pub device: Handle,
}

pub fn list(library: &str, progress: Progress) -> Result<Vec<Adapter>, Fault> {
    let calls = super::library::load(library, progress)?;
    Ok(devices(&calls, library, progress)?.into_iter().map(|(adapter, _)| adapter).collect())
}

/// The devices of every platform that answers. It fails only if there are none.
pub fn devices(
    calls: &Calls,
    library: &str,
    progress: Progress,
) -> Result<Vec<(Adapter, Address)>, Fault> {
    progress("calling clGetPlatformIDs");
    // SAFETY: `handles` passes an array of the length that it states.
    let platforms = handles("clGetPlatformIDs", |room, ids, count| unsafe {
        (calls.clGetPlatformIDs)(room, ids, count)
    })?;
    let (mut found, mut fault) = (Vec::new(), Fault::Driver("it lists no device".into()));
    for (platform_index, platform) in platforms.into_iter().enumerate() {
        progress("calling clGetDeviceIDs");
        // SAFETY: as above, and the platform is one that the library gave.
        let devices = handles("clGetDeviceIDs", |room, ids, count| unsafe {
            (calls.clGetDeviceIDs)(platform, api::DEVICE_TYPE_ALL, room, ids, count)
        });
        progress("calling clGetDeviceInfo");
        for device in devices.map_err(|error| fault = error).unwrap_or_default() {
            let address = Address { platform, device };
            match describe(calls, address, library, platform_index, found.len()) {
                Ok(adapter) => found.push((adapter, address)),
                Err(error) => fault = error,
            }
        }
    }
    if found.is_empty() { Err(fault) } else { Ok(found) }
}

fn handles(
    call: &str,
    get: impl Fn(u32, *mut Handle, *mut u32) -> Status,
) -> Result<Vec<Handle>, Fault> {
    let mut count = 0;
    check(call, get(0, null_mut(), &raw mut count))?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        check(call, get(count, handles.as_mut_ptr(), null_mut()))?;
    }
    Ok(handles)
}

fn describe(
    calls: &Calls,
    address: Address,
    library: &str,
    platform_index: usize,
    index: usize,
) -> Result<Adapter, Fault> {
    let get = |name| {
        // SAFETY: `info` passes a buffer of the size that it states, and the library gave the handle.
        info("clGetDeviceInfo", |room, value, size| unsafe {
            (calls.clGetDeviceInfo)(address.device, name, room, value, size)
        })
    };
    // SAFETY: as above.
    let platform = info("clGetPlatformInfo", |room, value, size| unsafe {
        (calls.clGetPlatformInfo)(address.platform, api::PLATFORM_NAME, room, value, size)
    })?;
    let extensions = get(api::DEVICE_EXTENSIONS)?;
    let extended =
        |extension, name| extensions.has_word(extension).then(|| get(name).ok()).flatten();

    let kind = if get(api::DEVICE_TYPE)?.value::<u64>() & api::DEVICE_TYPE_CPU != 0 {
        Kind::Software
    } else if get(api::DEVICE_HOST_UNIFIED_MEMORY).is_ok_and(|unified| unified.value::<u32>() == 0)
    {
        Kind::Discrete
    } else {
        Kind::Integrated
    };
    let nvidia = extended("cl_nv_device_attribute_query", api::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    let dialect = if nvidia.is_some_and(|major| major.value::<u32>() >= 5) {
        Dialect::Ptx
    } else if extensions.has_word("cl_amd_media_ops") {
        Dialect::Amd
    } else {
        Dialect::Standard
    };
    let pci_address = extended("cl_khr_pci_bus_info", api::DEVICE_PCI_BUS_INFO_KHR).map(|info| {
        let [domain, bus, device, function]: [u32; 4] = info.value();
        format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    });
    let has_luid = extended("cl_khr_device_uuid", api::DEVICE_LUID_VALID_KHR)
        .is_some_and(|is_valid| is_valid.value::<u32>() != 0);
    let luid = has_luid.then(|| get(api::DEVICE_LUID_KHR).ok()).flatten().map(|luid| luid.value());
    let worksize = usize::min(
        get(api::DEVICE_MAX_WORK_GROUP_SIZE)?.value(),
        get(api::DEVICE_MAX_WORK_ITEM_SIZES)?.value(),
    );
    // An old and a new version of one driver may both be installed, under the same name.
    let numbered_platform = format!("{} {platform_index}", platform.text());
    let versions = [platform, get(api::DRIVER_VERSION)?, get(api::DEVICE_VERSION)?];
    let name = get(api::DEVICE_NAME)?.text();
    let has_shuffle = dialect == Dialect::Ptx
        || extensions.has_word("cl_khr_subgroups")
            && extensions.has_word("cl_khr_subgroup_shuffle");
    Ok(Adapter {
        driver: Driver::OpenCl { library: library.into() },
        index,
        shuffles: shuffles_of(&name, has_shuffle),
        name,
        platform: numbered_platform,
        driver_version: versions.map(|info| info.text()).join(", "),
        kind,
        pci_address,
        luid,
        limits: Limits {
            memory_bytes: Some(get(api::DEVICE_GLOBAL_MEM_SIZE)?.value()),
            buffer_bytes: get(api::DEVICE_MAX_MEM_ALLOC_SIZE)?
                .value::<u64>()
                .min(isize::MAX as u64),
            workgroup_bytes: get(api::DEVICE_LOCAL_MEM_SIZE)?
                .value::<u64>()
                .try_into()
                .unwrap_or(u32::MAX),
            subgroup: None,
            worksize: worksize.try_into().unwrap_or(u32::MAX),
            compute_units: Some(get(api::DEVICE_MAX_COMPUTE_UNITS)?.value())
                .filter(|&units| units > 0),
        },
        has_compiler: get(api::DEVICE_COMPILER_AVAILABLE)?.value::<u32>() != 0,
        has_int64: get(api::DEVICE_PROFILE)?.has_word("FULL_PROFILE")
            || extensions.has_word("cles_khr_int64"),
        dialect,
    })
}
