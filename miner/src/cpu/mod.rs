//! The CPU back end, and the scalar hash that every other result is checked against.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[macro_use]
pub mod simd;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod arrangement;
pub mod bitecoin;
#[cfg(target_arch = "aarch64")]
mod neon;
pub mod scalar;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod scrypt;
mod threads;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod unrolled;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use bitecoin::CpuBitecoin;
pub use threads::{CpuScrypt, Plan};

use crate::hasher::{Findings, Output, Scan, Stage};
use bitecoin::lanes::{self, Task};
use memmap2::MmapMut;
use std::num::Wrapping;
use std::{fmt, io};

/// The most registers that go through ROMix side by side.
pub const MAX_INTERLEAVE: usize = 4;

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    name: &'static str,
    /// The hashes that one register holds in ROMix.
    parts: usize,
    /// The usual number of registers side by side.
    interleave: usize,
    /// Takes the interleave. Needs the instruction set, and scratch memory for the hashes in flight.
    scan: unsafe fn(&Scan, usize, &mut [u8]) -> Findings,
    /// Needs the instruction set.
    bitecoin: unsafe fn(Task<'_>),
}

impl Isa {
    /// Every name that an instruction set has, on any processor.
    pub const NAMES: [&str; 5] = ["avx512", "avx2", "sse2", "neon", "scalar"];

    /// What this processor has, fastest first.
    pub fn available() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(target_arch = "x86_64")]
        sets.extend(x86::available());
        #[cfg(target_arch = "aarch64")]
        sets.extend(neon::available());
        let bitecoin = lanes::run::<Wrapping<u32>>;
        sets.extend([Self {
            name: "scalar",
            parts: 1,
            interleave: 1,
            scan: |scan, _, _| scalar::scan(scan),
            bitecoin,
        }]);
        sets
    }

    /// Whether it has registers to interleave.
    pub fn is_simd(self) -> bool {
        self.name != "scalar"
    }

    fn scan(self, scan: &Scan, interleave: usize, scratch: &mut [u8]) -> Findings {
        // SAFETY: an `Isa` exists only for an instruction set that was detected.
        unsafe { (self.scan)(scan, interleave, scratch) }
    }

    fn bitecoin(self, task: Task<'_>) {
        // SAFETY: as above.
        unsafe { (self.bitecoin)(task) }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// The findings of `scan`, given what each of its hashes has come to.
fn findings(scan: &Scan, outputs: &[[u32; 32]]) -> Findings {
    let is_candidate =
        |&offset: &u32| scan.until == Stage::Final && outputs[offset as usize][7] <= scan.threshold;
    let shown = |offset| Output(outputs[offset as usize][..scan.until.words()].to_vec());
    Findings {
        candidates: (0..scan.count).filter(is_candidate).collect(),
        outputs: scan.show.clone().map(shown).collect(),
    }
}

/// Zeroed memory for random access, which on huge pages takes few TLB entries and spreads evenly
/// over the caches.
fn huge_pages(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    // It is only advice, and everything works without it.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}
