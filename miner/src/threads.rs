//! Starts threads. The system may refuse one, and that is an error here where it would be a panic.

use std::io;
use std::thread::{Builder, JoinHandle};
use tokio::sync::oneshot;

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

/// Runs blocking `work` on a thread of its own. If the future is dropped, the work goes on unseen.
pub async fn unblock<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    spawn(name, move || drop(sender.send(work())))?;
    result.await.map_err(io::Error::other)
}
