//! The machine that the program runs on.

use std::path::PathBuf;
use std::sync::LazyLock;

/// The top of the file system. A test may move it, to make up a phone.
pub fn root() -> PathBuf {
    std::env::var_os("ADIT_SYSTEM_ROOT").unwrap_or("/".into()).into()
}

/// It is also true of a Linux build in a phone's chroot.
pub fn is_android() -> bool {
    cfg!(target_os = "android") || root().join("system/build.prop").exists()
}

/// Kills what is left of the process group that the child `leader` was started in as its first process.
#[cfg(unix)]
pub fn kill_group(leader: u32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}

/// The bytes of the system's memory that could be had without swapping, before the program took any.
pub fn available_memory() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(available_now);
    *BYTES
}

fn available_now() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    system.available_memory().min(limit)
}
