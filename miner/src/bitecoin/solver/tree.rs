//! One attempt: Wagner's generalised birthday search over the pairs of one sparse difference.
//!
//! Each merge clears more top bits and doubles the indices, and the last keeps only its best
//! result. The one before it is repeated until time runs out, each time with another *flip*: a few
//! bits in which its items have to differ. The last merge cancels those again, so each flip is a
//! fresh chance that needs no more memory.

use super::differences::digits;
use super::sifting::Sifting;
use super::survey::{self, Survey, steer};
use crate::bitecoin::Engine;
use crate::bitecoin::contest::Contest;
use crate::bitecoin::engine::{Entry, Merge, Source};
use crate::bitecoin::progression::{Progression, bases};
use crate::bitecoin::puzzle::Wide;
use crate::fault::Fault;
use adit_shared::bitecoin::{Pairing, Sieve, window};
use std::array;
use std::num::Wrapping;
use std::time::{Duration, Instant};

/// How many results of the last merge are looked at.
const FINALISTS: u32 = 1024;
/// A list shorter than this is not worth planning.
const SHORTEST_LIST: u32 = 1 << 10;
/// Flips are made of up to this many different bits.
const FLIPPED_BITS: usize = 14;

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// How fast an engine merges places, and entries.
#[derive(Default)]
pub struct Speeds([Speed; 2]);

#[derive(Clone, Copy)]
struct Speed {
    per_second: f64,
    /// The length that it was measured on.
    length: u32,
}

impl Default for Speed {
    fn default() -> Self {
        Self { per_second: 4e6, length: 0 }
    }
}

impl Speed {
    /// A much shorter list says little: it fits in a cache, or is mostly the cost of starting.
    fn measure(&mut self, length: u32, time: Duration) {
        if length >= self.length / 4 {
            *self = Self { per_second: f64::from(length) / time.as_secs_f64(), length };
        }
    }

    fn length_in(self, time: Duration) -> u32 {
        SHORTEST_LIST.max((self.per_second * time.as_secs_f64()) as u32)
    }
}

pub struct Tree<'a> {
    engine: &'a mut dyn Engine,
    contest: &'a Contest,
    speeds: &'a mut Speeds,
    pairing: Pairing<u32>,
    distance: i64,
    /// Bits are counted in the progression's shifted numbers, which have this many fewer zeros.
    shift: u32,
    /// The top bits that list 0 has cleared, which is where the windows lie.
    cleared: u32,
    /// How many items the merge into each list takes: first the places, then each list in turn.
    lengths: Vec<u32>,
}

impl<'a> Tree<'a> {
    pub fn new(
        engine: &'a mut dyn Engine,
        contest: &'a Contest,
        progression: &Progression,
        distance: i64,
        speeds: &'a mut Speeds,
    ) -> Self {
        let (pairing, shift) = (progression.pairing(distance), progression.shift);
        Self { engine, contest, speeds, pairing, distance, shift, cleared: 0, lengths: Vec::new() }
    }

