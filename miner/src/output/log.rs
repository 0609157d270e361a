//! The log: one line for each thing that happens, on standard error or in the dashboard, and
//! also on the page and in the log file. Lines are written with the macros of `tracing`.

use super::line_file::LineFile;
use super::stderr;
use adit_common::text;
use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};

const KEPT_LINES: usize = 200;

enum Sink {
    /// It counts the lines that were left out because the reader had fallen behind.
    Plain {
        left_out: u64,
    },
    Silent,
    Captured {
        latest: VecDeque<String>,
        vital: Vec<String>,
    },
}

fn sink() -> MutexGuard<'static, Sink> {
    static SINK: Mutex<Sink> = Mutex::new(Sink::Plain { left_out: 0 });
    SINK.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Where each line goes besides the sink, even if that is silent.
struct Copies {
    file: Option<LineFile>,
    /// The latest lines, for the page.
    recent: VecDeque<String>,
}

fn copies() -> MutexGuard<'static, Copies> {
    static COPIES: Mutex<Copies> = Mutex::new(Copies { file: None, recent: VecDeque::new() });
    COPIES.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn keep(lines: &mut VecDeque<String>, line: String) {
    lines.drain(..(lines.len() + 1).saturating_sub(KEPT_LINES));
    lines.push_back(line);
}

fn copy(line: &str, write: fn(&LineFile, &str)) {
    let copies = &mut *copies();
    copies.file.iter().for_each(|file| write(file, line));
    keep(&mut copies.recent, line.into());
}

fn stamped(message: impl Display) -> String {
    let time = jiff::Zoned::now().strftime("%F %T");
    format!("[{time}] {}", text::one_line(&message.to_string()))
}

/// Writes a line with the local time before it. Nothing in `message` can start another line.
pub(super) fn line(message: impl Display) {
    let line = stamped(message);
    copy(&line, LineFile::write);
    match &mut *sink() {
        Sink::Plain { left_out } if stderr::is_full() => *left_out += 1,
        Sink::Plain { left_out } => {
            if *left_out > 0 {
                let lines = text::counted(std::mem::take(left_out), "line");
                write(&stamped(format_args!(
                    "The log was not being read, so it lacks {lines} here"
                )));
            }
            write(&line);
        }
        Sink::Silent => {}
        Sink::Captured { latest, .. } => keep(latest, line),
    }
}

/// Writes a line that is the only copy of something, even if the log is silenced or its reader is
/// behind. Under the dashboard, it is written when the dashboard closes.
pub(super) fn vital_line(message: impl Display) {
    let line = stamped(message);
    copy(&line, LineFile::write_vital);
    match &mut *sink() {
        Sink::Captured { vital, .. } => vital.push(line),
        _ => write_vital(&line),
    }
}

/// Writes a line that holds the page's token, even if the log is silenced. The page never shows it, and
/// the log file gets it only if no one else can read that.
pub fn secret_line(message: impl Display) {
    let line = stamped(message);
    copies().file.iter().filter(|file| file.is_private()).for_each(|file| file.write_vital(&line));
    write_vital(&line);
}

/// Writes the program's last words to the log file alone.
pub fn line_in_file(message: impl Display) {
    copies().file.iter().for_each(|file| file.write_vital(&stamped(&message)));
}

/// From now on the log also goes to `file`. The file before it is closed.
pub fn set_file(file: Option<LineFile>) {
    // Its thread may log a failure, so it is not waited for under the lock.
    let before = std::mem::replace(&mut copies().file, file);
    drop(before);
}

/// The latest lines, of which the oldest is first.
pub fn recent() -> Vec<String> {
    copies().recent.iter().cloned().collect()
}

/// Whether a vital line is waiting for the dashboard to close.
pub fn holds_vital_line() -> bool {
    matches!(&*sink(), Sink::Captured { vital, .. } if !vital.is_empty())
}

fn write(line: &str) {
    stderr::write(format!("{line}\n").as_bytes());
}

fn write_vital(line: &str) {
    stderr::write_vital(format!("{line}\n").as_bytes());
}

pub fn silence() {
    *sink() = Sink::Silent;
}

/// Keeps the latest lines from here on, instead of writing them.
pub fn capture() {
    *sink() = Sink::Captured { latest: VecDeque::new(), vital: Vec::new() };
}

pub fn is_captured() -> bool {
    matches!(*sink(), Sink::Captured { .. })
}

/// The latest `count` lines that were kept.
pub fn captured(count: usize) -> Vec<String> {
    let Sink::Captured { latest, .. } = &*sink() else { return Vec::new() };
    latest.iter().skip(latest.len().saturating_sub(count)).cloned().collect()
}

/// Writes the lines that were kept, and goes back to writing.
pub fn release() {
    let before = std::mem::replace(&mut *sink(), Sink::Plain { left_out: 0 });
    if let Sink::Captured { latest, vital } = before {
        latest.iter().for_each(|line| write(line));
        vital.iter().for_each(|line| write_vital(line));
    }
}
