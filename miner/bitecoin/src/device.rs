//! What every back end does for Bitecoin.
//!
//! A *place* is an index that the sieve has kept. A device holds a list of places and [`LISTS`] lists
//! of entries, and the caller keeps their lengths. A call that writes a list gives the length that it
//! would have with unlimited room. Items come in no particular order.

use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_protocol::puzzle::Hash;
use adit_shaders::bitecoin::ROWS;
use adit_shared::bitecoin::{Pairing, ROW_WORDS, Sieve, TAG_BITS, Window};
use bytemuck::{Pod, Zeroable};
use serde::Serialize;
use std::num::Wrapping;
use std::ops::Range;
use std::{array, iter};

/// An entry of list `n` stands for `4 << n` indices.
pub const LISTS: usize = 5;

pub trait BitecoinDevice: Send {
    fn capacity(&self) -> Capacity;

    /// Hashes by plain steps, and returns those that are to be shown. It overwrites list 0.
    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault>;

    /// Sieves a range of indices. Those whose weight is below the limit are added to the list of places.
    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault>;

    /// Writes an entry for each two items that match and have different tags.
    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault>;

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault>;

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault>;

    /// Gives up a GPU's memory, and with it the lists, until the next call.
    fn free_memory(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}

/// How long a device's lists can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Capacity {
    entries: u32,
}

impl Capacity {
    /// For each entry of list 0: all the lists, and four places with their share of the chains.
    const BYTES_PER_ENTRY: u64 = 32 * 5 / 2 + 4 * 16;
    /// What the self-test needs.
    const MIN_ENTRIES: u64 = 1 << 14;
    /// A GPU keeps an entry's link in the same word as its tag.
    const MAX_ENTRIES: u64 = (1 << (32 - TAG_BITS)) - 1;

    /// The most that fits in `bytes`, with no list over `buffer_bytes`.
    pub fn fitting(bytes: u64, buffer_bytes: u64) -> Result<Self, Fault> {
        let entries = (bytes / Self::BYTES_PER_ENTRY).min(buffer_bytes / 32).min(Self::MAX_ENTRIES);
        if entries < Self::MIN_ENTRIES {
            let needed = adit_common::text::bytes(Self::MIN_ENTRIES * Self::BYTES_PER_ENTRY);
            return Err(Fault::Driver(format!(
                "it has no room for the smallest search, which takes {needed}"
            )));
        }
        Ok(Self { entries: entries as u32 })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.entries) * Self::BYTES_PER_ENTRY
    }

    pub fn places(self) -> u32 {
        4 * self.entries
    }

    /// The deeper lists are shorter, because with so many indices short ones reach zero.
    pub fn entries(self, list: usize) -> u32 {
        self.entries / [1, 1, 4, 8, 8][list]
    }
}

/// A request to hash `count` indices from `first` on.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub hash: Hash,
    pub first: u32,
    pub count: u32,
    /// The offsets whose hashes are wanted.
    pub show: Range<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sift {
    #[serde(with = "SieveName")]
    pub sieve: Sieve,
    #[serde(with = "pairing_words")]
    pub pairing: Pairing<u32>,
    pub first: u32,
    /// At most [`Self::MAX_COUNT`].
    pub count: u32,
    /// A place is kept if its weight is below this.
    pub limit: u32,
    /// How long the list is now, and how long it may get.
    pub length: u32,
    pub room: u32,
}

impl Sift {
    pub const MAX_COUNT: u32 = 1 << 30;

    /// The rows that [`Sieve::weight`] needs, from walking along the line.
    pub fn table(&self) -> Vec<[u32; ROW_WORDS]> {
        let line = self.pairing.map(Wrapping).line;
        let walk = iter::successors(Some([Wrapping(0); 8]), |&t| Some(line.add(t, line.slope)));
        let row = |t| {
            let [t, complement] = [t, line.complement].map(U256::from_wrapping);
            let less = t.wrapping_add(complement).limbs();
            let t = t.limbs();
            array::from_fn(|i| *t.iter().chain(&less).nth(i).unwrap_or(&!less[7]))
        };
        walk.map(row).take(ROWS as usize).collect()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Merge {
    pub from: Source,
    /// How many items there are to merge, and how many entries may come of it.
    pub length: u32,
    pub room: u32,
}

#[derive(Clone, Debug, Serialize)]
pub enum Source {
    /// The pairs at the places. The result is list 0, whose values are windows and whose parents
    /// are the pairs' bases.
    Places {
        #[serde(with = "pairing_words")]
        pairing: Pairing<u32>,
        mask: [u32; 8],
        /// An entry is kept if its weight is below this.
        limit: u32,
    },
    /// The result is the next list, whose parents are positions in this one.
    Entries { list: usize, mask: Window<u32>, flip: Window<u32> },
}

impl Source {
    /// The list that a merge from here writes.
    pub fn target(&self) -> usize {
        if let Self::Entries { list, .. } = self { list + 1 } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The XOR of the parents' values.
    pub value: Window<u32>,
    pub parents: [u32; 2],
    /// A device may use the bits above the tag's once it merges the list.
    pub tag: u32,
}

#[derive(Serialize)]
#[serde(remote = "Sieve")]
enum SieveName {
    Bases,
    Differences,
}

/// A pairing's words, in the order in which the kernels read them.
pub fn words(pairing: &Pairing<u32>) -> Vec<u32> {
    let mut words = Vec::new();
    pairing.map(|word| words.push(word));
    words
}

mod pairing_words {
    use super::*;

    pub fn serialize<S: serde::Serializer>(
        pairing: &Pairing<u32>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        words(pairing).serialize(to)
    }
}
