//! One attempt: Wagner's generalised birthday search over the pairs of one sparse difference.
//!
//! Each merge clears more top bits and doubles the indices, and the last keeps only its best
//! result. The one before it is repeated until time runs out, each time with another *flip*: a few
//! bits in which its items have to differ. The last merge cancels those again, so each flip is a
//! fresh chance that needs no more memory.

use super::differences::digits;
use super::lists::{FULL_REACH, Lists};
use super::sifting::Sifting;
use super::speed::Speeds;
use super::survey::{Survey, steer};
use crate::device::BitecoinDevice;
use crate::progression::{Progression, bases};
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_protocol::round::Round;
use adit_shared::bitecoin::{Sieve, weight};
use std::num::Wrapping;
use std::time::{Duration, Instant};

/// The room for the results of the last merge, and how many it aims at.
const FINALISTS: u32 = 1024;
const WANTED_FINALISTS: u32 = 64;
/// Flips are made of up to this many different bits.
const FLIPPED_BITS: usize = 14;
/// More matches than this for each item would come only from a few crowded keys.
const MAX_MATCHES: u32 = 8;
/// Of the time that is left after the sieve, the first merge's matches may take this share.
const FOR_MATCHES: f64 = 0.2;

pub struct Tree<'a> {
    lists: Lists<'a>,
    round: &'a Round,
    speeds: &'a mut Speeds,
    /// Bits are counted in the progression's shifted numbers, which have this many fewer zeros.
    shift: u32,
}

impl<'a> Tree<'a> {
    pub fn new(
        device: &'a mut dyn BitecoinDevice,
        round: &'a Round,
        progression: &Progression,
        distance: i64,
        speeds: &'a mut Speeds,
    ) -> Self {
        let pairing = progression.pairing(distance);
        let lists = Lists { device, pairing, distance, cleared: 0, lengths: Vec::new() };
        Self { lists, round, speeds, shift: progression.shift }
    }

    /// Runs `merges` merges in about `time`.
    pub fn grow(mut self, merges: usize, time: Duration) -> Result<(), Fault> {
        let (end, capacity) = (Instant::now() + time, self.lists.device.capacity());
        // The shares of the time for the sieve, the first merge's places, and a later merge's entries.
        // The last row was tuned with `adit demo --bitecoin` on two cores, and its optimum is flat.
        let [for_sieve, for_places, for_entries] = match merges {
            1 => [0.5, 0.3, 0.0],
            2 => [0.4, 0.15, 0.1],
            _ => [0.45, 0.1, 0.025],
        }
        .map(|share| time.mul_f64(share));
        let sifting = Sifting {
            sieve: Sieve::Bases,
            pairing: self.lists.pairing,
            range: bases(self.lists.distance),
            wanted: self.speeds.places.work_in(for_places).min(capacity.places() / 8 * 7),
            time: for_sieve,
            speed: self.speeds.sieve,
            is_cancelled: &|| self.round.is_over(),
        };
        let sifted = sifting.run(self.lists.device)?;
        (self.lists.lengths, self.speeds.sieve) = (vec![sifted.length], sifted.speed);

        let planned = self.speeds.entries.work_in(for_entries);
        for list in 0..merges {
            let length = self.lists.lengths[list];
            if length < 2 || self.round.is_over() {
                break;
            }
            let (survey, most) = (self.lists.survey(list)?, length.saturating_mul(MAX_MATCHES));
            let room = capacity.entries(list).min(planned.saturating_mul(2));
            let wanted = planned.min(room / 3 * 2).min(most);
            let bits = survey.bits(wanted, list);
            if list + 1 == merges || bits >= self.lists.reach(list) {
                let started = Instant::now();
                let runs = self.finish(list, Some(&survey))?;
                // In a deeper tree, the merges that write a whole list give the speeds.
                if merges <= 2 && runs > 0 {
                    let speed =
                        if list == 0 { &mut self.speeds.places } else { &mut self.speeds.entries };
                    speed.measure(length, started.elapsed() / runs);
                }
                break;
            } else if list == 0 {
                let time = end.saturating_duration_since(Instant::now()).mul_f64(FOR_MATCHES);
                let matches = self.speeds.places.work_in(time).clamp(wanted, most);
                // With many merges to come, even a far shorter list is enough for a perfect proof.
                let could_clear = survey.bits(if merges > 3 { wanted / 32 + 1 } else { wanted }, 0);
                let least = if could_clear >= FULL_REACH { FULL_REACH } else { 0 };
                self.keep_lightest(least, survey.bits(matches, 0), matches, wanted, room)?;
            } else if list + 2 == merges {
                return self.flip_until(end, list, bits, wanted, room);
            } else {
                self.merge(list, bits, U256::ZERO, room)?;
            }
        }
        Ok(())
    }

