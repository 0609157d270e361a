//! Fills the list of places with the lightest ones that time allows.
//!
//! The range is sifted in growing chunks. After each, the limit on the weight is steered so that the
//! list fills up just as the range or the time runs out.

use crate::device::{BitecoinDevice, Sift};
use adit_common::fault::Fault;
use adit_shared::bitecoin::{Pairing, Sieve};
use std::num::Wrapping;
use std::ops::Range;
use std::time::{Duration, Instant};

const FIRST_CHUNK: u64 = 1 << 18;
/// Places a second, until a chunk has been timed.
const GUESSED_SPEED: f64 = 1e9;
/// A chunk is at most this small a part of the range and of the time.
const CHUNKS: u32 = 12;
/// A shorter chunk would be mostly the cost of starting it.
const MIN_CHUNK: Duration = Duration::from_millis(2);
/// Far below the time after which a system's watchdog resets a GPU.
const MAX_CHUNK: Duration = Duration::from_millis(100);
/// However soon the end comes, no more than this share of the places is worth keeping.
const MAX_KEPT: f64 = 0.25;

pub struct Sifting<'a> {
    pub sieve: Sieve,
    pub pairing: Pairing<u32>,
    pub range: Range<u64>,
    pub wanted: u32,
    pub time: Duration,
    /// The most places a second that the device has sifted before, or 0.
    pub speed: f64,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub struct Sifted {
    pub length: u32,
    /// Where in the range it stopped.
    pub reached: u64,
    /// The most places a second that the device has sifted by now.
    pub speed: f64,
}

impl Sifting<'_> {
    pub fn run(&self, device: &mut dyn BitecoinDevice) -> Result<Sifted, Fault> {
        let (started, Range { start, end }) = (Instant::now(), self.range.clone());
        let room = device.capacity().places().min(self.wanted + self.wanted / 4);
        let (sieve, pairing) = (self.sieve, self.pairing);
        let mut sift = Sift { sieve, pairing, first: 0, count: 0, limit: 0, length: 0, room };
        let (mut mean, spread) = weights(&sift);
        let chunk_time = (self.time / CHUNKS).clamp(MIN_CHUNK, MAX_CHUNK).min(self.time);
        let least = FIRST_CHUNK.max(self.wanted.into());
        let largest = ((end - start) / u64::from(CHUNKS)).clamp(least, Sift::MAX_COUNT.into());
        let (mut reached, mut fastest) = (start, self.speed);
        let mut chunk = ((fastest * chunk_time.as_secs_f64() / 4.0) as u64).clamp(least, largest);
        // How many more places there is time for.
        let speed = if fastest > 0.0 { fastest } else { GUESSED_SPEED };
        let mut ahead = ((end - start) as f64).min(chunk as f64 + speed * self.time.as_secs_f64());

        while reached < end && sift.length < room && !(self.is_cancelled)() {
            let needed = self.wanted.saturating_sub(sift.length).max(self.wanted / 64 + 1);
            let share = (f64::from(needed) / ahead).min(MAX_KEPT);
            sift.limit = (mean - spread * deviations(share)).round().max(1.0) as u32;
            (sift.first, sift.count) = (reached as u32, chunk.min(end - reached) as u32);
            let (begun, before) = (Instant::now(), sift.length);
            let kept = device.sift(&sift)?.saturating_sub(before);
            sift.length = room.min(before + kept);
            reached += u64::from(sift.count);

            // The tail is not quite normal, so the mean is moved to fit what was seen.
            if kept.max((share * f64::from(sift.count)) as u32) >= 16 {
                let seen = (f64::from(kept.max(1)) / f64::from(sift.count)).min(0.5);
                mean = f64::from(sift.limit) + spread * deviations(seen);
            }
            let speed = f64::from(sift.count) / begun.elapsed().as_secs_f64();
            fastest = fastest.max(speed);
            let Some(left) = self.time.checked_sub(started.elapsed()) else { break };
            let timely = (speed * left.min(chunk_time).as_secs_f64()) as u64;
            let next = timely.clamp(FIRST_CHUNK, largest).min(4 * chunk);
            // While chunks still grow, their speed is mostly the cost of starting one.
            let hope = if next == 4 * chunk { 4.0 } else { 1.0 };
            ahead = ((end - reached) as f64).min(hope * speed * left.as_secs_f64()).max(1.0);
            chunk = next;
        }
        Ok(Sifted { length: sift.length, reached, speed: fastest })
    }
}

/// The mean and the standard deviation of the weight, from a sample.
fn weights(sift: &Sift) -> (f64, f64) {
    let pairing = sift.pairing.map(Wrapping);
    let weigh = |(i, row): (u32, &[u32; _])| {
        let number = pairing.line.at(Wrapping(i) * Wrapping(0x9e37_79b9));
        f64::from(sift.sieve.weight(&number, |at| Wrapping(row[at]), &pairing.difference).0)
    };
    let weights: Vec<_> = (0..).zip(&sift.table()).map(weigh).collect();
    let average =
        |f: &dyn Fn(&f64) -> f64| weights.iter().map(f).sum::<f64>() / weights.len() as f64;
    let mean = average(&|&weight| weight);
    (mean + 0.5, average(&|weight| (weight - mean).powi(2)).sqrt())
}

/// About how many standard deviations below its mean a normal value lies with chance `share`.
/// The formula is 26.2.22 of Abramowitz and Stegun.
fn deviations(share: f64) -> f64 {
    let t = (-2.0 * share.ln()).sqrt();
    t - (2.30753 + 0.27061 * t) / (1.0 + 0.99229 * t + 0.04481 * t * t)
}
