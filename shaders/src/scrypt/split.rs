//! ROMix with four threads for each hash.
//!
//! Thread t of a cluster holds column t of each of the block's eight rows, so it needs a quarter of the
//! registers, and a row is turned by a shuffle. In the scratchpad a thread's eight words are two quads,
//! and a cluster moves each half of a block as 64 bytes in a row.

use super::gap::Slots;
use super::pad::Place;
use super::{BLOCK_QUADS, STATE_WORDS};
use crate::shuffle::Shuffler;
use crate::{Array, Traced, Tracer};
use adit_shared::scrypt::{Block, Scratchpad};
use adit_shared::{Lanes, Row, State, Word};
use std::array;
use std::ops::{Add, BitXor};

/// One thread's word of a row.
#[derive(Clone, Copy)]
pub(super) struct SplitRow<'t> {
    word: Traced<'t>,
    shuffler: Shuffler<'t>,
}

impl<'t> SplitRow<'t> {
    fn with(self, word: Traced<'t>) -> Self {
        Self { word, ..self }
    }
}

impl Add for SplitRow<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(self.word + other.word)
    }
}

impl BitXor for SplitRow<'_> {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self.with(self.word ^ other.word)
    }
}

impl Lanes for SplitRow<'_> {
    fn rotl(self, bits: u32) -> Self {
        self.with(self.word.rotl(bits))
    }
}

impl<'t> State for SplitRow<'t> {
    type Word = Traced<'t>;

    fn visit(&mut self, f: &mut impl FnMut(&mut Traced<'t>)) {
        f(&mut self.word);
    }
}

impl<'t> Row for SplitRow<'t> {
    type Heads = Traced<'t>;

    fn turn(self, by: usize) -> Self {
        Self::turn_three([self; 3])[by - 1]
    }

    fn turn_three(rows: [Self; 3]) -> [Self; 3] {
        rows[0].shuffler.ahead(rows.map(|row| row.word)).map(|word| rows[0].with(word))
    }

    fn heads(self, mask: u32) -> Traced<'t> {
        self.shuffler.of_first(self.word) & Traced::lit(mask)
    }
}

/// A thread's words of its hash's block in the state buffer.
pub(super) struct SplitState<'t> {
    buffer: Array<'t, 1>,
    start: Traced<'t>,
    shuffler: Shuffler<'t>,
}

impl<'t> SplitState<'t> {
    pub fn new(gpu: &'t Tracer, hash: Traced<'t>, shuffler: Shuffler<'t>) -> Self {
        let start = hash * STATE_WORDS + shuffler.place;
        Self { buffer: gpu.buffer("state"), start, shuffler }
    }

    pub fn load(&self) -> Block<SplitRow<'t>> {
        array::from_fn(|row| {
            let [word] = self.buffer.skip(4 * row as u32).load(self.start);
            SplitRow { word, shuffler: self.shuffler }
        })
    }

    pub fn store(&self, x: Block<SplitRow<'t>>) {
        for (row, SplitRow { word, .. }) in (0..).zip(x) {
            self.buffer.skip(4 * row).store(self.start, [word]);
        }
    }
}

/// Each thread moves its own column of its hash's blocks.
pub(super) struct SplitPad<'t> {
    pub place: Place<'t>,
    pub shuffler: Shuffler<'t>,
}

impl<'t> SplitPad<'t> {
    fn half(&self, half: usize) -> Array<'t, 4> {
        self.place.buffer.skip(half as u32 * BLOCK_QUADS / 2)
    }

    fn load_from(&self, start: Traced<'t>) -> Block<SplitRow<'t>> {
        let start = start + self.shuffler.place;
        let halves = [0, 1].map(|half| self.half(half).load(start));
        array::from_fn(|row| SplitRow { word: halves[row / 4][row % 4], shuffler: self.shuffler })
    }
}

impl<'t> Scratchpad<Traced<'t>, SplitRow<'t>> for SplitPad<'t> {
    fn store(&mut self, i: Traced<'t>, x: &Block<SplitRow<'t>>) {
        let start = self.place.start(i) + self.shuffler.place;
        for (half, &words) in x.map(|row| row.word).as_chunks().0.iter().enumerate() {
            self.half(half).store(start, words);
        }
    }

    fn load(&mut self, j: Traced<'t>) -> Block<SplitRow<'t>> {
        self.load_from(self.place.start(j))
    }
}

impl<'t> Slots<'t, SplitRow<'t>> for SplitPad<'t> {
    fn load_or_any(&mut self, mask: Traced<'t>, slot: Traced<'t>) -> Block<SplitRow<'t>> {
        self.load_from(self.place.start_or_first(mask, slot))
    }
}
