//! Bitecoin's part of `compare`: the hash on random and edge inputs, and then the solver's kernels.

use super::{Compared, Difference};
use crate::bitecoin::BitecoinDevice;
use crate::bitecoin::check::{self, Failure, Mismatch};
use crate::bitecoin::device::Run;
use crate::device::Bitecoin;
use adit_common::fault::Fault;
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use serde_json::json;

impl Compared for Bitecoin {
    fn examine(device: &mut Self::Open, seed: u64) -> Result<Result<usize, Difference>, Fault> {
        match examine(device, &mut fastrand::Rng::with_seed(seed)) {
            Ok(results) => Ok(Ok(results)),
            Err(Failure::Fault(fault)) => Err(fault),
            Err(Failure::Mismatch(mismatch)) => {
                let Mismatch { stage, input, expected, actual } = &*mismatch;
                Ok(Err(Difference {
                    text: format!(
                        "the first stage that differs is {stage}.\nFor {input}\n{mismatch}"
                    ),
                    json: json!({ "stage": stage, "order": input, "expected": { "output": expected }, "actual": { "output": actual } }),
                }))
            }
        }
    }
}

fn examine(device: &mut dyn BitecoinDevice, rng: &mut fastrand::Rng) -> Result<usize, Failure> {
    let mut hashes = 0;
    for multiplier in [STANDARD_MULTIPLIER, rng.u128(..), u128::MAX, 1, 0] {
        // Each remainder of an unrolled loop, and counts that leave a register or a workgroup part empty.
        for (steps, count) in [(0, 1), (1, 17), (2, 2), (7, 47), (16, 300), (101, 9)] {
            let hash =
                Hash::new(rng.u64(..), rng.u64(..), &rng.u64(..).to_le_bytes(), multiplier, steps);
            hashes += check_run(
                device,
                Run { hash, first: rng.u32(..=u32::MAX - count), count, show: 0..count },
            )?;
        }
    }
    // A carry out of every limb, the last index, and more steps than one launch takes.
    let hash =
        Hash { origin: [0, !0, !0, !0, !0, !0, !0, !0], ..Hash::unseeded(u128::MAX, 70_001) };
    hashes += check_run(device, Run { hash, first: u32::MAX - 2, count: 3, show: 0..3 })?;
    for multiplier in [STANDARD_MULTIPLIER, rng.u128(1 << 127..)] {
        let hash = Hash::new(rng.u64(..), rng.u64(..), b"", multiplier, rng.u32(16..32));
        check::search(device, hash, rng.u32(1..))?;
    }
    Ok(hashes)
}

/// A run that fails is narrowed to the fewest steps, and then the fewest hashes, that still do.
fn check_run(device: &mut dyn BitecoinDevice, mut run: Run) -> Result<usize, Failure> {
    let mut failure = match check::hashes(device, &run) {
        Err(failure @ Failure::Mismatch(_)) => failure,
        result => return result.map(|hashes| hashes.len()),
    };
    let smaller: [fn(&Run, u32) -> Run; 2] = [
        |run, steps| Run { hash: Hash { steps, ..run.hash }, ..run.clone() },
        |run, i| Run { first: run.first + i, count: 1, show: 0..1, ..*run },
    ];
    for (smaller, choices) in smaller.into_iter().zip([run.hash.steps.min(128), run.count]) {
        let mut attempts = (0..choices).map(|i| smaller(&run, i));
        let failed = attempts.find_map(|run| Some((check::hashes(device, &run).err()?, run)));
        if let Some(failed) = failed {
            (failure, run) = failed;
        }
    }
    Err(failure)
}
