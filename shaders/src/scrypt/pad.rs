//! The ways in which a GPU keeps ROMix's scratchpad.
//!
//! Each workgroup owns one stretch of the buffer. In it, block `i` of every hash lies side by
//! side, so that a fill step writes one run of memory. A block is 128 bytes: one cache line.

use super::gap::Slots;
use super::{BLOCK_QUADS, Rows};
use crate::{Array, Traced, Tracer};
use adit_shared::Four;
use adit_shared::scrypt::Scratchpad;
use std::array;

/// `f` of each quad of a block, or of each member of a team.
fn eight<T>(f: impl Fn(u32) -> T) -> [T; 8] {
    array::from_fn(|i| f(i as u32))
}

/// Where one hash's blocks lie in the buffer.
#[derive(Clone, Copy)]
pub(super) struct Place<'t> {
    pub buffer: Array<'t, 4>,
    /// Where its block 0 starts.
    first: Traced<'t>,
    /// The distance from one of its blocks to the next.
    stride: u32,
}

impl<'t> Place<'t> {
    /// The place of hash number `hash` among the `hashes` of workgroup `group`. Each has `blocks` blocks.
    pub fn new(
        gpu: &'t Tracer,
        (group, hash): (Traced<'t>, Traced<'t>),
        (hashes, blocks): (u32, u32),
    ) -> Self {
        let stride = hashes * BLOCK_QUADS;
        let first = group * (blocks * stride) + hash * BLOCK_QUADS;
        Self { buffer: gpu.buffer("pad"), first, stride }
    }

    /// Where its block `i` starts.
    pub fn start(self, i: Traced<'t>) -> Traced<'t> {
        self.first + i * self.stride
    }

    /// The same where `mask` is all ones. Elsewhere it is the buffer's first block, which stays in the cache.
    pub fn start_or_first(self, mask: Traced<'t>, i: Traced<'t>) -> Traced<'t> {
        self.start(i) & mask
    }
}

/// Each thread moves its own blocks, so one access touches a sliver of many cache lines.
pub(super) struct OwnRows<'t>(pub Place<'t>);

impl<'t> OwnRows<'t> {
    fn load_from(&self, start: Traced<'t>) -> Rows<'t> {
        eight(|quad| Four(self.0.buffer.skip(quad).load(start)))
    }
}

impl<'t> Scratchpad<Traced<'t>, Four<Traced<'t>>> for OwnRows<'t> {
    fn store(&mut self, i: Traced<'t>, x: &Rows<'t>) {
        let start = self.0.start(i);
        eight(|quad| self.0.buffer.skip(quad).store(start, x[quad as usize].0));
    }

    fn load(&mut self, j: Traced<'t>) -> Rows<'t> {
        self.load_from(self.0.start(j))
    }
}

impl<'t> Slots<'t, Four<Traced<'t>>> for OwnRows<'t> {
    fn load_or_any(&mut self, mask: Traced<'t>, slot: Traced<'t>) -> Rows<'t> {
        self.load_from(self.0.start_or_first(mask, slot))
    }
}

/// Threads work in teams of eight, which move their members' blocks one at a time, 16 bytes each,
/// so every access is a whole cache line. Blocks pass between thread and team through a tile of
/// workgroup memory.
pub(super) struct Staged<'t> {
    gpu: &'t Tracer,
    place: Place<'t>,
    tile: Array<'t, 4>,
    /// Where each thread says which block it wants.
    wanted: Array<'t, 1>,
    thread: Traced<'t>,
    /// The quad of each block that this thread moves, which is also its number in its team.
    quad: Traced<'t>,
    /// The first thread of its team.
    leader: Traced<'t>,
}

/// A block takes nine quads of the tile, not eight, which spreads the threads over the memory banks.
const TILE_STRIDE: u32 = BLOCK_QUADS + 1;

/// The workgroup memory that staging takes for each thread.
pub(super) const STAGED_BYTES: u32 = 16 * TILE_STRIDE + 4;

impl<'t> Staged<'t> {
    pub fn new(gpu: &'t Tracer, place: Place<'t>) -> Self {
        let tile = gpu.shared("tile", gpu.worksize() * TILE_STRIDE);
        let (wanted, thread) = (gpu.shared("wanted", gpu.worksize()), gpu.thread());
        let quad = thread % BLOCK_QUADS;
        Self { gpu, place, tile, wanted, thread, quad, leader: thread / BLOCK_QUADS * BLOCK_QUADS }
    }

    /// Where in the tile this thread's own block starts, and where its quad of its leader's is.
    fn slots(&self) -> (Traced<'t>, Traced<'t>) {
        (self.thread * TILE_STRIDE, self.leader * TILE_STRIDE + self.quad)
    }
}

// A thread only ever reads the quads of the buffer that it wrote itself, so the barriers need to
// order workgroup memory alone.
impl<'t> Scratchpad<Traced<'t>, Four<Traced<'t>>> for Staged<'t> {
    fn store(&mut self, i: Traced<'t>, x: &Rows<'t>) {
        let (own, team) = self.slots();
        eight(|quad| self.tile.skip(quad).store(own, x[quad as usize].0));
        self.gpu.barrier();
        let quads = eight(|member| self.tile.skip(member * TILE_STRIDE).load(team));
        self.gpu.barrier();
        let leaders = self.place.start(i) - self.quad * (BLOCK_QUADS - 1);
        eight(|member| {
            self.place.buffer.skip(member * BLOCK_QUADS).store(leaders, quads[member as usize])
        });
    }

    fn load(&mut self, j: Traced<'t>) -> Rows<'t> {
        let (own, team) = self.slots();
        self.wanted.store(self.thread, [self.place.start(j)]);
        self.gpu.barrier();
        let quads = eight(|member| {
            let [start] = self.wanted.skip(member).load(self.leader);
            self.place.buffer.load(start + self.quad)
        });
        // This barrier orders no data. Without it NVIDIA's compiler saves registers by waiting for
        // some of the loads before it issues the rest, and a step waits for memory three times.
        self.gpu.barrier();
        eight(|member| self.tile.skip(member * TILE_STRIDE).store(team, quads[member as usize]));
        self.gpu.barrier();
        eight(|quad| Four(self.tile.skip(quad).load(own)))
    }
}
