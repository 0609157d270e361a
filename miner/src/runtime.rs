//! The main thread of a run that goes on until it is stopped. Connections, signals and the log share
//! it, and each device has a thread of its own.

use crate::device::{Choice, Device, Scope, Settings};
use anyhow::Result;
use std::io;
use std::pin::{Pin, pin};

/// What was done, and whether it ended as the user asked.
pub struct Outcome<T> {
    /// It is `None` if no work was finished.
    pub summary: Option<T>,
    pub result: Result<()>,
}

/// Finds the devices, and then runs `body` with them and with a future that ends on a signal.
pub fn with_devices<T>(
    choice: Choice,
    settings: &Settings,
    body: impl AsyncFnOnce(&[Device], Pin<&mut dyn Future<Output = ()>>) -> Result<Outcome<T>>,
) -> Result<Outcome<T>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut signal, supervision) = (pin!(signal()?), settings.supervision.clone());
        let mut discovery =
            tokio::task::spawn_blocking(move || choice.select(Scope::Best, &supervision));
        tokio::select! {
            devices = &mut discovery => body(&devices??, signal).await,
            () = &mut signal => {
                settings.supervision.stop.set();
                let _ = discovery.await;
                Ok(Outcome { summary: None, result: Ok(()) })
            }
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Ends when the user or the system asks the program to stop. It listens from the call on.
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
