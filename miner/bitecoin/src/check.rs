//! Checks a device's work: its hashes against plain steps, and its merges against trying every pair.

use super::device::{BitecoinDevice, Entry, Merge, Run, Sift, Source};
use super::progression::Progression;
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use adit_shaders::bitecoin::ROWS;
use adit_shared::bitecoin::{Matching, Pairing, Sieve, Window, tag, weight, window};
use serde_json::{Value, json};
use std::fmt::Debug;
use std::num::Wrapping;

/// Index 3 of round 1, with salt 2, the chain `adit`, the standard multiplier and 23 steps.
const KNOWN_HASH: &str = "65f14a17c11186914007c6fe3b56c5884efa5db4b3962404e9d6a32f3c377528";
/// Leaves part of a thread's places, of a register and of a workgroup empty.
const SIFTED: u32 = 35_001;
const KEPT: usize = 1200;
/// About the median weight of an entry in list 0.
const LIMIT: u32 = 58;
/// No more items than this share a key, so no chain is cut short.
const MAX_GROUP: usize = 6;

/// The first result on which a device and the reference differ.
#[derive(Debug, thiserror::Error)]
#[error("it gave {actual} where the CPU gives {expected}")]
pub struct Mismatch {
    /// `steps`, `sieve` or `merge`.
    pub stage: &'static str,
    /// The order that failed.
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
            Self::Mismatch(wrong) => kind(format!("in Bitecoin's {} {wrong}", wrong.stage)),
        }
    }
}

/// Returns how many results there are, and fails unless the two lists are the same.
fn agree<T: PartialEq + Debug>(
    stage: &'static str,
    input: &impl serde::Serialize,
    expected: &[T],
    actual: &[T],
) -> Result<usize, Failure> {
    let differs = |&i: &usize| expected.get(i) != actual.get(i);
    let Some(i) = (0..=expected.len()).find(differs) else { return Ok(expected.len()) };
    let [expected, actual] = [expected, actual].map(|list| {
        list.get(i).map_or("nothing".into(), |item| format!("{item:?}").replace('"', ""))
    });
    Err(Box::new(Mismatch { stage, input: json!(input), expected, actual }).into())
}

/// The hashes that `run` shows, if they are right.
pub fn hashes(device: &mut dyn BitecoinDevice, run: &Run) -> Result<Vec<U256>, Failure> {
    let found = device.hash(run)?;
    let expected: Vec<_> =
        run.show.clone().map(|i| run.hash.of(run.first.wrapping_add(i))).collect();
    let [expected, actual] =
        [&expected, &found].map(|all| Vec::from_iter(all.iter().map(|hash| hash.hex())));
    agree("steps", run, &expected, &actual).map(|_| found)
}

