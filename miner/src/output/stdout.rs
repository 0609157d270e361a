//! Standard output, whose reader may be gone.

use anyhow::Result;
use std::fmt::Display;
use std::io::{self, Write};

/// Whether a write failed because its reader, such as `head`, has seen enough, or because the
/// terminal was closed.
pub fn is_reader_gone(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EIO) {
        use std::os::unix::fs::FileTypeExt;
        // A failing disk gives the same error, but is no character device.
        return std::fs::metadata("/dev/stdout").is_ok_and(|out| out.file_type().is_char_device());
    }
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Prints a line. A reader that has gone is no error, so a command still finishes its work and exits
/// with the true code.
pub fn print(result: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if !is_reader_gone(&error) => Err(error.into()),
        _ => Ok(()),
    }
}
