//! A device's lists, seen as 256-bit values and the indices behind them.

use super::survey::{self, Survey};
use crate::device::{BitecoinDevice, Entry, Merge, Source};
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_shared::bitecoin::{Pairing, window};
use std::array;
use std::collections::HashSet;
use std::num::Wrapping;

/// The bits of its value that an entry keeps.
const WINDOW: u32 = 160;
/// The first merge has to clear this many for the windows to reach the last bit.
pub const FULL_REACH: u32 = 256 - WINDOW;

pub struct Lists<'e> {
    pub device: &'e mut dyn BitecoinDevice,
    pub pairing: Pairing<u32>,
    pub distance: i64,
    /// The top bits that list 0 has cleared, which is where the windows lie.
    pub cleared: u32,
    /// How many items the merge into each list takes: first the places, then each list in turn.
    pub lengths: Vec<u32>,
}

impl Lists<'_> {
    /// Writes list 0 from the first `length` places: the pairs of pairs that agree in their top `bits`
    /// and weigh less than `limit`.
    pub fn merge_places(
        &mut self,
        length: u32,
        bits: u32,
        limit: u32,
        room: u32,
    ) -> Result<u32, Fault> {
        self.cleared = bits;
        self.run(Merge {
            from: Source::Places {
                pairing: self.pairing,
                mask: U256::top_mask(bits).limbs(),
                limit,
            },
            length,
            room,
        })
    }

    /// Writes `list` from the items that, in their top `bits`, differ by `flip`.
    pub fn merge(&mut self, list: usize, bits: u32, flip: U256, room: u32) -> Result<u32, Fault> {
        let length = self.lengths[list];
        let Some(list) = list.checked_sub(1) else {
            return self.merge_places(length, bits, u32::MAX, room);
        };
        let (mask, cleared) = (U256::top_mask(bits), U256::top_mask(self.cleared).wrapping_limbs());
        let [mask, flip] = [mask, flip & mask]
            .map(|all| window(all.wrapping_limbs(), &cleared).map(|limb| limb.0));
        self.run(Merge { from: Source::Entries { list, mask, flip }, length, room })
    }

    fn run(&mut self, merge: Merge) -> Result<u32, Fault> {
        let found = self.device.merge(&merge)?;
        self.lengths.truncate(merge.from.target() + 1);
        self.lengths.push(found.min(merge.room));
        Ok(found)
    }

    /// The most top bits that a merge into `list` can see.
    pub fn reach(&self, list: usize) -> u32 {
        if list == 0 { 256 } else { 256.min(self.cleared + WINDOW) }
    }

    /// Some entries of `list`, or all of a short one.
    pub fn sample(&mut self, list: usize) -> Result<Vec<Entry>, Fault> {
        self.device.entries(list, &survey::parts(self.lengths[list + 1]))
    }

    /// A survey of what the merge into `list` takes.
    pub fn survey(&mut self, list: usize) -> Result<Survey, Fault> {
        let sample = if let Some(source) = list.checked_sub(1) {
            // Siblings lie side by side and match far more often than others, but are not merged.
            let (mut entries, mut seen) = (self.sample(source)?, HashSet::new());
            entries.retain(|entry| entry.parents.map(|parent| seen.insert(parent)) == [true; 2]);
            entries.iter().map(|entry| self.value(entry)).collect()
        } else {
            let places = self.device.places(&survey::parts(self.lengths[0]))?;
            let pairing = self.pairing.map(Wrapping);
            places
                .into_iter()
                .map(|base| pairing.pattern(Wrapping(base)))
                .map(U256::from_wrapping)
                .collect()
        };
        Ok(Survey::new(sample, self.lengths[list]))
    }

    /// An entry's window, put back in its place.
    pub fn value(&self, entry: &Entry) -> U256 {
        let place =
            U256::top_mask(self.cleared + WINDOW) ^ U256::top_mask(self.cleared.min(FULL_REACH));
        U256::from_limbs(array::from_fn(|i| entry.value[i % 5])) & place
    }

    /// The indices whose hashes XOR to an entry of `list`. Some may stand twice.
    pub fn indices(&mut self, list: usize, entry: &Entry) -> Result<Vec<u32>, Fault> {
        let mut parents = entry.parents.to_vec();
        for earlier in (0..list).rev() {
            if parents.iter().any(|&parent| parent >= self.lengths[earlier + 1]) {
                return Err(Fault::Wrong(
                    "a merge gave an entry whose parent does not exist".into(),
                ));
            }
            let parts: Vec<_> = parents.iter().map(|&parent| parent..parent + 1).collect();
            parents = self
                .device
                .entries(earlier, &parts)?
                .iter()
                .flat_map(|entry| entry.parents)
                .collect();
        }
        Ok(parents
            .into_iter()
            .flat_map(|base| [base, (i64::from(base) + self.distance) as u32])
            .collect())
    }
}