    /// The first merge. It looks at about `matches`, and keeps the `wanted` lightest of them.
    /// Trials on a part of the places tell how many bits, from `least` up, that takes, and what is light.
    fn keep_lightest(
        &mut self,
        least: u32,
        guess: u32,
        matches: u32,
        wanted: u32,
        room: u32,
    ) -> Result<(), Fault> {
        let length = self.lists.lengths[0];
        let part = length.min((length / 16).max(1 << 14));
        let scale = (f64::from(length) / f64::from(part)).powi(2);
        let mut trial = |bits| {
            self.lists
                .merge_places(part, bits, u32::MAX, room)
                .map(|found| scale * f64::from(found))
        };
        let mut bits = guess.max(least);
        let mut expected = trial(bits)?;
        for _ in 0..3 {
            if (0.5..1.4).contains(&(expected / f64::from(matches))) {
                break;
            }
            bits = steer(bits, expected, matches, 0).clamp(least, 256);
            expected = trial(bits)?;
        }
        let mut weights: Vec<_> = self
            .lists
            .sample(0)?
            .iter()
            .map(|entry| weight(&entry.value.map(Wrapping)).0)
            .collect();
        weights.sort_unstable();
        // The weight found here is itself left out, so the aim is a little high.
        let kept = 1.3 * f64::from(wanted) / expected * weights.len() as f64;
        let limit =
            weights.get(kept as usize).map_or(u32::MAX, |&weight| weight.max(weights[0] + 1));

        let started = Instant::now();
        self.lists.merge_places(length, bits, limit, room)?;
        self.speeds.places.measure(length.saturating_add(expected as u32), started.elapsed());
        Ok(())
    }

    fn merge(&mut self, list: usize, bits: u32, flip: U256, room: u32) -> Result<u32, Fault> {
        let started = Instant::now();
        let found = self.lists.merge(list, bits, flip, room)?;
        // Matches that find no room are only counted, which is far faster than writing them.
        self.speeds.entries.measure(self.lists.lengths[list] + found.min(room), started.elapsed());
        Ok(found)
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
        let above_digits = digits(U256::from_limbs(self.lists.pairing.difference));
        let uncleared = 256 - bits.saturating_sub(4)..256 - self.lists.cleared;
        let free: Vec<_> =
            uncleared.filter(|&bit| above_digits.has_bit(bit)).take(FLIPPED_BITS).collect();
        let mut choices: Vec<u32> = (0..1 << free.len()).collect();
        choices.sort_by_key(|choice| choice.count_ones());

        for choice in choices {
            let started = Instant::now();
            let chosen = (0..).zip(&free).filter(|(i, _)| choice >> i & 1 == 1);
            let flip = chosen.fold(U256::ZERO, |flip, (_, &bit)| flip.with_bit(bit));
            let found = self.merge(list, bits, flip, room)?;
            let survey = (choice == 0).then(|| self.lists.survey(list + 1)).transpose()?;
            self.finish(list + 1, survey.as_ref())?;
            if self.round.is_over() || Instant::now() + started.elapsed() / 2 > end {
                break;
            }
            bits = steer(bits, found.into(), wanted, list).min(self.lists.reach(list));
        }
        Ok(())
    }

    /// The last merge. It asks for the best score so far, or for what `survey` promises if that is
    /// more, and runs again if that was far off. It returns how often it ran.
    fn finish(&mut self, list: usize, survey: Option<&Survey>) -> Result<u32, Fault> {
        let (reach, mut runs) = (self.lists.reach(list), 0);
        let best = || self.round.score().saturating_sub(self.shift).min(reach);
        let mut bits =
            survey.map_or(0, |survey| survey.bits(WANTED_FINALISTS, list)).clamp(best(), reach);
        while !self.round.is_over() {
            let found = self.lists.merge(list, bits, U256::ZERO, FINALISTS)?;
            runs += 1;
            let mut finalists = self.lists.device.entries(list, &[0..found.min(FINALISTS)])?;
            finalists.sort_by_cached_key(|entry| self.lists.value(entry));
            // Now and then the indices of one cancel out. Where the windows end above the last bit,
            // only the proofs themselves tell which is best.
            let are_tied = bits == reach;
            let tried = finalists.iter().take(if are_tied { usize::MAX } else { 4 });
            for entry in tried.take_while(|_| !self.round.is_over()) {
                let Some(proof) = self.round.offer(self.lists.indices(list, entry)?) else {
                    continue;
                };
                if proof.leading_zeros() < 256.min(bits + self.shift) {
                    return Err(Fault::Wrong(format!(
                        "a merge gave {proof:064x} for a proof with {bits} zero bits"
                    )));
                } else if !are_tied {
                    break;
                }
            }
            bits = match found {
                0 if bits > best() => steer(bits, 0.0, WANTED_FINALISTS, list).max(best()),
                FINALISTS.. if bits < best() => best(),
                _ => break,
            };
        }
        Ok(runs)
    }
}
