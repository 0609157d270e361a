//! Where text goes: the log to standard error, and results to standard output.

pub mod log;
pub mod stderr;
pub mod stdout;
pub mod subscriber;
