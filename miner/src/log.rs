//! The log: one line for each thing that happens, on standard error.

use std::io::Write;

/// Writes a line with the local time before it. Nothing in `message` can start another line.
pub fn line(message: impl std::fmt::Display) {
    let time = jiff::Zoned::now().strftime("%F %T");
    let line = format!("[{time}] {}\n", crate::text::one_line(&message.to_string()));
    // Mining goes on when nobody reads the log any more.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