    /// Runs `merges` merges in about `time`.
    pub fn grow(mut self, merges: usize, time: Duration) -> Result<(), Fault> {
        let end = Instant::now() + time;
        // The shares of the time for the sieve, the first merge, and each later one. They were
        // tuned with `adit demo --bitecoin` on two cores.
        let [for_sieve, for_places, for_entries] = match merges {
            1 => [0.5, 0.3, 0.0],
            2 => [0.35, 0.25, 0.2],
            _ => [knob("KS", 0.3), knob("KP", 0.2), knob("KE", 0.03)],
        }
        .map(|share| time.mul_f64(share));
        let capacity = self.engine.capacity();
        let sifting = Sifting {
            sieve: Sieve::Bases,
            pairing: self.pairing,
            range: bases(self.distance),
            wanted: self.speeds.0[0].length_in(for_places).min(capacity.places() / 8 * 7),
            time: for_sieve,
            is_cancelled: &|| self.contest.is_over(),
        };
        let t0 = Instant::now();
        let sifted = sifting.run(self.engine)?;
        if knob("KV", 0.0) > 0.0 {
            eprintln!(
                "-- {time:?} sift {} of {} wanted, {:.2e} scanned, {:?}",
                sifted.length,
                sifting.wanted,
                (sifted.reached - sifting.range.start) as f64,
                t0.elapsed()
            );
        }
        self.lengths = vec![sifted.length];

        let planned = self.speeds.0[1].length_in(for_entries);
        for list in 0..merges {
            let Some(survey) = self.survey(list)? else { break };
            let room = capacity.entries(list).min(planned.saturating_mul(2));
            // Far more entries than items would come only from a few crowded keys.
            let wanted = planned.min(room / 4 * 3).min(self.lengths[list].saturating_mul(2));
            let bits = survey.bits(wanted, list);
            if list + 1 == merges || bits >= self.reach(list) {
                return self.finish(list, Some(&survey));
            } else if list + 2 == merges && list > 0 {
                return self.flip_until(end, list, bits, wanted, room);
            }
            let mut found = self.merge(list, bits, Wide::ZERO, room)?;
            if found < wanted / 8 {
                found =
                    self.merge(list, steer(bits, found.into(), wanted, list), Wide::ZERO, room)?;
            }
            self.lengths.push(found.min(room));
        }
        Ok(())
    }

    /// Runs the last two merges with one flip after another.
    fn flip_until(
        &mut self,
        end: Instant,
        list: usize,
        mut bits: u32,
        wanted: u32,
        room: u32,
    ) -> Result<(), Fault> {
        // Whether the carry of a digit goes on for one bit more is a coin toss, so a match that
        // differs in just that bit is nearly as likely as one that does not.
        let above_digits = digits(Wide(self.pairing.difference));
        let uncleared = 256 - bits.saturating_sub(4)..256 - self.cleared;
        let free: Vec<_> =
            uncleared.filter(|&bit| above_digits.has_bit(bit)).take(FLIPPED_BITS).collect();
        let mut choices: Vec<u32> = (0..1 << free.len()).collect();
        choices.sort_by_key(|choice| choice.count_ones());

        for choice in choices {
            let started = Instant::now();
            let chosen = (0..).zip(&free).filter(|(i, _)| choice >> i & 1 == 1);
            let flip = chosen.fold(Wide::ZERO, |flip, (_, &bit)| flip.with_bit(bit));
            let found = self.merge(list, bits, flip & Wide::top(bits), room)?;
            self.lengths.truncate(list + 1);
            self.lengths.push(found.min(room));
            let survey = if choice == 0 { self.survey(list + 1)? } else { None };
            self.finish(list + 1, survey.as_ref())?;
            if self.contest.is_over() || Instant::now() + started.elapsed() / 2 > end {
                break;
            }
            bits = steer(bits, found.into(), wanted, list).min(self.reach(list));
        }
        Ok(())
    }

    /// The last merge. It asks for the best score so far, or for what `survey` promises if that is more.
    fn finish(&mut self, list: usize, survey: Option<&Survey>) -> Result<(), Fault> {
        let promised = survey.map_or(0, |survey| survey.bits(FINALISTS / 16, list));
        let mut bits = promised.max(self.best()).min(self.reach(list));
        while !self.contest.is_over() {
            let found = self.merge(list, bits, Wide::ZERO, FINALISTS)?;
            let mut finalists = self.engine.entries(list, &[0..found.min(FINALISTS)])?;
            finalists.sort_by_cached_key(|entry| self.value(entry));
            for entry in finalists.iter().take(4) {
                if self.offer(list, entry, bits)? {
                    break;
                }
            }
            let best = self.best().min(self.reach(list));
            bits = match found {
                0 if bits > best => steer(bits, 0.0, FINALISTS / 16, list).max(best),
                FINALISTS.. if bits < best => best,
                _ => break,
            };
        }
        Ok(())
    }

