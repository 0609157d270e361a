//! The live view of a run, on a terminal. The terminal is restored when this is dropped, and on a panic.

mod view;

use crate::log;
use crate::mining::Rig;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(250);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
const MOST_SAMPLES: usize = 300;

/// Each device's rate, a sample a second. The newest is first.
type History = BTreeMap<usize, VecDeque<f64>>;

pub struct Dashboard {
    terminal: DefaultTerminal,
    history: History,
    last_drawn: Instant,
    last_sampled: Instant,
    /// With the terminal in raw mode, these too have to end the run in good order.
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

impl Dashboard {
    pub fn is_possible() -> bool {
        io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    pub fn open() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = {
            use tokio::signal::unix::{SignalKind, signal};
            [signal(SignalKind::hangup())?, signal(SignalKind::quit())?]
        };
        let (terminal, now) = (ratatui::try_init()?, Instant::now());
        log::capture();
        Ok(Self {
            terminal,
            history: History::new(),
            last_drawn: now,
            last_sampled: now,
            #[cfg(unix)]
            signals,
        })
    }

    /// Takes the keys that have been pressed, and draws.
    pub fn tick(&mut self, rig: &mut Rig) -> io::Result<()> {
        #[cfg(unix)]
        for signal in &mut self.signals {
            if signal
                .poll_recv(&mut std::task::Context::from_waker(std::task::Waker::noop()))
                .is_ready()
            {
                rig.is_quitting = true;
                return Ok(());
            }
        }
        let mut is_due = self.last_drawn.elapsed() >= REDRAW_EVERY;
        while event::poll(Duration::ZERO)? {
            if let Event::Key(key) = event::read()?
                && key.kind == KeyEventKind::Press
            {
                press(key.code, key.modifiers, rig);
            }
            is_due = true;
        }
        if self.last_sampled.elapsed() >= SAMPLE_EVERY {
            self.last_sampled = Instant::now();
            for (&number, device) in &rig.tally.devices {
                let samples = self.history.entry(number).or_default();
                samples.truncate(MOST_SAMPLES - 1);
                samples.push_front(device.rate());
            }
        }
        if is_due {
            self.last_drawn = Instant::now();
            self.terminal.draw(|frame| view::draw(frame, rig, &self.history))?;
        }
        Ok(())
    }
}

fn press(key: KeyCode, modifiers: KeyModifiers, rig: &mut Rig) {
    match key {
        KeyCode::Char('c') if modifiers.contains(KeyModifiers::CONTROL) => rig.is_quitting = true,
        KeyCode::Char('q' | 'Q') => rig.is_quitting = true,
        KeyCode::Char('p' | 'P') => {
            let pauses = !rig.tally.devices.values().all(|device| device.throttle.is_paused());
            rig.tally.devices.values().for_each(|device| device.throttle.set_paused(pauses));
            log::line(if pauses { "Paused" } else { "Resumed" });
        }
        KeyCode::Char('s' | 'S') => {
            match rig.pools.next_up().filter(|&next| !rig.is_active(next)) {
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
        _ => {}
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        // The terminal may be gone, and then there is nothing to restore.
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
        log::release();
    }
}
