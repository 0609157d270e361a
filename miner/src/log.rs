//! The log: one line for each thing that happens, on standard error or in the dashboard.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Mutex, MutexGuard};

const CAPTURED_LINES: usize = 200;

enum Sink {
    Plain,
    Silent,
    Captured(VecDeque<String>),
}

fn sink() -> MutexGuard<'static, Sink> {
    static SINK: Mutex<Sink> = Mutex::new(Sink::Plain);
    SINK.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Writes a line with the local time before it. Nothing in `message` can start another line.
pub fn line(message: impl std::fmt::Display) {
    let time = jiff::Zoned::now().strftime("%F %T");
    let line = format!("[{time}] {}", crate::text::one_line(&message.to_string()));
    match &mut *sink() {
        Sink::Plain => write(&line),
        Sink::Silent => {}
        Sink::Captured(lines) => {
            lines.drain(..(lines.len() + 1).saturating_sub(CAPTURED_LINES));
            lines.push_back(line);
        }
    }
}

fn write(line: &str) {
    // Mining goes on when nobody reads the log any more.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn silence() {
    *sink() = Sink::Silent;
}

/// Keeps the latest lines from here on, instead of writing them.
pub fn capture() {
    *sink() = Sink::Captured(VecDeque::new());
}

pub fn is_captured() -> bool {
    matches!(*sink(), Sink::Captured(_))
}

/// The latest `count` lines that were kept.
pub fn captured(count: usize) -> Vec<String> {
    let Sink::Captured(lines) = &*sink() else { return Vec::new() };
    lines.iter().skip(lines.len().saturating_sub(count)).cloned().collect()
}

/// Writes the lines that were kept, and goes back to writing.
pub fn release() {
    if let Sink::Captured(lines) = std::mem::replace(&mut *sink(), Sink::Plain) {
        lines.iter().for_each(|line| write(line));
    }
}
