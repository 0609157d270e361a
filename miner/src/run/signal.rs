//! The signals that end a run, and the one that has it read its config again.

use adit_common::stop::Stop;
use adit_common::threads;
use std::io;

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    /// The user or the system asks the program to stop, or its terminal is closed.
    Stop,
    #[cfg_attr(windows, allow(dead_code, reason = "Windows has no SIGHUP"))]
    Reload,
}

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

/// Ends at the first [`Signal::Stop`]. It listens from the call on.
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut signals = Signals::listen()?;
    Ok(async move { _ = signals.next(|| false).await })
}

#[cfg(unix)]
pub struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    hangup: tokio::signal::unix::Signal,
    /// `nohup` starts a program with SIGHUP ignored, and that signal must not end such a program.
    is_under_nohup: bool,
    /// When the program last had a terminal.
    terminal_seen: Option<std::time::Instant>,
}

#[cfg(unix)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        // Listening replaces the handler, so only the first look tells how the program was started.
        static IS_UNDER_NOHUP: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| is_ignored(libc::SIGHUP));
        // A write beyond `ulimit -f` then fails as on a full disk, where it would kill the program.
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        Ok(Self {
            is_under_nohup: *IS_UNDER_NOHUP,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            terminal_seen: None,
        })
    }

    /// With a config, SIGHUP is a [`Signal::Reload`] unless it comes from a terminal that has closed.
    pub async fn next(&mut self, has_config: impl Fn() -> bool) -> Signal {
        use std::time::{Duration, Instant};

        const LOOK_INTERVAL: Duration = Duration::from_secs(1);
        /// A terminal that went longer ago than this is not the sender. The program was disowned.
        const HANGUP_DELAY: Duration = Duration::from_secs(5);
        loop {
            let had_terminal = has_terminal();
            self.terminal_seen = had_terminal.then(Instant::now).or(self.terminal_seen);
            tokio::select! {
                biased;
                _ = self.interrupt.recv() => return Signal::Stop,
                _ = self.terminate.recv() => return Signal::Stop,
                _ = self.hangup.recv() => {}
                () = tokio::time::sleep(LOOK_INTERVAL), if had_terminal => continue,
            }
            let is_recent = |seen: Instant| had_terminal || seen.elapsed() < HANGUP_DELAY;
            let has_closed = self.terminal_seen.is_some_and(is_recent) && !has_terminal();
            if has_config() && !has_closed {
                return Signal::Reload;
            } else if !self.is_under_nohup {
                tracing::info!("Ending because of SIGHUP");
                return Signal::Stop;
            }
        }
    }
}

#[cfg(unix)]
fn has_terminal() -> bool {
    io::IsTerminal::is_terminal(&io::stderr()) || std::fs::File::open("/dev/tty").is_ok()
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

#[cfg(windows)]
pub struct Signals {
    interrupt: tokio::signal::windows::CtrlC,
    terminate: tokio::signal::windows::CtrlBreak,
    close: tokio::signal::windows::CtrlClose,
}

#[cfg(windows)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

        Ok(Self { interrupt: ctrl_c()?, terminate: ctrl_break()?, close: ctrl_close()? })
    }

    pub async fn next(&mut self, _has_config: impl Fn() -> bool) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.close.recv() => {}
        }
        Signal::Stop
    }
}
