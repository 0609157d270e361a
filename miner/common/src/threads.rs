//! Starts threads. The system may refuse one, and that is an error here where it would be a panic.

use std::io;
use std::thread::{Builder, JoinHandle};

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(work).map_err(refused)
}

/// Says in `error` that it was a thread that the system refused.
pub fn refused(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "the system refused another thread: {error}. Raise its limit on processes or on memory"
    ))
}
