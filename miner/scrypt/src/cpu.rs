//! scrypt on the CPU: how many hashes each thread takes at once, and the memory for them.

use crate::scalar;
use crate::simd::ScanTask;
use adit_common::fault::Fault;
use adit_common::{system, text};
use adit_cpu::Isa;
use adit_engine::options::MAX_INTERLEAVE;
use adit_engine::scan::{Findings, Scan, ScanThreads, Scanner};
use adit_shared::scrypt::NFactor;
use memmap2::MmapMut;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

/// Litecoin's hashes in a task: a few milliseconds of work, and a multiple of every SIMD width and
/// interleave.
const TASK: u32 = 96;
const HUGE_PAGE: usize = 2 << 20;

/// How the CPU runs scrypt.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    isa: Isa,
    nfactor: NFactor,
    threads: u16,
    interleave: usize,
    has_huge_pages: bool,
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
                "at N = {n} it needs at least {needed} of memory, but only {bytes} is allowed"
            )));
        }
        let threads = registers.min(threads.get().into());
        let requested = interleave
            .filter(|_| isa.is_simd())
            .map_or(usual_interleave(isa), |requested| requested.get() as usize);
        let interleave = requested.min(MAX_INTERLEAVE).min((registers / threads).min(99) as usize);
        let spare_bytes = bytes - threads * interleave as u64 * register;
        let threads = threads as u16;
        let plan = Self { isa, nfactor, threads, interleave, has_huge_pages: false, spare_bytes };
        Ok(plan.with_huge_pages().unwrap_or(plan))
    }

    /// The system gives only whole huge pages, so those are taken only where there is memory to spare.
    fn with_huge_pages(self) -> Option<Self> {
        let rounding = self.scratch().next_multiple_of(HUGE_PAGE) - self.scratch();
        let spare_bytes =
            self.spare_bytes.checked_sub(rounding as u64 * u64::from(self.threads))?;
        let has_room_for_check = spare_bytes >= scalar::bytes(self.nfactor);
        has_room_for_check.then_some(Self { has_huge_pages: true, spare_bytes, ..self })
    }

    fn in_flight(self) -> usize {
        self.interleave * hashes_per_register(self.isa)
    }

    fn task(self) -> u32 {
        // Below N = 32, PBKDF2 takes most of the time, so a smaller N makes a hash little cheaper.
        (TASK * NFactor::LITECOIN.n() / self.nfactor.n().max(32))
            .max(1)
            .next_multiple_of(self.in_flight() as u32)
    }

    /// The scalar hash brings a scratchpad of its own.
    fn scratch(self) -> usize {
        if self.isa.is_simd() { 128 * self.nfactor.n() as usize * self.in_flight() } else { 0 }
    }

    /// Maps one thread's scratchpads, and returns where they start.
    fn map_scratch(self) -> io::Result<(MmapMut, usize)> {
        if !self.has_huge_pages {
            return Ok((MmapMut::map_anon(self.scratch())?, 0));
        }
        let memory = adit_cpu::huge_pages(self.scratch().next_multiple_of(HUGE_PAGE) + HUGE_PAGE)?;
        let start = memory.as_ptr().align_offset(HUGE_PAGE);
        Ok((memory, start))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, interleave {}", text::counted(self.threads, "thread"), self.interleave)
    }
}

/// The memory that the CPU may take, given the `requested` bytes.
///
/// By default that is half of what is free, and one more scratchpad for the check of results. Where half
/// is too little for a single hash, it is more.
pub fn memory_budget(nfactor: NFactor, requested: Option<u64>) -> u64 {
    let hash = scalar::bytes(nfactor);
    let half_of = |memory: u64| (memory / 2).max(hash).saturating_add(hash).min(memory);
    match requested {
        Some(bytes) => bytes.min(half_of(system::address_space_left())),
        None => half_of(system::available_memory()),
    }
}

pub struct CpuScrypt {
    plan: Plan,
    threads: ScanThreads,
}

