//! Lets an async task wait for blocking work.

use adit_common::threads;
use std::io;
use tokio::sync::oneshot;

/// Runs blocking `work` on a thread of its own. If the future is dropped, the work goes on unseen.
pub async fn unblock<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    threads::spawn(name, move || drop(sender.send(work())))?;
    result.await.map_err(io::Error::other)
}
