//! A caller's hash on the CPU: in plain integers, and with one hash in each lane of a SIMD register.

use crate::header_hash::{HeaderHash, digest_words};
use adit_cpu::{Isa, Register, SimdTask, Unrolled};
use adit_engine::scan::{Findings, Output, Reference, Scan, ScanThreads};
use adit_engine::settings::Settings;
use adit_protocol::pow::Header;
use std::io;
use std::marker::PhantomData;

/// About a millisecond of work for a hash like SHA-256.
const HASHES_PER_TASK: u32 = 1 << 13;

/// The hash in plain integers.
pub struct Plain<H>(PhantomData<fn() -> H>);

impl<H> Plain<H> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<H: HeaderHash> Reference for Plain<H> {
    fn output(&self, header: Header, _: Option<usize>) -> Output {
        Output(digest_words::<H>(header).into())
    }
}

pub fn spawn<H: HeaderHash>(isa: Isa, settings: &Settings) -> io::Result<ScanThreads> {
    let make_hasher = || Ok(move |scan: &Scan| isa.run(Task::<H>(scan, PhantomData)));
    ScanThreads::spawn(settings.threads.get(), settings.stack_bytes, HASHES_PER_TASK, make_hasher)
}

struct Task<'s, H>(&'s Scan, PhantomData<H>);

impl<H: HeaderHash> SimdTask for Task<'_, H> {
    type Output = Findings;

    #[inline(always)]
    fn run<R: Register>(self) -> Findings {
        let (scan, mut findings, mut headers) = (self.0, Findings::default(), [R::zeroed(); 20]);
        for run in scan.runs(R::LANES as u32) {
            scan.headers.load(run.start, &mut headers);
            let digests = H::hash(Unrolled, headers);
            for (lane, offset) in run.enumerate() {
                if scan.accepts(digests[7].lanes()[lane]) {
                    findings.candidates.push(offset);
                }
                if scan.show.contains(&offset) {
                    findings
                        .outputs
                        .push(Output(digests.iter().map(|word| word.lanes()[lane]).collect()));
                }
            }
        }
        findings
    }

    fn run_scalar(self) -> Findings {
        Plain::<H>::new().scan(self.0)
    }
}
