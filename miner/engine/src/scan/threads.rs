//! Spreads scans over the CPU's cores.
//!
//! A scan is cut into small tasks on one queue, so a fast core takes more of them than a slow one, and a
//! core that has finished with one scan goes on to the next.

use super::request::{Findings, Scan};
use super::scanner::Scanner;
use adit_common::fault::Fault;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{io, thread};

const TASKS_PER_THREAD: u32 = 2;

/// The CPU as a [`Scanner`]. Its threads end when it is dropped.
pub struct ScanThreads {
    threads: u16,
    hashes_per_task: u32,
    tasks: Sender<(Scan, Sender<Findings>)>,
    /// For each started scan, the offset at which each of its tasks starts, and where that will answer.
    pending: VecDeque<Vec<(u32, Receiver<Findings>)>>,
}

impl ScanThreads {
    /// Starts up to `threads`, each with the hashing function that `make_hasher` returns for it. If the
    /// system refuses some of the threads or their memory, the others do all the work.
    pub fn spawn<H: FnMut(&Scan) -> Findings + Send + 'static>(
        threads: u16,
        stack_bytes: Option<usize>,
        hashes_per_task: u32,
        make_hasher: impl Fn() -> io::Result<H>,
    ) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<(Scan, Sender<Findings>)>();
        let queue = Arc::new(Mutex::new(queue));
        let spawn_one = || {
            let (queue, mut hash) = (Arc::clone(&queue), make_hasher()?);
            let work = move || {
                let next = || queue.lock().ok()?.recv().ok();
                // Nobody waits for an answer once the scanner has been dropped.
                while next().is_some_and(|(scan, answer)| answer.send(hash(&scan)).is_ok()) {}
            };
            let builder = thread::Builder::new().name("adit-cpu".into());
            let builder = stack_bytes.into_iter().fold(builder, thread::Builder::stack_size);
            builder.spawn(work).map_err(adit_common::threads::refused)
        };
        spawn_one()?;
        let threads = 1 + (1..threads).take_while(|_| spawn_one().is_ok()).count() as u16;
        Ok(Self { threads, hashes_per_task, tasks, pending: VecDeque::new() })
    }

    /// How many threads have started.
    pub fn count(&self) -> u16 {
        self.threads
    }
}

impl Scanner for ScanThreads {
    fn batch(&self) -> u32 {
        u32::from(self.threads) * TASKS_PER_THREAD * self.hashes_per_task
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        let queue = |run: Range<u32>| {
            let (start, (answer, answered)) = (run.start, mpsc::channel());
            // If no thread is left to take the task, `finish` finds that out.
            let _ = self.tasks.send((scan.part(run), answer));
            (start, answered)
        };
        self.pending.push_back(scan.runs(self.hashes_per_task).map(queue).collect());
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
