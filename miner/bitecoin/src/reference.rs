//! The sieve and the merge done the slow and obvious way, for checking devices.

use crate::device::{Entry, Sift, Source};
use adit_common::u256::{U256, U256Ext};
use adit_shaders::bitecoin::ROWS;
use adit_shared::bitecoin::{Matching, Pairing, Window, tag, weight, window};
use std::num::Wrapping;

/// About the median weight of an entry in list 0.
const LIMIT: u32 = 58;
/// No more items than this share a key, so no chain is cut short.
const MAX_GROUP: usize = 6;

/// The weight of each index that `sift` covers, in order.
fn weights(sift: &Sift) -> impl Iterator<Item = u32> {
    let (table, words) = (sift.table(), sift.pairing.map(Wrapping));
    (0..sift.count).map(move |offset| {
        let number = words.line.at(Wrapping(sift.first + offset / ROWS * ROWS));
        let row = &table[(offset % ROWS) as usize];
        sift.sieve.weight(&number, |at| Wrapping(row[at]), &words.difference).0
    })
}

/// The highest limit with which `sift` keeps no more than `count` places.
pub fn limit_keeping(sift: &Sift, count: usize) -> u32 {
    *Vec::from_iter(weights(sift)).select_nth_unstable(count).1
}

/// The places that `sift` keeps, in rising order.
pub fn sifted(sift: &Sift) -> Vec<u32> {
    let kept = (0..).zip(weights(sift)).filter(|&(_, weight)| weight < sift.limit);
    kept.map(|(offset, _)| sift.first + offset).collect()
}

/// A merge, with the list that it reads.
#[derive(Clone, Debug)]
pub struct MergeInput {
    pub from: Source,
    /// One of these two is empty, as `from` says.
    pub places: Vec<u32>,
    pub entries: Vec<Entry>,
}

impl MergeInput {
    /// A merge of the pairs at `places`, on as few bits as crowd no key.
    pub fn of_places(pairing: Pairing<u32>, places: Vec<u32>) -> Self {
        let mask = sparse_matching(&pairs(pairing, &places), 0).mask.map(|limb| limb.0);
        Self { from: Source::Places { pairing, mask, limit: LIMIT }, places, entries: Vec::new() }
    }

    /// The same for the `entries` of `list`. `flip` is for the top limb.
    pub fn of_entries(list: usize, flip: u32, entries: Vec<Entry>) -> Self {
        let matching = sparse_matching(&items(&entries), flip);
        let [mask, flip] = [matching.mask, matching.flip].map(|limbs| limbs.map(|limb| limb.0));
        Self { from: Source::Entries { list, mask, flip }, places: Vec::new(), entries }
    }

    pub fn length(&self) -> u32 {
        (self.places.len() + self.entries.len()) as u32
    }

    /// Tries every two items.
    pub fn merged(&self) -> Vec<Entry> {
        match self.from {
            Source::Places { pairing, mask, limit } => {
                let matching = Matching { mask: mask.map(Wrapping), flip: [Wrapping(0); 8] };
                let keep =
                    |xor| Some(window(xor, &matching.mask)).filter(|kept| weight(kept).0 < limit);
                merge(&pairs(pairing, &self.places), matching, keep)
            }
            Source::Entries { mask, flip, .. } => merge(
                &items(&self.entries),
                Matching { mask: mask.map(Wrapping), flip: flip.map(Wrapping) },
                Some,
            ),
        }
    }
}

struct Item<const N: usize> {
    value: [Wrapping<u32>; N],
    name: u32,
    tag: u32,
}

fn pairs(pairing: Pairing<u32>, places: &[u32]) -> Vec<Item<8>> {
    let pairing = pairing.map(Wrapping);
    places
        .iter()
        .map(|&base| Item { value: pairing.pattern(Wrapping(base)), name: base, tag: base })
        .collect()
}

fn items(entries: &[Entry]) -> Vec<Item<5>> {
    (0..)
        .zip(entries)
        .map(|(name, entry)| Item { value: entry.value.map(Wrapping), name, tag: entry.tag })
        .collect()
}

/// The top `bits` of `N` limbs.
pub fn top_mask<const N: usize>(bits: u32) -> [u32; N] {
    std::array::from_fn(|i| U256::top_mask(bits).limbs()[8 - N + i])
}

/// The matching on the fewest top bits with which no key is crowded.
fn sparse_matching<const N: usize>(items: &[Item<N>], flip: u32) -> Matching<Wrapping<u32>, N> {
    let matching = |bits| Matching {
        mask: top_mask(bits).map(Wrapping),
        flip: std::array::from_fn(|i| Wrapping(if i + 1 == N { flip } else { 0 })),
    };
    let is_crowded = |&bits: &u32| {
        let mut keys: Vec<_> = items.iter().map(|item| matching(bits).key(item.value)).collect();
        keys.sort_unstable();
        keys.chunk_by(Wrapping::eq).any(|group| group.len() > MAX_GROUP)
    };
    matching(2 + Vec::from_iter(2..32 * N as u32).partition_point(is_crowded) as u32)
}

fn merge<const N: usize>(
    items: &[Item<N>],
    matching: Matching<Wrapping<u32>, N>,
    keep: impl Fn([Wrapping<u32>; N]) -> Option<Window<Wrapping<u32>>>,
) -> Vec<Entry> {
    let mut merged = Vec::new();
    for (a, b) in (0..items.len()).flat_map(|i| items[..i].iter().map(move |a| (a, &items[i]))) {
        let xor = std::array::from_fn(|i| a.value[i] ^ b.value[i]);
        if matching.accepts(xor).0 != 0
            && a.tag != b.tag
            && let Some(kept) = keep(xor)
        {
            let (value, tag) = (kept.map(|limb| limb.0), tag(matching.key(a.value)).0);
            merged.push(Entry { value, parents: [a.name, b.name], tag });
        }
    }
    merged
}
