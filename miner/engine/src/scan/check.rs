//! Checks a device's findings against the reference hash.

use super::request::{Findings, Scan};
use super::scanner::{Reference, Scanner};
use adit_common::fault::Fault;
use adit_protocol::pow::{Digest, Header};

/// A hash on which a device and the CPU differ.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("for header {header} {what}")]
pub struct Mismatch {
    pub offset: u32,
    header: Header,
    what: String,
}

impl From<Mismatch> for Fault {
    fn from(mismatch: Mismatch) -> Self {
        Self::Wrong(mismatch.to_string())
    }
}

/// Checks one of the hashes that `scan` shows: its output, and whether it is a candidate.
pub fn one(
    reference: &dyn Reference,
    scan: &Scan,
    found: &Findings,
    offset: u32,
) -> Result<(), Mismatch> {
    let header = scan.headers.get(offset);
    let right = reference.output(header, scan.stop_after);
    let is_candidate = found.candidates.binary_search(&offset).is_ok();
    let what = match found.outputs.get((offset - scan.show.start) as usize) {
        None => "it gave no hash".into(),
        Some(output) if *output != right => format!("it gave {output} where the CPU gives {right}"),
        _ if is_candidate == scan.accepts(right.digest().top()) => return Ok(()),
        _ if is_candidate => "it reported a hash that misses the target".into(),
        _ => "it did not report a hash that meets the target".into(),
    };
    Err(Mismatch { offset, header, what })
}

/// Checks every hash that `scan` shows, up to the first that is wrong.
pub fn shown(reference: &dyn Reference, scan: &Scan, found: &Findings) -> Result<(), Mismatch> {
    scan.show.clone().try_for_each(|offset| one(reference, scan, found, offset))
}

/// Hashes a header that a device has reported as a candidate. It fails if the header is not one.
pub fn candidate(
    reference: &dyn Reference,
    header: Header,
    threshold: u32,
) -> Result<Digest, Fault> {
    let wrong =
        || Fault::Wrong(format!("for header {header} it reported a hash that misses the target"));
    Some(reference.digest(header)).filter(|digest| digest.top() <= threshold).ok_or_else(wrong)
}

/// How many hashes the CPU can check in the time of `count` of Litecoin's, but at least one.
pub fn affordable(reference: &dyn Reference, count: u32) -> u32 {
    (count / reference.relative_cost()).max(1)
}

/// A header whose digest is known from elsewhere, such as a genesis block.
pub struct KnownAnswer {
    /// What the header is called in a message.
    pub name: &'static str,
    pub header: Header,
    pub digest: Digest,
}

impl KnownAnswer {
    pub fn check(&self, found: Digest) -> Result<(), Fault> {
        let Self { name, digest, .. } = self;
        if found == *digest {
            Ok(())
        } else {
            Err(Fault::SelfTest(format!("{name} hashed to {found}, not {digest}")))
        }
    }
}

/// The test that a device has to pass before its work counts.
pub fn self_test(
    reference: &dyn Reference,
    scanner: &mut dyn Scanner,
    known: &KnownAnswer,
) -> Result<(), Fault> {
    // A full batch that ends on the known answer, so that the end of the device's memory is reached. The
    // answer only just meets the threshold.
    let last = scanner.batch() - 1;
    let first = known.header.advanced(last.wrapping_neg());
    let full =
        Scan { show: last..last + 1, ..Scan::showing_all(first, last + 1, known.digest.top()) };
    // A batch that leaves a workgroup partly empty, ends on the last nonce, and is half candidates.
    let count = scanner.batch().min(affordable(reference, 41));
    let part =
        Scan::showing_all(known.header.with_nonce(count.wrapping_neg()), count, u32::MAX / 2);
    // Both are queued at once, as they are in mining.
    scanner.start(&full)?;
    scanner.start(&part)?;
    let findings = [scanner.finish()?, scanner.finish()?];
    findings[0].outputs.iter().try_for_each(|output| known.check(output.digest()))?;
    let mut results = [full, part].into_iter().zip(findings);
    results
        .try_for_each(|(scan, found)| shown(reference, &scan, &found))
        .map_err(|wrong| Fault::SelfTest(wrong.to_string()))
}
