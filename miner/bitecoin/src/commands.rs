//! Turns each request of the solver into writes, launches and reads on a GPU.

use crate::device::{self, Merge, Run, Sift, Source};
use adit_gpu::{BufferId, CommandList, KernelId, Launch, MAX_LOOP_STEPS, MAX_WORKGROUPS};
use adit_shaders::bitecoin::{FIRST_ROW, Kernels, ROWS};
use adit_shared::bitecoin::{ROW_WORDS, Sieve};
use std::num::Wrapping;

pub const TABLE_WORDS: u32 = FIRST_ROW + ROWS * ROW_WORDS as u32;
pub const ENTRY_WORDS: u32 = 8;
pub const PLACE_WORDS: u32 = 2;
/// Chains for each item of a merge. With more, fewer items meet others that they do not match.
pub const CHAINS: u32 = 2;

/// The kernels and buffers that the commands use.
pub struct Commands {
    pub worksize: u32,
    pub kernels: Kernels<KernelId>,
    pub table: BufferId,
    pub length: BufferId,
    pub places: BufferId,
    pub heads: BufferId,
    pub lists: Vec<BufferId>,
}

impl Commands {
    /// The launches that give each of `items` a thread.
    fn launches(
        &self,
        kernel: KernelId,
        items: u32,
        buffers: &[BufferId],
        arguments: &[u32],
    ) -> Vec<Launch> {
        let most = MAX_WORKGROUPS as u32 * self.worksize;
        let launch = |first: u32| Launch {
            kernel,
            buffers: buffers.to_vec(),
            arguments: [&[first, items], arguments].concat(),
            workgroups: most.min(items - first).div_ceil(self.worksize),
        };
        (0..items).step_by(most as usize).map(launch).collect()
    }

    /// Runs launches that add to a list of `length` items, and reads its new length.
    fn append(&self, table: Vec<u32>, length: u32, launches: Vec<Launch>) -> CommandList {
        let writes = vec![(self.table, table), (self.length, vec![length])];
        CommandList { writes, launches, reads: vec![(self.length, 0..1)] }
    }

    /// It reads the hashes that `run` shows.
    pub fn hash(&self, run: &Run) -> CommandList {
        let (numbers, hash) = ([self.lists[0]], run.hash);
        let seed = adit_shared::bitecoin::seed(hash.origin.map(Wrapping), Wrapping(run.first))
            .map(|limb| limb.0);
        let mut launches = self.launches(self.kernels.seed, run.count, &numbers, &seed);
        for done in (0..hash.steps).step_by(MAX_LOOP_STEPS as usize) {
            let arguments =
                [&[MAX_LOOP_STEPS.min(hash.steps - done)], &hash.multiplier[..]].concat();
            launches.extend(self.launches(self.kernels.steps, run.count, &numbers, &arguments));
        }
        let reads = vec![(numbers[0], run.show.start * ENTRY_WORDS..run.show.end * ENTRY_WORDS)];
        CommandList { launches, reads, ..CommandList::default() }
    }

    /// It reads the new length of the list of places.
    pub fn sift(&self, sift: &Sift) -> CommandList {
        let mut table = device::words(&sift.pairing);
        table.resize(FIRST_ROW as usize, 0);
        table.extend(sift.table().as_flattened());
        let kernel = match sift.sieve {
            Sieve::Bases => self.kernels.sift_bases,
            Sieve::Differences => self.kernels.sift_differences,
        };
        let launches = self.launches(
            kernel,
            sift.count.div_ceil(ROWS),
            &[self.table, self.places, self.length],
            &[sift.first, sift.count, sift.limit, sift.room],
        );
        self.append(table, sift.length, launches)
    }

    /// It reads the length of the merged list.
    pub fn merge(&self, &Merge { ref from, length, room }: &Merge) -> CommandList {
        let Kernels { clear, link_places, join_places, link_entries, join_entries, .. } =
            self.kernels;
        let ([link, join], buffers, arguments, table) = match *from {
            Source::Places { pairing, mask, limit } => {
                let table = [device::words(&pairing), mask.into(), vec![limit]].concat();
                ([link_places, join_places], vec![self.table, self.places], Vec::new(), table)
            }
            Source::Entries { list, mask, flip } => (
                [link_entries, join_entries],
                vec![self.lists[list]],
                [mask, flip].concat(),
                Vec::new(),
            ),
        };
        let pass = |kernel, more: &[BufferId], last| {
            self.launches(
                kernel,
                length,
                &[&buffers, more].concat(),
                &[&arguments[..], &[last]].concat(),
            )
        };
        let mut launches = self.launches(clear, CHAINS * length, &[self.heads], &[]);
        launches.extend(pass(link, &[self.heads], CHAINS * length));
        launches.extend(pass(join, &[self.lists[from.target()], self.length], room));
        self.append(table, 0, launches)
    }
}
