//! Spreads scans over the cores.
//!
//! A scan is cut into small tasks on one queue, so a fast core takes more of them than a slow one,
//! and a core that has finished with one scan goes on to the next.

use super::scalar;
use super::simd::ScanTask;
use crate::device::options::MAX_INTERLEAVE;
use crate::hasher::NFactor;
use crate::hasher::{Findings, Scan, Scanner};
use adit_common::fault::Fault;
use adit_common::{text, threads};
use adit_cpu::Isa;
use memmap2::MmapMut;
use std::collections::VecDeque;
use std::num::{NonZeroU16, NonZeroU32};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

/// Litecoin's hashes in a task: a few milliseconds of work, and a multiple of every SIMD width and
/// interleave.
const TASK: u32 = 96;
const TASKS_PER_THREAD: u32 = 2;
const HUGE_PAGE: usize = 2 << 20;

/// How the CPU runs scrypt.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    isa: Isa,
    nfactor: NFactor,
    threads: u16,
    pub interleave: usize,
    /// How much of the memory that it may take is left over.
    spare_bytes: u64,
}

impl Plan {
    /// `bytes` have to hold the scratchpads, and one more for the scalar check of results. Where they
    /// are too few, it takes less interleave, and then fewer threads.
    pub fn new(
        isa: Isa,
        nfactor: NFactor,
        threads: NonZeroU16,
        interleave: Option<NonZeroU32>,
        bytes: u64,
    ) -> Result<Self, Fault> {
        let check = scalar::bytes(nfactor);
        let register = check * hashes_per_register(isa) as u64;
        let registers = bytes.saturating_sub(check) / register;
        if registers == 0 {
            let (needed, bytes, n) =
                (text::bytes(register + check), text::bytes(bytes), nfactor.n());
            return Err(Fault::Driver(format!(
                "at N = {n} it needs {needed} at the least, and may take {bytes}"
            )));
        }
        let threads = registers.min(threads.get().into());
        let requested = interleave
            .filter(|_| isa.is_simd())
            .map_or(usual_interleave(isa), |requested| requested.get() as usize);
        let interleave = requested.min(MAX_INTERLEAVE).min((registers / threads).min(99) as usize);
        let spare_bytes = bytes - threads * interleave as u64 * register;
        Ok(Self { isa, nfactor, threads: threads as u16, interleave, spare_bytes })
    }

    fn in_flight(self) -> usize {
        self.interleave * hashes_per_register(self.isa)
    }

    fn task(self) -> u32 {
        (TASK * NFactor::LITECOIN.n() / self.nfactor.n())
            .max(1)
            .next_multiple_of(self.in_flight() as u32)
    }

    /// The scalar hash brings a scratchpad of its own.
    fn scratch(self) -> usize {
        if self.isa.is_simd() { 128 * self.nfactor.n() as usize * self.in_flight() } else { 0 }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, interleave {}", text::counted(self.threads, "thread"), self.interleave)
    }
}

type Task = (Scan, Sender<Findings>);

/// The CPU as a device. Its threads end when it is dropped.
pub struct CpuScrypt {
    plan: Plan,
    tasks: Sender<Task>,
    /// For each started scan, where each of its tasks starts and will answer.
    pending: VecDeque<Vec<(u32, Receiver<Findings>)>>,
}

impl CpuScrypt {
    /// Where the system refuses some of the threads or their memory, it makes do with the others.
    pub fn spawn(mut plan: Plan) -> Result<Self, Fault> {
        let (tasks, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let spawn_one = |plan: Plan| {
            let (queue, memory) =
                (Arc::clone(&queue), adit_cpu::huge_pages(plan.scratch() + HUGE_PAGE)?);
            threads::spawn("adit-cpu", move || work(plan, &queue, memory))
        };
        spawn_one(plan).map_err(|error| {
            let needed = text::bytes(plan.scratch() as u64);
            Fault::Driver(format!("cannot start a thread with {needed} of memory: {error}"))
        })?;
        plan.threads = 1 + (1..plan.threads).take_while(|_| spawn_one(plan).is_ok()).count() as u16;
        Ok(Self { plan, tasks, pending: VecDeque::new() })
    }

    pub fn plan(&self) -> Plan {
        self.plan
    }
}

fn work(plan: Plan, queue: &Mutex<Receiver<Task>>, mut memory: MmapMut) {
    let start = memory.as_ptr().align_offset(HUGE_PAGE);
    let scratch = &mut memory[start..][..plan.scratch()];

    let next = || queue.lock().ok()?.recv().ok();
    while let Some((scan, answer)) = next() {
        if answer
            .send(plan.isa.run(ScanTask { scan: &scan, interleave: plan.interleave, scratch }))
            .is_err()
        {
            return;
        }
    }
}

impl Scanner for CpuScrypt {
    fn nfactor(&self) -> NFactor {
        self.plan.nfactor
    }

    fn batch(&self) -> u32 {
        u32::from(self.plan.threads) * TASKS_PER_THREAD * self.plan.task()
    }

    fn copy_bandwidth(&mut self) -> Result<f64, Fault> {
        // In all, it is far more than a cache holds, if there is that much to spare.
        let threads = usize::from(self.plan.threads);
        let bytes = self.plan.spare_bytes.min(256 << 20) as usize / threads / 2;
        let copy = || -> io::Result<f64> {
            let mut memory = MmapMut::map_anon(2 * bytes)?;
            memory.fill(1);
            let ((from, to), mut copies) = (memory.split_at_mut(bytes), 0.0);
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(200) {
                std::hint::black_box(&mut *to).copy_from_slice(from);
                copies += 1.0;
            }
            Ok(2.0 * copies * bytes as f64 / start.elapsed().as_secs_f64())
        };
        let total: io::Result<f64> = thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, copy);
            let threads: Vec<_> = (0..threads).map(start).collect::<io::Result<_>>()?;
            threads.into_iter().map(|thread| thread.join().expect("a copy does not panic")).sum()
        });
        total.map_err(|error| Fault::Memory(error.to_string()))
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        let queue = |run: std::ops::Range<u32>| {
            let (start, (answer, answered)) = (run.start, mpsc::channel());
            // If no thread is left to take the task, `finish` finds that out.
            let _ = self.tasks.send((scan.part(run), answer));
            (start, answered)
        };
        self.pending.push_back(scan.runs(self.plan.task()).map(queue).collect());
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

/// In ROMix, each hash takes 128 bits of a register.
fn hashes_per_register(isa: Isa) -> usize {
    isa.registers().map_or(1, |registers| registers.lanes / 4)
}

/// Measured on SSE2 and AVX2, which have 16 registers, and on AVX-512. NEON has not been measured.
fn usual_interleave(isa: Isa) -> usize {
    isa.registers().map_or(1, |registers| if registers.count >= 32 { 4 } else { 3 })
}
