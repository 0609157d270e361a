//! The inputs of `compare`: the hash on random and edge inputs, and then the solver's kernels.

use crate::check::{self, Failure};
use crate::device::{BitecoinDevice, Run};
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};

/// Returns how many hashes were checked.
pub fn check_all(
    device: &mut dyn BitecoinDevice,
    rng: &mut fastrand::Rng,
) -> Result<usize, Failure> {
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
