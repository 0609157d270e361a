//! The program's allocator. When the system refuses memory, Rust would abort with a core dump. This
//! says how much was needed instead, and exits with 1. Memory that adit can do without is mapped
//! directly, and does not come through here.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

pub struct ExitWhenRefused;

fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() { exit(bytes) } else { memory }
}

#[cold]
fn exit(bytes: usize) -> ! {
    // Neither formatting a number nor writing to standard error allocates.
    let (count, unit) = if bytes >= 1 << 20 { (bytes >> 20, "MiB") } else { (bytes, "bytes") };
    let _ = writeln!(
        io::stderr(),
        "adit: out of memory: it needs {count} {unit} more than the system gives it. \
         Raise the system's limit, or lower --memory, -t or --nfactor"
    );
    std::process::exit(1)
}

// SAFETY: each call goes to the system's allocator unchanged, and none unwinds.
unsafe impl GlobalAlloc for ExitWhenRefused {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// glibc sets 64 MiB of addresses aside for each new thread's allocations. Under `ulimit -v`, the few
/// threads that ask the drivers for their devices would leave little for the scratchpads.
pub fn share_one_arena_if_limited() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if adit_common::system::address_space_left() < 16 << 30 {
        // SAFETY: it takes no pointer, and no other thread runs yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}
