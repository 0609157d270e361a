//! Finds the items of a list that have the same key.
//!
//! The keys are first dealt into partitions by their top bits. Each partition then fits in a core's
//! cache, where its items are put on chains. The loops over the chains have no branch to mispredict.

use crate::device::Entry;
use adit_cpu::run_in_parallel;
use adit_shaders::bitecoin::MAX_CHAIN;
use std::mem;
use std::ops::Range;

/// About this many items and their chains take a third of a MiB.
const PARTITION: usize = 1 << 14;
/// How many keys are made at a time.
const CHUNK: usize = 1 << 12;

/// Two items that may match.
#[derive(Clone, Copy, Default)]
pub struct Candidate {
    pub ids: [u32; 2],
    pub key: u32,
}

#[derive(Clone, Copy)]
struct Item {
    key: u32,
    id: u32,
}

/// One thread's memory, which is kept from one merge to the next.
#[derive(Default)]
pub struct Joiner {
    partitions: Vec<Vec<Item>>,
    items: Vec<Item>,
    /// A link is a position in `items` plus 1, or 0 at the end of a chain.
    heads: Vec<u32>,
    links: Vec<u32>,
    /// The items that have not reached the end of their chain, each with its next link.
    walkers: Vec<(Item, u32)>,
    candidates: Vec<Candidate>,
    entries: Vec<Entry>,
}

/// `keys` fills in the keys of a part of `0..length`. `take` gets the candidates in batches, each
/// with an empty vector for its own use.
pub fn run(
    joiners: &mut [Joiner],
    length: usize,
    keys: impl Fn(Range<usize>, &mut [u32]) + Sync,
    take: impl Fn(&mut [Candidate], &mut Vec<Entry>) + Sync,
) {
    let count = length.div_ceil(PARTITION);
    let share = PARTITION / joiners.len() * 9 / 8;
    for Joiner { partitions, .. } in &mut *joiners {
        partitions.resize_with(count.max(partitions.len()), || Vec::with_capacity(share));
        partitions.iter_mut().for_each(Vec::clear);
    }
    run_in_parallel(joiners, length.div_ceil(CHUNK), |joiner, job| {
        let (part, mut made) = (job * CHUNK..length.min((job + 1) * CHUNK), [0; CHUNK]);
        keys(part.clone(), &mut made[..part.len()]);
        for (id, key) in part.zip(made) {
            let partition =
                &mut joiner.partitions[((u64::from(key) * count as u64) >> 32) as usize];
            if partition.len() == partition.capacity() {
                // Doubling would take more memory than the budget allows for.
                partition.reserve_exact(partition.len() / 4 + 16);
            }
            partition.push(Item { key, id: id as u32 });
        }
    });

    let dealt: Vec<_> =
        joiners.iter_mut().map(|joiner| mem::take(&mut joiner.partitions)).collect();
    run_in_parallel(joiners, count, |joiner, job| {
        joiner.items.clear();
        dealt.iter().for_each(|partitions| joiner.items.extend(&partitions[job]));
        joiner.join(&take);
    });
    joiners.iter_mut().zip(dealt).for_each(|(joiner, partitions)| joiner.partitions = partitions);
}

impl Joiner {
    fn join(&mut self, take: impl Fn(&mut [Candidate], &mut Vec<Entry>)) {
        const CHAINS: usize = 2 * PARTITION;
        let Self { items, heads, links, walkers, candidates, entries, .. } = self;
        heads.clear();
        heads.resize(CHAINS, 0);
        links.resize(items.len(), 0);
        walkers.resize(items.len(), (Item { key: 0, id: 0 }, 0));
        candidates.resize(items.len(), Candidate::default());

        // Each loop writes every result, and moves on only past those that count.
        let mut walking = 0;
        for (i, (&item, link)) in (1..).zip(items.iter().zip(&mut *links)) {
            // The lowest bit of a key is often 0.
            *link = mem::replace(&mut heads[item.key as usize / 2 % CHAINS], i);
            walkers[walking] = (item, *link);
            walking += usize::from(*link != 0);
        }
        let mut found = 0;
        for step in 1..=MAX_CHAIN {
            for i in 0..mem::take(&mut walking) {
                let (item, link) = walkers[i];
                let (other, next) = (items[link as usize - 1], links[link as usize - 1]);
                candidates[found] = Candidate { ids: [item.id, other.id], key: item.key };
                found += usize::from(item.key == other.key);
                walkers[walking] = (item, next);
                walking += usize::from(next != 0);
            }
            // The next step may find as many as are still walking.
            if found + walking >= candidates.len() || walking == 0 || step == MAX_CHAIN {
                entries.clear();
                take(&mut candidates[..mem::take(&mut found)], entries);
            }
            if walking == 0 {
                break;
            }
        }
    }
}