    /// Offers the indices behind `entry`, and tells whether they make a bid.
    fn offer(&mut self, list: usize, entry: &Entry, bits: u32) -> Result<bool, Fault> {
        let wrong = |what| Fault::Wrong(format!("a merge gave {what}"));
        let mut parents = entry.parents.to_vec();
        for earlier in (0..list).rev() {
            if parents.iter().any(|&parent| parent >= self.lengths[earlier + 1]) {
                return Err(wrong("an entry whose parent does not exist".into()));
            }
            let parts: Vec<_> = parents.iter().map(|&parent| parent..parent + 1).collect();
            parents =
                self.engine.entries(earlier, &parts)?.iter().flat_map(|e| e.parents).collect();
        }
        let pair = |base: u32| [base, (i64::from(base) + self.distance) as u32];
        match self.contest.offer(parents.into_iter().flat_map(pair).collect()) {
            Some(proof) if proof.leading_zeros() < 256.min(bits + self.shift) => {
                Err(wrong(format!("the proof {proof} for one with {bits} zero bits")))
            }
            proof => Ok(proof.is_some()),
        }
    }

    /// A survey of what the merge into `list` takes, unless there is no more to be done.
    fn survey(&mut self, list: usize) -> Result<Option<Survey>, Fault> {
        let length = self.lengths[list];
        if length < 2 || self.contest.is_over() {
            return Ok(None);
        }
        let parts = survey::parts(length);
        let sample = if let Some(source) = list.checked_sub(1) {
            let mut entries = self.engine.entries(source, &parts)?;
            entries.sort_unstable_by_key(|entry| entry.tag);
            entries.dedup_by_key(|entry| entry.tag);
            entries.iter().map(|entry| self.value(entry)).collect()
        } else {
            let (pairing, places) = (self.pairing.map(Wrapping), self.engine.places(&parts)?);
            places.into_iter().map(|base| pairing.pattern(Wrapping(base)).into()).collect()
        };
        Ok(Some(Survey::new(sample, length)))
    }

    /// Writes `list` from the items that, in their top `bits`, differ by `flip`.
    fn merge(&mut self, list: usize, bits: u32, flip: Wide, room: u32) -> Result<u32, Fault> {
        let from = match list.checked_sub(1) {
            None => {
                self.cleared = bits;
                Source::Places { pairing: self.pairing, mask: Wide::top(bits) }
            }
            Some(list) => {
                let cleared = Wide::top(self.cleared).limbs();
                let [mask, flip] = [Wide::top(bits), flip]
                    .map(|all| window(all.limbs(), &cleared).map(|limb| limb.0));
                Source::Entries { list, mask, flip }
            }
        };
        let (length, started) = (self.lengths[list], Instant::now());
        let found = self.engine.merge(&Merge { from, length, room })?;
        // A last merge writes next to nothing, so it would make the others look faster than they are.
        if room > FINALISTS
            || self.contest.puzzle.max_indices.ilog2() as usize == list + 2 && list < 2
        {
            self.speeds.0[list.min(1)].measure(length, started.elapsed());
        }
        if knob("KV", 0.0) > 0.0 {
            eprintln!(
                "   list {list} bits {bits} from {length} found {found} room {room} {:?}",
                started.elapsed()
            );
        }
        Ok(found)
    }

    /// The most top bits that a merge into `list` can see.
    fn reach(&self, list: usize) -> u32 {
        if list == 0 { 256 } else { 256.min(self.cleared + 128) }
    }

    fn best(&self) -> u32 {
        self.contest.score().saturating_sub(self.shift)
    }

    /// An entry's window, put back in its place.
    fn value(&self, entry: &Entry) -> Wide {
        let place = Wide::top(self.cleared + 128) ^ Wide::top(self.cleared.min(128));
        Wide(array::from_fn(|i| entry.value[i % 4])) & place
    }
}
