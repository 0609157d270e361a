//! The signals that end a run.

use adit_common::stop::Stop;
use adit_common::threads;
use std::io;

/// Sets `stop` at the first [`signal`], for a command that has no runtime of its own. A second signal ends
/// the program at once.
pub fn stop_on_signal(stop: &Stop) -> io::Result<()> {
    let (runtime, stop) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build()?, stop.clone());
    let first = {
        let _inside = runtime.enter();
        signal()?
    };
    threads::spawn("signals", move || {
        runtime.block_on(async {
            first.await;
            stop.set();
            // `timeout` sends its one signal twice: to its child, and to the whole group.
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            if let Ok(second) = signal() {
                second.await;
                std::process::exit(1);
            }
        })
    })?;
    Ok(())
}

/// Ends when the user or the system asks the program to stop, or when its terminal is closed.
/// It listens from the call on.
#[cfg(unix)]
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    use std::task::Poll;
    use tokio::signal::unix::{SignalKind, signal};

    // A write beyond `ulimit -f` then fails as on a full disk, where it would kill the program.
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    // `nohup` starts a program with SIGHUP ignored, and it has to stay so.
    let hangup = (!is_ignored(libc::SIGHUP)).then_some(SignalKind::hangup());
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let mut signals: Vec<_> = kinds.map(signal).collect::<io::Result<_>>()?;
    Ok(std::future::poll_fn(move |context| {
        let has_come = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    }))
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends when the user or the system asks the program to stop, or when its console is closed.
/// It listens from the call on.
#[cfg(windows)]
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    let (mut interrupt, mut terminate, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = close.recv() => {}
        }
    })
}
