//! Checks a device's work: its hashes against plain steps, and its merges against trying every pair.

use super::device::{BitecoinDevice, Entry, Merge, Run, Sift};
use super::progression::Progression;
use super::reference::{self, MergeInput};
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use adit_shared::bitecoin::{Pairing, Sieve};
use serde_json::{Value, json};
use std::fmt::Debug;

/// Index 3 of round 1, with salt 2, the chain `adit`, the standard multiplier and 23 steps.
const KNOWN_HASH: &str = "65f14a17c11186914007c6fe3b56c5884efa5db4b3962404e9d6a32f3c377528";
/// Leaves part of a thread's places, of a register and of a workgroup empty.
const SIFTED: u32 = 35_001;
const KEPT: usize = 1200;

/// Work for a device, with all the input that it needs.
#[derive(Clone, Debug)]
pub enum Work {
    Steps(Run),
    Sieve(Vec<Sift>),
    Merge(Box<MergeInput>),
}

impl Work {
    pub fn stage(&self) -> &'static str {
        match self {
            Self::Steps(_) => "steps",
            Self::Sieve(_) => "sieve",
            Self::Merge(_) => "merge",
        }
    }
}

/// The first result on which a device and the reference differ.
#[derive(Debug, thiserror::Error)]
#[error("it gave {actual} where the CPU gives {expected}")]
pub struct Mismatch {
    pub work: Work,
    /// The request that failed.
    pub input: Value,
    pub expected: String,
    pub actual: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    Mismatch(#[from] Box<Mismatch>),
}

impl Failure {
    /// As a fault, where a mismatch is of the given `kind`.
    pub fn into_fault(self, kind: fn(String) -> Fault) -> Fault {
        match self {
            Self::Fault(fault) => fault,
            Self::Mismatch(wrong) => kind(format!("in Bitecoin's {} {wrong}", wrong.work.stage())),
        }
    }
}

/// Returns how many results there are, and fails unless the two lists are the same.
fn agree<T: PartialEq + Debug>(
    work: impl FnOnce() -> Work,
    input: &impl serde::Serialize,
    expected: &[T],
    actual: &[T],
) -> Result<usize, Failure> {
    let differs = |&i: &usize| expected.get(i) != actual.get(i);
    let Some(i) = (0..=expected.len()).find(differs) else { return Ok(expected.len()) };
    let [expected, actual] = [expected, actual].map(|list| {
        list.get(i).map_or("nothing".into(), |item| format!("{item:?}").replace('"', ""))
    });
    Err(Box::new(Mismatch { work: work(), input: json!(input), expected, actual }).into())
}

/// The hashes that `run` shows, if they are right.
pub fn hashes(device: &mut dyn BitecoinDevice, run: &Run) -> Result<Vec<U256>, Failure> {
    let found = device.hash(run)?;
    let expected: Vec<_> =
        run.show.clone().map(|i| run.hash.of(run.first.wrapping_add(i))).collect();
    let [expected, actual] =
        [&expected, &found].map(|all| Vec::from_iter(all.iter().map(|hash| hash.hex())));
    agree(|| Work::Steps(run.clone()), run, &expected, &actual).map(|_| found)
}

/// What a device has to pass before it plays.
pub fn self_test(device: &mut dyn BitecoinDevice) -> Result<(), Fault> {
    let hash = Hash::new(1, 2, b"adit", STANDARD_MULTIPLIER, 23);
    let mut test = || {
        let known = Run { hash, first: 0, count: 41, show: 0..41 };
        agree(
            || Work::Steps(known.clone()),
            &known,
            &[KNOWN_HASH],
            &[&hashes(device, &known)?[3].hex()],
        )?;
        // A carry out of every limb, and the last index.
        let full = Hash::new(u64::MAX, u64::MAX, b"", u128::MAX, 6);
        hashes(device, &Run { hash: full, first: u32::MAX - 8, count: 9, show: 0..9 })?;
        search(device, hash, 0x1234_5678)
    };
    test().map(drop).map_err(|failure| failure.into_fault(Fault::SelfTest))
}

/// Checks both sieves and three merges on the pairs at `distance`, and counts their results.
pub fn search(
    device: &mut dyn BitecoinDevice,
    hash: Hash,
    distance: u32,
) -> Result<usize, Failure> {
    let pairing = Progression::of(hash).pairing(-i64::from(distance));
    let mut results = sift(device, Sieve::Differences, pairing)?.len();
    let bases = sift(device, Sieve::Bases, pairing)?;
    results += bases.len();

    let mut entries = merge(device, &MergeInput::of_places(pairing, bases))?;
    for (list, flip) in [(0, 1 << 30), (1, 0)] {
        results += entries.len();
        entries = merge(device, &MergeInput::of_entries(list, flip, entries))?;
    }
    Ok(results + entries.len())
}

/// Sifts the last indices there are, in two parts, and returns the places in the device's order.
fn sift(
    device: &mut dyn BitecoinDevice,
    sieve: Sieve,
    pairing: Pairing<u32>,
) -> Result<Vec<u32>, Failure> {
    let room = device.capacity().places();
    let mut sift = Sift { sieve, pairing, first: 0, count: SIFTED, limit: 0, length: 0, room };
    let (mut parts, mut expected) = (Vec::new(), Vec::new());
    for first in [2 * SIFTED, SIFTED].map(u32::wrapping_neg) {
        sift.first = first;
        sift.limit = reference::limit_keeping(&sift, KEPT / 2);
        expected.extend(reference::sifted(&sift));
        parts.push(sift.clone());
        sift.length = device.sift(&sift)?.min(2 * KEPT as u32);
    }
    let places = device.places(&[0..sift.length])?;
    let mut sorted = places.clone();
    sorted.sort_unstable();
    agree(|| Work::Sieve(parts), &sift, &expected, &sorted).map(|_| places)
}

/// Merges the list that the device holds, first with too little room, and returns the entries in the
/// device's order.
fn merge(device: &mut dyn BitecoinDevice, input: &MergeInput) -> Result<Vec<Entry>, Failure> {
    let in_order = |entries: &[Entry]| {
        let tidy = |&Entry { value, parents: [a, b], tag }| (value, [a.min(b), a.max(b)], tag);
        let mut entries: Vec<_> = entries.iter().map(tidy).collect();
        entries.sort_unstable();
        entries
    };

    let (expected, work) = (input.merged(), || Work::Merge(Box::new(input.clone())));
    let (list, count) = (input.from.target(), expected.len() as u32);
    let mut merge = Merge { from: input.from.clone(), length: input.length(), room: count / 2 };
    agree(work, &merge, &[count], &[device.merge(&merge)?])?;
    merge.room = count;
    device.merge(&merge)?;
    let entries = device.entries(list, &[0..count])?;
    agree(work, &merge, &in_order(&expected), &in_order(&entries)).map(|_| entries)
}
