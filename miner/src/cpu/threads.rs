//! Spreads scans over the cores.
//!
//! A scan is cut into small tasks on one queue, so a fast core takes more of them than a slow one,
//! and a core that has finished with one scan goes on to the next.

use super::{Isa, MOST_IN_FLIGHT};
use crate::fault::Fault;
use crate::hasher::{Findings, Hasher, Scan};
use adit_shared::scrypt::Cost;
use memmap2::MmapMut;
use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{io, thread};

/// Hashes in a task: a few milliseconds of work, and a multiple of every SIMD width and chain count.
const TASK: u32 = 96;
const TASKS_PER_THREAD: u32 = 2;

const SCRATCH: usize = MOST_IN_FLIGHT * 128 * Cost::LITECOIN.get() as usize;
const HUGE_PAGE: usize = 2 << 20;

type Task = (Scan, Sender<Findings>);

/// The CPU as a device. Its threads end when it is dropped.
pub struct Threads {
    count: NonZeroU16,
    tasks: Sender<Task>,
    /// For each started scan, where each of its tasks starts and will answer.
    pending: VecDeque<Vec<(u32, Receiver<Findings>)>>,
}

impl Threads {
    pub fn spawn(isa: Isa, count: NonZeroU16) -> Result<Self, Fault> {
        let (tasks, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let spawn_one = |_| -> io::Result<()> {
            let (queue, memory) = (Arc::clone(&queue), super::huge_pages(SCRATCH + HUGE_PAGE)?);
            thread::Builder::new()
                .name("adit-cpu".into())
                .spawn(move || work(isa, &queue, memory))?;
            Ok(())
        };
        (0..count.get())
            .try_for_each(spawn_one)
            .map_err(|error| Fault::Driver(format!("cannot start {count} threads: {error}")))?;
        Ok(Self { count, tasks, pending: VecDeque::new() })
    }
}

fn work(isa: Isa, queue: &Mutex<Receiver<Task>>, mut memory: MmapMut) {
    let start = memory.as_ptr().align_offset(HUGE_PAGE);
    let scratch = &mut memory[start..][..SCRATCH];

    let next = || queue.lock().ok()?.recv().ok();
    while let Some((scan, answer)) = next() {
        if answer.send(isa.scan(&scan, scratch)).is_err() {
            return;
        }
    }
}

impl Hasher for Threads {
    fn batch(&self) -> u32 {
        u32::from(self.count.get()) * TASKS_PER_THREAD * TASK
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        let queue = |run: std::ops::Range<u32>| {
            let (start, (answer, answered)) = (run.start, mpsc::channel());
            // If no thread is left to take the task, `finish` finds that out.
            let _ = self.tasks.send((scan.part(run), answer));
            (start, answered)
        };
        self.pending.push_back(scan.runs(TASK).map(queue).collect());
        Ok(())
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let tasks = self.pending.pop_front().expect("a scan was started");
        // Waiting for the last task first wakes this thread once, not once for each task.
        let answer = |(start, answered): &(u32, Receiver<_>)| Some((*start, answered.recv().ok()?));
        let parts: Option<Vec<_>> = tasks.iter().rev().map(answer).collect();
        let parts = parts.ok_or_else(|| Fault::Driver("a hashing thread has ended".into()))?;
        let mut findings = Findings::default();
        parts.into_iter().rev().for_each(|(start, part)| findings.append(start, part));
        Ok(findings)
    }
}
