//! How a worker process starts and ends on each operating system.

use std::io;
use std::process::{Command, ExitStatus};

/// A command that starts this same program, out of the reach of the terminal's Ctrl-C. That would look
/// like a crash of the worker's driver.
#[cfg(unix)]
pub fn own_program() -> io::Result<Command> {
    use std::os::unix::process::CommandExt;

    let path = std::env::current_exe()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_loader = ["linker", "linker64", "ld.so"].contains(&&*name) || name.starts_with("ld-");
    // After an upgrade has replaced the file, Linux gives a path that does not exist. The running
    // version can still be started through /proc.
    let has_proc = cfg!(any(target_os = "linux", target_os = "android"));
    let mut command =
        Command::new(if has_proc && !path.exists() { "/proc/self/exe".as_ref() } else { &*path });
    command.process_group(0).arg0(std::env::args_os().next().unwrap_or_default());
    if has_proc && is_loader {
        command.args(loader_arguments()?);
    }
    Ok(command)
}

/// What the dynamic loader has taken from the command line: its own flags, and the program's path.
///
/// Where Android forbids an app to execute its files, Termux runs `linker64 /path/to/adit`. The kernel
/// then takes the loader for the executable, and only the kernel keeps the whole command line.
#[cfg(unix)]
fn loader_arguments() -> io::Result<Vec<std::ffi::OsString>> {
    use std::os::unix::ffi::OsStrExt;

    let line = std::fs::read("/proc/self/cmdline")?;
    let all: Vec<_> = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0).collect();
    let taken = all.len().saturating_sub(std::env::args_os().len());
    Ok(all
        .iter()
        .skip(1)
        .take(taken)
        .map(|bytes| std::ffi::OsStr::from_bytes(bytes).into())
        .collect())
}

/// A command that starts this same program with no console, so that it gets no Ctrl-C or Ctrl-Break.
/// Those would look like a crash of the worker's driver.
#[cfg(windows)]
pub fn own_program() -> io::Result<Command> {
    use std::os::windows::process::CommandExt;

    let mut command = Command::new(std::env::current_exe()?);
    command.creation_flags(windows_sys::Win32::System::Threading::DETACHED_PROCESS);
    Ok(command)
}

/// Makes a crash or a missing DLL end the worker at once. Windows would show a dialog and wait.
pub fn suppress_crash_dialogs() {
    #[cfg(windows)]
    {
        use windows_sys::Win32::System::Diagnostics::Debug::{
            SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
        };
        // SAFETY: it takes no pointer.
        unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    }
}

/// Ends the process without the exit handlers of a driver, which may wait for a call that hangs.
pub fn exit() -> ! {
    #[cfg(unix)]
    // SAFETY: `_exit` may be called at any time.
    unsafe {
        libc::_exit(0)
    }
    #[cfg(windows)]
    {
        use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
        // SAFETY: a process may end itself at any time.
        unsafe { TerminateProcess(GetCurrentProcess(), 0) };
        std::process::exit(0)
    }
}

/// What ended a worker.
pub struct Death {
    pub what: String,
    /// Whether a user or the system ended it, so that its driver is not to blame.
    pub is_from_outside: bool,
}

impl Death {
    pub fn of(status: ExitStatus) -> Self {
        let (what, is_from_outside) = cause(status);
        Self { what: format!("{what} with {status}"), is_from_outside }
    }
}

#[cfg(unix)]
fn cause(status: ExitStatus) -> (&'static str, bool) {
    match std::os::unix::process::ExitStatusExt::signal(&status) {
        Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP) => {
            ("its worker was killed", true)
        }
        Some(libc::SIGTRAP | libc::SIGILL) => ("the driver trapped", false),
        Some(libc::SIGABRT) => ("the driver aborted", false),
        Some(_) => ("the driver crashed", false),
        None => ("its worker ended", false),
    }
}

#[cfg(windows)]
fn cause(status: ExitStatus) -> (&'static str, bool) {
    cause_on_windows(status.code().unwrap_or(0) as u32)
}

/// Windows has no signals. Whoever ends a process chooses its exit code, and a crash leaves the code of
/// its exception.
#[cfg(any(windows, test))]
fn cause_on_windows(code: u32) -> (&'static str, bool) {
    const CONTROL_C_EXIT: u32 = 0xc000_013a;
    const SHUTDOWN: u32 = 0x4001_0004;
    const FAIL_FAST: u32 = 0xc000_0409;
    const BREAKPOINT: u32 = 0x8000_0003;
    const ILLEGAL_INSTRUCTION: u32 = 0xc000_001d;
    match code {
        // Task Manager and taskkill give 1, PowerShell's Stop-Process gives -1, and Wine's taskkill 0.
        0 | 1 | u32::MAX | CONTROL_C_EXIT | SHUTDOWN => ("its worker was killed", true),
        BREAKPOINT | ILLEGAL_INSTRUCTION => ("the driver trapped", false),
        // The C library's `abort` gives one of these two.
        3 | FAIL_FAST => ("the driver aborted", false),
        0x8000_0000.. => ("the driver crashed", false),
        _ => ("its worker ended", false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_a_kill_is_told_from_a_crash_by_its_exit_code() {
        let access_violation = 0xc000_0005;
        let from_outside = [1, u32::MAX, 3, access_violation].map(|code| cause_on_windows(code).1);
        assert_eq!(from_outside, [true, true, false, false]);
    }
}
