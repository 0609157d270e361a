//! Holds a device's findings against the scalar CPU hash.

use crate::hasher::NFactor;
use crate::hasher::{Findings, Scan, Scanner, Stage};
use crate::scrypt::scalar;
use adit_common::fault::Fault;
use adit_protocol::pow::{GENESIS, Header};

/// The first hash of a scan on which a device and the CPU differ.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("for header {header} {what}")]
pub struct Mismatch {
    pub offset: u32,
    header: Header,
    what: String,
}

/// Checks the hashes that `scan` shows: their outputs, and which of them are candidates.
pub fn shown(scan: &Scan, found: &Findings) -> Result<(), Mismatch> {
    let expected = scalar::scan(&scan.part(scan.show.clone()));
    for ((i, offset), right) in (0..).zip(scan.show.clone()).zip(&expected.outputs) {
        let is_candidate = found.candidates.binary_search(&offset).is_ok();
        let what = match found.outputs.get(i as usize) {
            None => "it gave no hash".into(),
            Some(output) if output != right => {
                format!("it gave {output} where the CPU gives {right}")
            }
            _ if is_candidate == expected.candidates.binary_search(&i).is_ok() => continue,
            _ if is_candidate => "it reported a hash that misses the target".into(),
            _ => "it did not report a hash that meets the target".into(),
        };
        return Err(Mismatch { offset, header: scan.first.advanced(offset), what });
    }
    Ok(())
}

/// How many hashes the CPU checks in the time of `count` of Litecoin's: at least one, and no more.
pub fn affordable(count: u32, nfactor: NFactor) -> u32 {
    (count * NFactor::LITECOIN.n() / nfactor.n()).clamp(1, count)
}

/// What a device has to pass before its work counts.
pub fn self_test(scanner: &mut dyn Scanner) -> Result<(), Fault> {
    let (genesis, nfactor): (Header, _) =
        (GENESIS.0.parse().expect("it is a header"), scanner.nfactor());

    // A full batch that ends on the known answer, so that the last slab is reached, with a
    // threshold that the answer only just meets.
    let last = scanner.batch() - 1;
    let known = Scan {
        nfactor,
        first: genesis.advanced(last.wrapping_neg()),
        count: last + 1,
        threshold: scalar::digest(genesis, nfactor).top(),
        show: last..last + 1,
        until: Stage::Final,
    };
    // A batch that leaves a workgroup part empty, ends on the last nonce, and is half candidates.
    let count = scanner.batch().min(affordable(41, nfactor));
    let part =
        Scan::showing_all(nfactor, genesis.with_nonce(count.wrapping_neg()), count, u32::MAX / 2);

    // Both are queued at once, as they are in mining.
    scanner.start(&known)?;
    scanner.start(&part)?;
    let findings = [scanner.finish()?, scanner.finish()?];
    // At another cost, the scalar hash is the reference, and has to know the answer at this one.
    let answer = match findings[0].outputs.first() {
        Some(output) if nfactor == NFactor::LITECOIN => output.to_string(),
        _ => scalar::digest(genesis, NFactor::LITECOIN).to_string(),
    };
    if answer != GENESIS.1 {
        return Err(Fault::SelfTest(format!(
            "Litecoin's genesis block hashed to {answer}, not {}",
            GENESIS.1
        )));
    }
    let mut results = [known, part].into_iter().zip(findings);
    results
        .try_for_each(|(scan, found)| shown(&scan, &found))
        .map_err(|wrong| Fault::SelfTest(wrong.to_string()))
}
