//! Standard error, whose reader may be slow, may stop reading, or may be gone.
//!
//! A short command writes to it directly. A long run calls [`start_writer`], and from then on only a
//! thread of its own waits for the reader, so that mining, the API and signals never do.

use adit_common::threads;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// At the end of a run, a reader is waited for this long.
pub const READER_PATIENCE: Duration = Duration::from_secs(3);
/// With this many bytes waiting for the reader, the queue counts as full.
const MAX_BACKLOG: usize = 1 << 20;
/// The bytes in one write. They are few, so that a slow reader can be told from one that has stopped.
const CHUNK: usize = 4096;

struct Queue {
    has_writer: bool,
    bytes: VecDeque<u8>,
    /// How many bytes there are from the front of the queue up to the last vital one.
    vital_bytes: usize,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    has_writer: false,
    bytes: VecDeque::new(),
    vital_bytes: 0,
    writing_since: None,
});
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
        waiting.vital_bytes = waiting.vital_bytes.saturating_sub(chunk.len());
        waiting.writing_since = Some(Instant::now());
        drop(waiting);
        write_now(&chunk);
        queue().writing_since = None;
        CHANGED.notify_all();
    }
}

fn write_now(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match io::stderr().write(bytes) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            Err(error) if is_temporary(&error) => std::thread::sleep(Duration::from_millis(10)),
            // Mining goes on when nobody reads the log any more.
            _ => return,
        }
    }
}

/// Whether a read or a write may be tried again. Another program may have left the terminal non-blocking.
pub fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock)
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

/// Writes bytes that [`flush`] must not drop as long as the reader still takes anything.
pub fn write_vital(bytes: &[u8]) {
    write(bytes);
    let mut queue = queue();
    queue.vital_bytes = queue.bytes.len();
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

/// Waits until the reader has taken everything, or has stopped reading. What a slow reader has not
/// taken in time is dropped, so that it is not in the way of the last lines.
pub fn flush() {
    let started = Instant::now();
    while !is_drained() {
        let mut queue = queue();
        if queue.writing_since.is_some_and(|since| since.elapsed() > READER_PATIENCE) {
            return;
        } else if started.elapsed() > READER_PATIENCE && queue.vital_bytes == 0 {
            return queue.bytes.clear();
        }
        drop(queue);
        std::thread::sleep(Duration::from_millis(2));
    }
}
