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
