//! What wgpu does not offer of DirectX 12: how large a device is, and which one it is.

use super::facts::Facts;
use windows::Win32::Graphics::Dxgi::{
    DXGI_MEMORY_SEGMENT_GROUP_LOCAL, DXGI_QUERY_VIDEO_MEMORY_INFO,
};

pub fn facts(adapter: &wgpu::Adapter) -> Option<Facts> {
    // SAFETY: the adapter is only asked for its properties, and nothing of it is destroyed.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() }?;
    let (adapter, mut memory) = (adapter.as_raw(), DXGI_QUERY_VIDEO_MEMORY_INFO::default());
    // SAFETY: every adapter has a node 0, and the pointer is to a whole structure.
    let (description, has_budget) = unsafe {
        let queried = adapter.QueryVideoMemoryInfo(0, DXGI_MEMORY_SEGMENT_GROUP_LOCAL, &mut memory);
        (adapter.GetDesc1().ok()?, queried.is_ok() && memory.Budget > 0)
    };
    let luid = description.AdapterLuid;
    Some(Facts {
        // Past its budget, Windows does not refuse memory but pages it, which is very slow.
        memory_bytes: Some(if has_budget {
            memory.Budget
        } else {
            description.DedicatedVideoMemory as u64
        }),
        luid: Some(u64::from(luid.HighPart as u32) << 32 | u64::from(luid.LowPart)),
        ..Facts::default()
    })
}
