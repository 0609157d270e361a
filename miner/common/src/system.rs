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
    let available = match cfg!(target_vendor = "apple") {
        true => available_on_a_mac(system.total_memory(), system.used_memory()),
        false => system.available_memory(),
    };
    available.min(limit).min(address_space_left())
}

/// sysinfo's own figure for a Mac has been 0 (its issue 1620), and now counts what other programs are using.
/// So this takes what Activity Monitor shows as unused. macOS makes room by compressing, so it is never none.
fn available_on_a_mac(total: u64, used: u64) -> u64 {
    total.saturating_sub(used).max(total / 8)
}

/// The operating system's release and its kernel, for a bug report.
pub fn version() -> String {
    let release = sysinfo::System::long_os_version().unwrap_or_default();
    crate::text::printable(&format!("{release}, {}", sysinfo::System::kernel_long_version()))
}

/// The name that the machine gives itself, in lower case.
pub fn host_name() -> Option<String> {
    Some(sysinfo::System::host_name()?.to_lowercase())
}

/// The processor's model, or its architecture if the system does not tell.
pub fn cpu_name() -> String {
    let name = cpu_model().filter(|name| !name.trim().is_empty());
    crate::text::printable(name.as_deref().unwrap_or(std::env::consts::ARCH))
}

/// Saved tunings are filed under this name, so it is not left to sysinfo, which words it otherwise on ARM.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn cpu_model() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.into()))
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn cpu_model() -> Option<String> {
    let mut system = sysinfo::System::new();
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    Some(system.cpus().first()?.brand().into())
}

/// The bytes that the process may still map under `ulimit -v` and `ulimit -d`.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn address_space_left() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let left = |resource, field: &str| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to a whole `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        let used = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        let used_kib: u64 = used.and_then(|kib| kib.trim().parse().ok()).unwrap_or(0);
        #[allow(clippy::useless_conversion, reason = "a limit has 32 bits on some systems")]
        u64::from(limit.rlim_cur).saturating_sub(used_kib << 10)
    };
    left(libc::RLIMIT_AS, "VmSize:").min(left(libc::RLIMIT_DATA, "VmData:"))
}

/// Other systems set no such limit, or do not enforce it.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn address_space_left() -> u64 {
    u64::MAX
}

/// The seconds since 1970 began.
pub fn unix_time() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64)
}

/// Raises the limit on open files towards `wanted`, and returns the limit that then holds.
#[cfg(unix)]
#[allow(clippy::useless_conversion, reason = "a limit has 32 bits on some systems")]
pub fn allow_open_files(wanted: u32) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each pointer is to a whole `rlimit`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_cur.max(wanted.into()).min(limit.rlim_max);
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    limit.rlim_cur.into()
}

/// Windows has no such limit on sockets.
#[cfg(windows)]
pub fn allow_open_files(wanted: u32) -> u64 {
    wanted.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_has_what_is_unused_and_never_nothing() {
        assert_eq!([3, 8, 9].map(|used| available_on_a_mac(8 << 30, used << 30) >> 30), [5, 1, 1]);
    }
}
