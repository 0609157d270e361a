//! The two things that a hash of headers provides: devices that scan, and a plain version to check them.

use super::request::{Findings, Output, Scan};
use adit_common::fault::Fault;
use adit_protocol::pow::{Digest, Header};
use std::any::Any;

/// A device that is ready to hash. Scans finish in the order in which they were started.
pub trait Scanner: Any + Send {
    /// The most headers in one scan, which is also the number that runs best.
    fn batch(&self) -> u32;

    /// Queues a scan, and returns without waiting for it.
    fn start(&mut self, scan: &Scan) -> Result<(), Fault>;

    /// Waits for the oldest scan that is not finished yet.
    fn finish(&mut self) -> Result<Findings, Fault>;

    /// Runs one scan while no other is queued.
    fn run(&mut self, scan: &Scan) -> Result<Findings, Fault> {
        self.start(scan)?;
        self.finish()
    }

    /// Measures the bytes a second that a plain copy reads and writes, while no scan is queued.
    fn copy_bandwidth(&mut self) -> Option<f64> {
        None
    }
}

/// The hash in plain integers, one header at a time.
pub trait Reference {
    /// What `header` has come to after the stage `stop_after`, or else its digest.
    fn output(&self, header: Header, stop_after: Option<usize>) -> Output;

    /// How many of Litecoin's hashes take as long as one of these, but at least 1. A costly hash is
    /// checked less often.
    fn relative_cost(&self) -> u32 {
        1
    }

    fn digest(&self, header: Header) -> Digest {
        self.output(header, None).digest()
    }

    /// What any back end has to find in `scan`.
    fn scan(&self, scan: &Scan) -> Findings {
        let mut findings = Findings::default();
        for offset in 0..scan.count() {
            let output = self.output(scan.headers.get(offset), scan.stop_after);
            findings.candidates.extend(scan.accepts(output.digest().top()).then_some(offset));
            findings.outputs.extend(scan.show.contains(&offset).then_some(output));
        }
        findings
    }
}
