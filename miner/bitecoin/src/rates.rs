//! Measures the three kinds of work that a device does for Bitecoin. A sample of each is checked.

use crate::check;
use crate::device::{BitecoinDevice, Merge, Run, Sift, Source};
use crate::progression::Progression;
use crate::reference::{self, MergeInput};
use crate::suite::TIMED_STEPS;
use adit_common::fault::Fault;
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use adit_shaders::bitecoin::ROWS;
use adit_shared::bitecoin::{Pairing, Sieve};
use std::time::{Duration, Instant};

/// How many indices are weighed on the CPU to choose a sieve's limit.
const SAMPLE: u32 = 1 << 14;
/// A longer list is no slower for each item, since this one fits in no cache.
const MAX_LIST: u32 = 1 << 23;

/// Work is made larger until one call takes this long.
fn long_enough(time: Duration) -> Duration {
    (time / 8).min(Duration::from_millis(80))
}

/// Repeats `call` for `time`, and returns the `work` a second. `call` returns how long its work took.
fn rate_of(
    time: Duration,
    work: f64,
    mut call: impl FnMut() -> Result<Duration, Fault>,
) -> Result<f64, Fault> {
    let (mut calls, mut taken) = (0.0, Duration::ZERO);
    while taken <= time {
        (calls, taken) = (calls + 1.0, taken + call()?);
    }
    Ok(calls * work / taken.as_secs_f64())
}

/// Gives each kernel that is measured one launch of over 65,535 threads.
pub fn rehearse(device: &mut dyn BitecoinDevice) -> Result<(), Fault> {
    const THREADS: u32 = 1 << 16;
    let (capacity, hash) = (device.capacity(), Hash::unseeded(STANDARD_MULTIPLIER, 1));
    device.hash(&Run { hash, first: 0, count: capacity.entries(0).min(THREADS), show: 0..1 })?;
    device.sift(&Sift { count: THREADS * ROWS, ..sift_keeping(0, capacity.places()) })?;
    merge_of_entries(device, capacity.entries(1).min(2 * THREADS)).map(drop)
}

/// Plain steps a second. `wants_more` is told each rate, and says whether to measure again.
pub fn steps(
    device: &mut dyn BitecoinDevice,
    time: Duration,
    wants_more: &mut dyn FnMut(f64) -> bool,
) -> Result<f64, Fault> {
    let (most, mut count) = (device.capacity().entries(0), 1 << 8);
    let mut run = |count| {
        let hash =
            Hash::new(fastrand::u64(..), fastrand::u64(..), b"", STANDARD_MULTIPLIER, TIMED_STEPS);
        let (sample, start) = (fastrand::u32(..count), Instant::now());
        let run = Run { hash, first: 0, count, show: sample..sample + 1 };
        check::hashes(device, &run)
            .map(|_| start.elapsed())
            .map_err(|failure| failure.into_fault(Fault::Wrong))
    };
    while run(count)? < long_enough(time) && count < most {
        count = most.min(2 * count);
    }
    loop {
        let rate = rate_of(time, f64::from(count) * f64::from(TIMED_STEPS), || run(count))?;
        if !wants_more(rate) {
            return Ok(rate);
        }
    }
}

/// Every measurement uses the same round, so that two runs can be compared.
fn pairing() -> Pairing<u32> {
    Progression::of(Hash::new(1, 2, b"adit", STANDARD_MULTIPLIER, 23)).pairing(0x1234_5678)
}

/// A sift that keeps at most about `kept` of every [`SAMPLE`] indices.
fn sift_keeping(kept: usize, room: u32) -> Sift {
    let sift = Sift {
        sieve: Sieve::Bases,
        pairing: pairing(),
        first: 0,
        count: SAMPLE,
        limit: 0,
        length: 0,
        room,
    };
    Sift { limit: reference::limit_keeping(&sift, kept), ..sift }
}