/// What a device has to pass before it plays.
pub fn self_test(device: &mut dyn BitecoinDevice) -> Result<(), Fault> {
    let hash = Hash::new(1, 2, b"adit", STANDARD_MULTIPLIER, 23);
    let mut test = || {
        let known = Run { hash, first: 0, count: 41, show: 0..41 };
        agree("steps", &known, &[KNOWN_HASH], &[&hashes(device, &known)?[3].hex()])?;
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

    let pair =
        |base| Item { value: pairing.map(Wrapping).pattern(Wrapping(base)), name: base, tag: base };
    let items: Vec<_> = bases.into_iter().map(pair).collect();
    let matching = sparse_matching(&items, 0);
    let from = Source::Places { pairing, mask: matching.mask.map(|limb| limb.0), limit: LIMIT };
    let mut entries = merge(device, from, &items, matching, |xor| {
        Some(window(xor, &matching.mask)).filter(|kept| weight(kept).0 < LIMIT)
    })?;
    for (list, flip) in [(0, 1 << 30), (1, 0)] {
        results += entries.len();
        let item = |(name, entry): (u32, &Entry)| Item {
            value: entry.value.map(Wrapping),
            name,
            tag: entry.tag,
        };
        let items: Vec<_> = (0..).zip(&entries).map(item).collect();
        let matching = sparse_matching(&items, flip);
        let [mask, flip] = [matching.mask, matching.flip].map(|limbs| limbs.map(|limb| limb.0));
        entries = merge(device, Source::Entries { list, mask, flip }, &items, matching, Some)?;
    }
    Ok(results + entries.len())
}

/// Sifts the last indices there are, in two parts, and returns the places in the device's order.
fn sift(
    device: &mut dyn BitecoinDevice,
    sieve: Sieve,
    pairing: Pairing<u32>,
) -> Result<Vec<u32>, Failure> {
    let (room, words) = (device.capacity().places(), pairing.map(Wrapping));
    let mut sift = Sift { sieve, pairing, first: 0, count: SIFTED, limit: 0, length: 0, room };
    let (table, mut expected) = (sift.table(), Vec::new());
    for first in [2 * SIFTED, SIFTED].map(u32::wrapping_neg) {
        let weigh = |offset: u32| {
            let (number, row) =
                (words.line.at(Wrapping(first + offset / ROWS * ROWS)), offset % ROWS);
            let weight =
                sieve.weight(&number, |at| Wrapping(table[row as usize][at]), &words.difference);
            (weight.0, first + offset)
        };
        let mut weighed: Vec<_> = (0..SIFTED).map(weigh).collect();
        (sift.first, sift.limit) = (first, weighed.select_nth_unstable(KEPT / 2).1.0);
        expected.extend(weighed.iter().filter(|place| place.0 < sift.limit).map(|place| place.1));
        sift.length = device.sift(&sift)?.min(2 * KEPT as u32);
    }
    let places = device.places(&[0..sift.length])?;
    let mut sorted = places.clone();
    sorted.sort_unstable();
    expected.sort_unstable();
    agree("sieve", &sift, &expected, &sorted).map(|_| places)
}

struct Item<const N: usize> {
    value: [Wrapping<u32>; N],
    name: u32,
    tag: u32,
}

/// The matching on the fewest top bits with which no key is crowded. `flip` is for the top limb.
fn sparse_matching<const N: usize>(items: &[Item<N>], flip: u32) -> Matching<Wrapping<u32>, N> {
    let matching = |bits| {
        let mask = std::array::from_fn(|i| Wrapping(U256::top_mask(bits).limbs()[8 - N + i]));
        Matching {
            mask,
            flip: std::array::from_fn(|i| Wrapping(if i + 1 == N { flip } else { 0 })),
        }
    };
    let is_crowded = |&bits: &u32| {
        let mut keys: Vec<_> = items.iter().map(|item| matching(bits).key(item.value)).collect();
        keys.sort_unstable();
        keys.chunk_by(Wrapping::eq).any(|group| group.len() > MAX_GROUP)
    };
    matching(2 + Vec::from_iter(2..32 * N as u32).partition_point(is_crowded) as u32)
}

/// Merges `items`, first with too little room, and returns the entries in the device's order.
fn merge<const N: usize>(
    device: &mut dyn BitecoinDevice,
    from: Source,
    items: &[Item<N>],
    matching: Matching<Wrapping<u32>, N>,
    keep: impl Fn([Wrapping<u32>; N]) -> Option<Window<Wrapping<u32>>>,
) -> Result<Vec<Entry>, Failure> {
    let mut expected = Vec::new();
    for (a, b) in (0..items.len()).flat_map(|i| items[..i].iter().map(move |a| (a, &items[i]))) {
        let xor = std::array::from_fn(|i| a.value[i] ^ b.value[i]);
        if matching.accepts(xor).0 != 0
            && a.tag != b.tag
            && let Some(kept) = keep(xor)
        {
            let (value, tag) = (kept.map(|limb| limb.0), tag(matching.key(a.value)).0);
            expected.push(Entry { value, parents: [a.name, b.name], tag });
        }
    }
    let in_order = |entries: &[Entry]| {
        let tidy = |&Entry { value, parents: [a, b], tag }| (value, [a.min(b), a.max(b)], tag);
        let mut entries: Vec<_> = entries.iter().map(tidy).collect();
        entries.sort_unstable();
        entries
    };

    let (list, count) = (from.target(), expected.len() as u32);
    let mut merge = Merge { from, length: items.len() as u32, room: count / 2 };
    agree("merge", &merge, &[count], &[device.merge(&merge)?])?;
    merge.room = count;
    device.merge(&merge)?;
    let entries = device.entries(list, &[0..count])?;
    agree("merge", &merge, &in_order(&expected), &in_order(&entries)).map(|_| entries)
}
