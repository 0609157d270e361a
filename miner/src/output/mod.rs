//! Where text goes: the log to standard error, and results to standard output.

#[cfg(windows)]
pub mod console;
pub mod line_file;
pub mod log;
pub mod stderr;
pub mod stdout;
pub mod subscriber;
pub mod traffic;
