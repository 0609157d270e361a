//! Bitecoin on all cores.

mod join;
mod simd;

use super::device::{BitecoinDevice, Capacity, Entry, LISTS, Merge, Run, Sift, Source};
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_cpu::{Appender, Isa, run_in_parallel};
use adit_shared::bitecoin::{Matching, tag};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use join::{Candidate, Joiner};
use memmap2::MmapMut;
use simd::Task;
use std::num::{NonZeroU16, Wrapping};
use std::ops::Range;
use std::sync::Mutex;

/// How many indices a thread hashes at a time, and how many it sifts.
const HASH_CHUNK: usize = 256;
const SIFT_CHUNK: u32 = 1 << 17;
/// No entry has this tag.
const REFUSED: u32 = u32::MAX;

pub struct CpuBitecoin {
    isa: Isa,
    capacity: Capacity,
    /// One for each thread.
    joiners: Vec<Joiner>,
    places: MmapMut,
    lists: Vec<MmapMut>,
}

impl CpuBitecoin {
    /// The system gives the memory only as far as it comes to be used.
    pub fn new(isa: Isa, threads: NonZeroU16, capacity: Capacity) -> Result<Self, Fault> {
        let map =
            |bytes| adit_cpu::huge_pages(bytes).map_err(|error| Fault::Memory(error.to_string()));
        let list = |list| map(capacity.entries(list) as usize * size_of::<Entry>());
        Ok(Self {
            isa,
            capacity,
            joiners: (0..threads.get()).map(|_| Joiner::default()).collect(),
            places: map(4 * capacity.places() as usize)?,
            lists: (0..LISTS).map(list).collect::<Result<_, _>>()?,
        })
    }
}

fn read<T: Pod>(memory: &[u8], parts: &[Range<u32>]) -> Vec<T> {
    let part = |part: &Range<u32>| &cast_slice(memory)[part.start as usize..part.end as usize];
    parts.iter().flat_map(part).copied().collect()
}

impl BitecoinDevice for CpuBitecoin {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault> {
        let hashes = &mut cast_slice_mut(&mut self.lists[0])[..run.count as usize];
        let chunks: Vec<_> = hashes.chunks_mut(HASH_CHUNK).map(Mutex::new).collect();
        run_in_parallel(&mut self.joiners, chunks.len(), |_, job| {
            let out = &mut chunks[job].lock().expect("each chunk has one job");
            let first = run.first.wrapping_add((job * HASH_CHUNK) as u32);
            self.isa.run(Task::Hash { hash: run.hash, first, out });
        });
        let shown = read(&self.lists[0], std::slice::from_ref(&run.show));
        Ok(shown.into_iter().map(U256::from_limbs).collect())
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        let free = &mut cast_slice_mut(&mut self.places)[sift.length as usize..sift.room as usize];
        let (places, table) = (Appender::new(free), &sift.table());
        run_in_parallel(&mut self.joiners, sift.count.div_ceil(SIFT_CHUNK) as usize, |_, job| {
            let (start, mut out) = (job as u32 * SIFT_CHUNK, Vec::new());
            let offsets = start..sift.count.min(start + SIFT_CHUNK);
            self.isa.run(Task::Sift { sift, table, offsets, out: &mut out });
            places.append(&out);
        });
        Ok(sift.length.saturating_add(places.offered()))
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        let (isa, length) = (self.isa, merge.length as usize);
        let (earlier, later) = self.lists.split_at_mut(merge.from.target());
        let merged = Appender::new(&mut cast_slice_mut(&mut later[0])[..merge.room as usize]);
        match merge.from {
            Source::Places { pairing, mask, limit } => {
                let bases: &[u32] = &cast_slice(&self.places)[..length];
                let keys = |part: Range<usize>, out: &mut [u32]| {
                    isa.run(Task::PlaceKeys { pairing, mask, bases: &bases[part], out });
                };
                join::run(&mut self.joiners, length, keys, |candidates, out| {
                    // In a loop of their own, many of these reads wait for memory at once.
                    candidates
                        .iter_mut()
                        .for_each(|two| two.ids = two.ids.map(|id| bases[id as usize]));
                    isa.run(Task::JoinPlaces { pairing, mask, limit, candidates, out });
                    merged.append(out);
                });
            }
            Source::Entries { list, mask, flip } => {
                let entries: &[Entry] = &cast_slice(&earlier[list])[..length];
                let keys = |part: Range<usize>, out: &mut [u32]| {
                    isa.run(Task::EntryKeys { mask, flip, entries: &entries[part], out });
                };
                let matching = Matching { mask: mask.map(Wrapping), flip: flip.map(Wrapping) };
                join::run(&mut self.joiners, length, keys, |candidates, out| {
                    // These reads wait for memory too, so the loop has no branch. What does not match is
                    // marked, and dropped afterwards.
                    out.extend(candidates.iter().map(|&Candidate { ids, key }| {
                        let [a, b] = ids
                            .map(|id| &entries[id as usize])
                            .map(|entry| (entry.value.map(Wrapping), Wrapping(entry.tag)));
                        let (xor, is_match) = matching.join(a, b);
                        Entry {
                            value: xor.map(|limb| limb.0),
                            parents: ids,
                            tag: tag(Wrapping(key)).0 | !is_match.0,
                        }
                    }));
                    out.retain(|new| new.tag != REFUSED);
                    merged.append(out);
                });
            }
        }
        Ok(merged.offered())
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        Ok(read(&self.places, parts))
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        Ok(read(&self.lists[list], parts))
    }
}

#[cfg(test)]
pub fn small_cpu() -> CpuBitecoin {
    let capacity = Capacity::fitting(16 << 20, u64::MAX).unwrap();
    CpuBitecoin::new(Isa::available()[0], 2.try_into().unwrap(), capacity).unwrap()
}
