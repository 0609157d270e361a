//! The live view of a run, on a terminal. The terminal is restored when this is dropped, and on a panic.

pub mod keys;
mod view;

use crate::mining::Rig;
use crate::runtime::AfterRun;
use crate::{log, stderr};
use keys::Key;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{ExecutableCommand, cursor};
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(250);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 300;

/// Each device's rate, a sample a second. The newest is first.
type History = BTreeMap<usize, VecDeque<f64>>;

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
    pub fn tick(&mut self, rig: &mut Rig) {
        #[cfg(unix)]
        if self
            .quit
            .poll_recv(&mut std::task::Context::from_waker(std::task::Waker::noop()))
            .is_ready()
        {
            press(Key::Quit, rig);
        }
        let mut is_due = self.last_drawn.elapsed() >= REDRAW_EVERY;
        while let Some(key) = keys::next() {
            press(key, rig);
            is_due = true;
        }
        if self.last_sampled.elapsed() >= SAMPLE_EVERY {
            self.last_sampled = Instant::now();
            for (&number, device) in &rig.stats.devices {
                let samples = self.history.entry(number).or_default();
                samples.truncate(MAX_SAMPLES - 1);
                samples.push_front(device.rate());
            }
        }
        if is_due && rig.ending.is_none() && stderr::is_drained() {
            self.last_drawn = Instant::now();
            // It fails only when the terminal is gone, and the reader of the keys notices that.
            let _ = self.terminal.draw(|frame| view::draw(frame, rig, &self.history));
        }
    }
}

fn press(key: Key, rig: &mut Rig) {
    match key {
        Key::Quit => rig.ending = Some(AfterRun::Exit),
        Key::Pause => {
            let pauses = !rig.stats.devices.values().all(|device| device.throttle.is_paused());
            rig.stats.devices.values().for_each(|device| device.throttle.set_paused(pauses));
            log::line(if pauses { "Paused" } else { "Resumed" });
        }
        Key::SwitchPool => {
            match rig.pools.next_up(Instant::now()).filter(|&next| !rig.is_active(next)) {
                // The whole order turns, so that the key reaches every pool.
                Some(next) => {
                    let mut order = rig.pools.order.clone();
                    let position = order.iter().position(|&pool| pool == next).unwrap_or(0);
                    order.rotate_left(position);
                    rig.pools.prefer(&order, Instant::now());
                }
                None => log::line("There is no other pool to switch to"),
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
