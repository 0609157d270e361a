//! Holds the terminal, redraws it, and acts on keys. The terminal is restored when the dashboard is
//! dropped, and on a panic.

use super::draw::{History, draw};
use super::keys::{self, Key};
use crate::output::{log, stderr};
use crate::views::link::Link;
use adit_engine::run::{AfterRun, Command};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{ExecutableCommand, cursor};
use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::time::{Duration, Instant};
use tracing::info;

const REDRAW_EVERY: Duration = Duration::from_millis(250);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 300;

/// Writes to the terminal through the log's queue, so a terminal that is frozen or closed neither
/// blocks nor fails.
#[derive(Default)]
struct Screen(Vec<u8>);

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr::write(&std::mem::take(&mut self.0));
        Ok(())
    }
}

pub struct Dashboard {
    terminal: Terminal<CrosstermBackend<Screen>>,
    history: History,
    last_drawn: Instant,
    last_sampled: Instant,
    /// With the terminal in raw mode, this signal too has to end the run in good order.
    #[cfg(unix)]
    quit: tokio::signal::unix::Signal,
}

impl Dashboard {
    pub fn is_possible() -> bool {
        io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    pub fn open() -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore_terminal();
                stderr::flush();
                report(panic);
            }));
        });
        let dashboard = Self {
            terminal: Terminal::new(CrosstermBackend::new(Screen::default()))?,
            history: History::new(),
            last_drawn: Instant::now(),
            last_sampled: Instant::now(),
            #[cfg(unix)]
            quit: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::quit())?,
        };
        terminal::enable_raw_mode()?;
        Screen::default().execute(EnterAlternateScreen)?;
        keys::listen()?;
        log::capture();
        Ok(dashboard)
    }

    /// Takes the keys that have been pressed, and draws.
    pub fn tick(&mut self, link: &dyn Link) {
        #[cfg(unix)]
        if self
            .quit
            .poll_recv(&mut std::task::Context::from_waker(std::task::Waker::noop()))
            .is_ready()
        {
            press(Key::Quit, link);
        }
        let mut is_due = self.last_drawn.elapsed() >= REDRAW_EVERY;
        while let Some(key) = keys::next() {
            press(key, link);
            is_due = true;
        }
        let run = link.snapshot();
        if self.last_sampled.elapsed() >= SAMPLE_EVERY {
            self.last_sampled = Instant::now();
            for (&number, device) in &run.stats.devices {
                let samples = self.history.entry(number).or_default();
                samples.truncate(MAX_SAMPLES - 1);
                samples.push_front(device.rate());
            }
        }
        if is_due && run.ending.is_none() && stderr::is_drained() {
            self.last_drawn = Instant::now();
            // It fails only when the terminal is gone, and the reader of the keys notices that.
            let _ = self.terminal.draw(|frame| draw(frame, &run, &self.history));
        }
    }
}

fn press(key: Key, link: &dyn Link) {
    let run = link.snapshot();
    match key {
        Key::Quit => link.send(Command::End(AfterRun::Exit)),
        Key::Pause => {
            let is_paused = !run.stats.devices.values().all(|device| device.throttle.is_paused);
            run.stats
                .devices
                .keys()
                .for_each(|&device| link.send(Command::SetPaused { device, is_paused }));
            info!("{}", if is_paused { "Paused" } else { "Resumed" });
        }
        Key::SwitchPool => {
            match run.pools.next_up(Instant::now()).filter(|&next| !run.is_active(next)) {
                // The whole order is rotated, so that pressing the key again reaches every pool.
                Some(next) => {
                    let mut order = run.pools.order.clone();
                    let position = order.iter().position(|&pool| pool == next).unwrap_or(0);
                    order.rotate_left(position);
                    link.send(Command::PreferPools(
                        order.iter().map(|&pool| run.pools.list[pool].id).collect(),
                    ));
                }
                None => info!("There is no other pool to switch to"),
            }
        }
    }
}

/// The terminal may be gone, and then there is nothing to restore.
fn restore_terminal() {
    let _ = terminal::disable_raw_mode();
    let _ = Screen::default()
        .execute(LeaveAlternateScreen)
        .and_then(|screen| screen.execute(cursor::Show));
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        restore_terminal();
        log::release();
    }
}
