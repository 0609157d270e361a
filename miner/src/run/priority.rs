//! `--cpu-priority`, on the scale of ccminer and cpuminer-opt: 0 is idle, 2 normal and 5 the highest.

use std::io;

/// The threads and the workers that are started after this call have the priority too.
#[cfg(unix)]
pub fn set(level: u8) -> io::Result<()> {
    let niceness = [19, 5, 0, -1, -10, -15][usize::from(level)];
    // SAFETY: it takes no pointer.
    let result = unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Windows hands a low priority on to the workers, but not a high one. Its real-time class would
/// starve the mouse and the keyboard, so 5 is the same as 4.
#[cfg(windows)]
pub fn set(level: u8) -> io::Result<()> {
    use windows_sys::Win32::System::Threading as windows;

    let class = match level {
        0 => windows::IDLE_PRIORITY_CLASS,
        1 => windows::BELOW_NORMAL_PRIORITY_CLASS,
        2 => windows::NORMAL_PRIORITY_CLASS,
        3 => windows::ABOVE_NORMAL_PRIORITY_CLASS,
        _ => windows::HIGH_PRIORITY_CLASS,
    };
    // SAFETY: the handle of the current process is always valid.
    let result = unsafe { windows::SetPriorityClass(windows::GetCurrentProcess(), class) };
    if result != 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