/// Indices sieved a second, when about one in a thousand is kept.
pub fn sieve(device: &mut dyn BitecoinDevice, time: Duration) -> Result<f64, Fault> {
    let sift = sift_keeping(16, device.capacity().places());
    let mut run = |count| {
        let start = Instant::now();
        let length = device.sift(&Sift { count, ..sift.clone() })?.min(sift.room);
        let taken = start.elapsed();
        let sample = if length > 0 { device.places(&[length - 1..length])?.pop() } else { None };
        let is_light = |place: u32| {
            reference::sifted(&Sift { first: place / ROWS * ROWS, count: ROWS, ..sift.clone() })
                .contains(&place)
        };
        match sample.is_some_and(is_light) {
            true => Ok(taken),
            false => {
                Err(Fault::Wrong("Bitecoin's sieve kept other places than the CPU does".into()))
            }
        }
    };
    let mut count = 1 << 18;
    while run(count)? < long_enough(time) && count < Sift::MAX_COUNT {
        count *= 2;
    }
    rate_of(time, count.into(), || run(count))
}

/// Entries merged a second, when a merge writes about as many as it reads.
pub fn merge(device: &mut dyn BitecoinDevice, time: Duration) -> Result<f64, Fault> {
    let (most, mut wanted) = (device.capacity().entries(1).min(MAX_LIST), 1 << 12);
    let shortest = (time / 16).min(Duration::from_millis(20));
    let merge = loop {
        let merge = merge_of_entries(device, wanted)?;
        // One slow call would leave the list short, and a short list is merged faster.
        if wanted == most || timed(device, &merge)?.min(timed(device, &merge)?) >= shortest {
            break merge;
        }
        wanted = most.min(4 * wanted);
    };
    rate_of(time, merge.length.into(), || timed(device, &merge))
}

/// Runs a merge of list 0, checks its first entry against that entry's parents, and returns its time.
fn timed(device: &mut dyn BitecoinDevice, merge: &Merge) -> Result<Duration, Fault> {
    let start = Instant::now();
    device.merge(merge)?;
    let taken = start.elapsed();
    let first = device.entries(1, &[0..1])?[0];
    if first.parents.iter().any(|&parent| parent >= merge.length) {
        return Err(wrong_merge());
    }
    let entries = device.entries(0, &first.parents.map(|parent| parent..parent + 1))?;
    let merged = MergeInput { from: merge.from.clone(), places: Vec::new(), entries }.merged();
    merged.iter().any(|entry| entry.value == first.value).then_some(taken).ok_or_else(wrong_merge)
}

fn wrong_merge() -> Fault {
    Fault::Wrong("Bitecoin's merge wrote other entries than the CPU does".into())
}

/// Fills list 0 with up to `room` entries, and returns a merge of them.
fn merge_of_entries(device: &mut dyn BitecoinDevice, room: u32) -> Result<Merge, Fault> {
    let every_index = Sift { limit: u32::MAX, count: room, ..sift_keeping(0, room) };
    let (pairing, length) = (every_index.pairing, device.sift(&every_index)?.min(room));
    let of_places =
        |bits| Source::Places { pairing, mask: reference::top_mask(bits), limit: u32::MAX };
    let (_, length) = widen(device, length, room, of_places)?;
    let (merge, _) = widen(device, length, room, |bits| Source::Entries {
        list: 0,
        mask: reference::top_mask(bits),
        flip: [0; 5],
    })?;
    Ok(merge)
}

/// Merges on ever fewer bits until at least half of `room` is filled. It returns that merge, and how many
/// entries it has written.
fn widen(
    device: &mut dyn BitecoinDevice,
    length: u32,
    room: u32,
    on_bits: impl Fn(u32) -> Source,
) -> Result<(Merge, u32), Fault> {
    let mut bits = 4 * room.ilog2();
    while bits > 0 {
        let merge = Merge { from: on_bits(bits), length, room };
        let written = device.merge(&merge)?;
        if written >= room / 2 {
            return Ok((merge, written.min(room)));
        }
        // One bit fewer gives at most about twice the matches.
        bits = bits.saturating_sub((room / written.max(1)).ilog2());
    }
    Err(wrong_merge())
}