impl CpuScrypt {
    pub fn spawn(mut plan: Plan, stack_bytes: Option<usize>) -> Result<Self, Fault> {
        let make_hasher = || {
            let (mut memory, start) = plan.map_scratch()?;
            Ok(move |scan: &Scan| {
                let Plan { isa, nfactor, interleave, .. } = plan;
                isa.run(ScanTask {
                    nfactor,
                    scan,
                    interleave,
                    scratch: &mut memory[start..][..plan.scratch()],
                })
            })
        };
        let threads = ScanThreads::spawn(plan.threads, stack_bytes, plan.task(), make_hasher)
            .map_err(|error| {
                let needed = text::bytes(plan.scratch() as u64);
                Fault::Driver(format!("cannot start a thread with {needed} of memory: {error}"))
            })?;
        plan.threads = threads.count();
        Ok(Self { plan, threads })
    }

    pub fn plan(&self) -> Plan {
        self.plan
    }
}

impl Scanner for CpuScrypt {
    fn batch(&self) -> u32 {
        self.threads.batch()
    }

    fn copy_bandwidth(&mut self) -> Option<f64> {
        // Together the threads copy far more than a cache holds, if that much memory is spare.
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
        total.ok()
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        self.threads.start(scan)
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        self.threads.finish()
    }
}

/// In ROMix, each hash takes 128 bits of a register.
fn hashes_per_register(isa: Isa) -> usize {
    isa.registers().map_or(1, |registers| registers.lanes / 4)
}

/// 4 arranges the hashes by words, which is the faster way with 32 registers. NEON has not been measured.
///
/// With 16 registers it gains a tenth on a Zen 5, whose cache holds the larger scratchpads. On a Zen 3, with
/// half that cache, it gains nothing, and its long loop loses a tenth at some addresses in the code.
fn usual_interleave(isa: Isa) -> usize {
    let has_large_cache = adit_cpu::level_2_cache_bytes().is_some_and(|bytes| bytes >= 1 << 20);
    isa.registers()
        .map_or(1, |registers| if registers.count >= 32 || has_large_cache { 4 } else { 3 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;
    use adit_engine::scan::Reference;
    use adit_protocol::pow::Header;

    #[test]
    fn memory_that_goes_into_huge_pages_is_no_longer_spare() {
        for isa in Isa::available().into_iter().filter(|isa| isa.is_simd()) {
            let (threads, interleave) = (NonZeroU16::new(16).unwrap(), NonZeroU32::new(1));
            let plan = |bytes| Plan::new(isa, NFactor::LITECOIN, threads, interleave, bytes);
            let (roomy, tight) = (plan(41 << 20).unwrap(), plan(32 << 20).unwrap());
            assert_eq!((roomy.has_huge_pages, roomy.spare_bytes), (true, 9 << 20), "{isa}");
            assert!(!tight.has_huge_pages, "{isa}");
        }
    }

    #[test]
    fn every_instruction_set_and_interleave_hashes_as_the_scalar_code_does() {
        // 37 hashes leave a remainder in every arrangement.
        let scan = Scan::showing_all(Header([0xa5; 80]), 37, u32::MAX / 2);
        let nfactor = NFactor::try_from(5).unwrap();
        let expected = Scalar(nfactor).scan(&scan);
        for isa in Isa::available().into_iter().filter(|isa| isa.is_simd()) {
            for interleave in 1..=MAX_INTERLEAVE {
                let requested = NonZeroU32::new(interleave as u32);
                let plan = Plan::new(isa, nfactor, NonZeroU16::MIN, requested, 1 << 30).unwrap();
                assert_eq!(plan.interleave, interleave);
                let mut cpu = CpuScrypt::spawn(plan, None).unwrap();
                cpu.start(&scan).unwrap();
                assert_eq!(cpu.finish().unwrap(), expected, "{isa}, interleave {interleave}");
            }
        }
    }
}
