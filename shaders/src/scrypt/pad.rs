//! The ways in which a GPU keeps ROMix's scratchpad.
//!
//! Each workgroup owns one stretch of the buffer. In it, block `i` of every thread lies side by
//! side, so that a fill step writes one run of memory. A block is 128 bytes: one cache line.

use super::{BLOCK_QUADS, Rows};
use crate::{Array, Traced, Tracer};
use adit_shared::scrypt::{Scratchpad, block_mix};
use adit_shared::{Flow, Four, Word};
use std::array;

/// A scratchpad for one traced hash per thread.
pub(super) trait Pad<'t>: Scratchpad<Traced<'t>, Four<Traced<'t>>> {}
impl<'t, P: Scratchpad<Traced<'t>, Four<Traced<'t>>>> Pad<'t> for P {}

fn offset(index: Traced<'_>, by: usize) -> Traced<'_> {
    index + Traced::lit(by as u32)
}

/// Each thread moves its own blocks, so one access touches a sliver of many cache lines.
pub(super) struct OwnRows<'t> {
    buffer: Array<'t, 4>,
    /// Where this workgroup's stretch starts.
    stretch: Traced<'t>,
    /// Where this thread's block 0 starts.
    own: Traced<'t>,
    /// The distance from a thread's block to its next one.
    stride: u32,
}

impl<'t> OwnRows<'t> {
    pub fn new(gpu: &'t Tracer, blocks: u32) -> Self {
        let stride = gpu.worksize() * BLOCK_QUADS;
        let stretch = gpu.group() * (blocks * stride);
        Self {
            buffer: gpu.buffer("pad"),
            stretch,
            own: stretch + gpu.thread() * BLOCK_QUADS,
            stride,
        }
    }
}

impl<'t> Scratchpad<Traced<'t>, Four<Traced<'t>>> for OwnRows<'t> {
    fn store(&mut self, i: Traced<'t>, x: &Rows<'t>) {
        let start = self.own + i * self.stride;
        x.iter().enumerate().for_each(|(k, row)| self.buffer.store(offset(start, k), row.0));
    }

    fn load(&mut self, j: Traced<'t>) -> Rows<'t> {
        let start = self.own + j * self.stride;
        array::from_fn(|k| Four(self.buffer.load(offset(start, k))))
    }
}

/// Threads work in teams of eight, which move their members' blocks one at a time, 16 bytes each,
/// so every access is a whole cache line. Blocks pass between thread and team through a tile of
/// workgroup memory.
pub(super) struct Staged<'t> {
    gpu: &'t Tracer,
    rows: OwnRows<'t>,
    tile: Array<'t, 4>,
    /// Where each thread says which block it wants.
    wanted: Array<'t, 1>,
    thread: Traced<'t>,
    /// The first thread of this one's team.
    team: Traced<'t>,
    /// Where this thread's quad of the first member's block is in the tile, and in the buffer.
    in_tile: Traced<'t>,
    in_buffer: Traced<'t>,
}

/// A block takes nine quads of the tile, not eight, which spreads the threads over the memory banks.
const TILE_STRIDE: u32 = BLOCK_QUADS + 1;

impl<'t> Staged<'t> {
    pub fn new(gpu: &'t Tracer, rows: OwnRows<'t>) -> Self {
        let thread = gpu.thread();
        let quad = thread % BLOCK_QUADS;
        let team = thread - quad;
        Self {
            gpu,
            tile: gpu.shared("tile", gpu.worksize() * TILE_STRIDE),
            wanted: gpu.shared("wanted", gpu.worksize()),
            thread,
            team,
            in_tile: team * TILE_STRIDE + quad,
            in_buffer: rows.stretch + team * BLOCK_QUADS + quad,
            rows,
        }
    }

    fn own_slot(&self, quad: usize) -> Traced<'t> {
        offset(self.thread * TILE_STRIDE, quad)
    }

    fn member_slot(&self, member: usize) -> Traced<'t> {
        offset(self.in_tile, member * TILE_STRIDE as usize)
    }

    fn member_block(&self, member: usize, block: Traced<'t>) -> Traced<'t> {
        offset(self.in_buffer + block * self.rows.stride, member * BLOCK_QUADS as usize)
    }
}

// A thread only ever reads the quads of the buffer that it wrote itself, so the barriers need to
// order workgroup memory alone.
impl<'t> Scratchpad<Traced<'t>, Four<Traced<'t>>> for Staged<'t> {
    fn store(&mut self, i: Traced<'t>, x: &Rows<'t>) {
        x.iter().enumerate().for_each(|(k, row)| self.tile.store(self.own_slot(k), row.0));
        self.gpu.barrier();
        let quads: [_; 8] = array::from_fn(|member| self.tile.load(self.member_slot(member)));
        for (member, quad) in quads.into_iter().enumerate() {
            self.rows.buffer.store(self.member_block(member, i), quad);
        }
        self.gpu.barrier();
    }

    fn load(&mut self, j: Traced<'t>) -> Rows<'t> {
        self.wanted.store(self.thread, [j]);
        self.gpu.barrier();
        // All eight loads are issued before the first is waited for.
        let quads: [_; 8] = array::from_fn(|member| {
            let [j] = self.wanted.load(offset(self.team, member));
            self.rows.buffer.load(self.member_block(member, j))
        });
        for (member, quad) in quads.into_iter().enumerate() {
            self.tile.store(self.member_slot(member), quad);
        }
        self.gpu.barrier();
        array::from_fn(|k| Four(self.tile.load(self.own_slot(k))))
    }
}

/// Trades time for memory: keeps one block in `gap`, and gets the others from the kept one before.
pub(super) struct Gapped<'t, P> {
    pub gpu: &'t Tracer,
    pub pad: P,
    pub gap: u32,
}

impl<'t, P: Pad<'t>> Scratchpad<Traced<'t>, Four<Traced<'t>>> for Gapped<'t, P> {
    fn store(&mut self, i: Traced<'t>, x: &Rows<'t>) {
        if self.gap == 1 {
            return self.pad.store(i, x);
        }
        self.gpu.when((i % self.gap).is_zero(), || self.pad.store(i / self.gap, x));
    }

    fn load(&mut self, j: Traced<'t>) -> Rows<'t> {
        let (gpu, kept) = (self.gpu, self.pad.load(j / self.gap));
        if self.gap == 1 {
            return kept;
        }
        gpu.repeat(Traced::lit(0)..j % self.gap, &mut (), kept, |(), _, x| block_mix(gpu, x))
    }
}
