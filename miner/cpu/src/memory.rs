//! Memory for scratchpads and lists.

use memmap2::MmapMut;
use std::io;

/// Zeroed memory for random access, which on huge pages takes few TLB entries and spreads evenly
/// over the caches.
pub fn huge_pages(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    // It is only advice, and everything works without it.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Starts to bring the cache line at the start of `place` near, on processors where stable Rust can.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables, reason = "it does nothing there"))]
pub fn prefetch<T>(place: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it changes no value.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(place).cast());
    }
}

/// The size of a core's level 2 cache, where the processor tells it.
pub fn level_2_cache_bytes() -> Option<u32> {
    #[cfg(target_arch = "x86_64")]
    {
        // SAFETY: every x86-64 processor has this instruction.
        #[allow(unused_unsafe, reason = "Rust 1.89 needs it")]
        let kibibytes = unsafe { std::arch::x86_64::__cpuid(0x8000_0006) }.ecx >> 16;
        Some(kibibytes << 10)
    }
    #[cfg(not(target_arch = "x86_64"))]
    None
}
