//! Standard error, whose reader may be slow, may stop reading, or may be gone.
//!
//! A short command writes to it directly. A long run calls [`start_writer`], and from then on only a
//! thread of its own waits for the reader, so that mining, the API and signals never do.

use crate::threads;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A reader that takes nothing for this long is not waited for at the end of a run.
pub const READER_PATIENCE: Duration = Duration::from_secs(3);
/// With this many bytes waiting for the reader, the queue counts as full.
const MAX_BACKLOG: usize = 1 << 20;
/// The bytes in one write. They are few, so that a slow reader can be told from one that has stopped.
const CHUNK: usize = 4096;

struct Queue {
    has_writer: bool,
    bytes: VecDeque<u8>,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { has_writer: false, bytes: VecDeque::new(), writing_since: None });
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes every later [`write`] return at once.
pub fn start_writer() -> io::Result<()> {
    let mut queue = queue();
    if !queue.has_writer {
        threads::spawn("log", write_queue)?;
        queue.has_writer = true;
    }
    Ok(())
}

fn write_queue() {
    loop {
        let waited = CHANGED.wait_while(queue(), |queue| queue.bytes.is_empty());
        let mut waiting = waited.unwrap_or_else(PoisonError::into_inner);
        // A write ends with a whole line where it can, so that no line is seen in halves.
        let longest = waiting.bytes.len().min(CHUNK);
        let last_newline = waiting.bytes.range(..longest).rposition(|&byte| byte == b'\n');
        let chunk =
            Vec::from_iter(waiting.bytes.drain(..last_newline.map_or(longest, |at| at + 1)));
        waiting.writing_since = Some(Instant::now());
        drop(waiting);
        write_now(&chunk);
        queue().writing_since = None;
        CHANGED.notify_all();
    }
}

fn write_now(bytes: &[u8]) {
    // Mining goes on when nobody reads the log any more.
    let _ = io::stderr().write_all(bytes);
}

pub fn write(bytes: &[u8]) {
    let mut queue = queue();
    if queue.has_writer {
        queue.bytes.extend(bytes);
        CHANGED.notify_all();
    } else {
        write_now(bytes);
    }
}

/// Whether the reader is so far behind that only what must not be lost should still be written.
pub fn is_full() -> bool {
    queue().bytes.len() >= MAX_BACKLOG
}

/// Whether the reader has taken everything.
pub fn is_drained() -> bool {
    let queue = queue();
    queue.bytes.is_empty() && queue.writing_since.is_none()
}

/// Waits until the reader has taken everything, or has stopped reading.
pub fn flush() {
    let is_stuck = || queue().writing_since.is_some_and(|since| since.elapsed() > READER_PATIENCE);
    while !is_drained() && !is_stuck() {
        std::thread::sleep(Duration::from_millis(2));
    }
}
