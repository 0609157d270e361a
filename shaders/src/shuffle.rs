//! Passes words between the threads of a workgroup.

use crate::ir::{Expression, Statement};
use crate::traced::Repr;
use crate::{Array, Traced, Tracer};
use adit_shared::{Limb, Word};
use serde::{Deserialize, Serialize};
use std::array;

/// A shuffle stays within a cluster: this many threads, of which the first has a number that is a
/// multiple of it. Every GPU that has subgroups runs at least so many threads in lockstep.
pub(crate) const CLUSTER: u32 = 4;

/// How many words a thread passes at once.
const MAX_WORDS: usize = 3;

/// The subgroup shuffles that a device does in one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shuffles {
    /// None, so words pass through workgroup memory.
    #[default]
    None,
    /// Each thread reads from the one whose number is its own XORed with a constant.
    Xor,
    /// Each thread reads from any thread that it names.
    Indexed,
}

impl Shuffles {
    /// Whether there are none.
    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

/// Lets each thread read words from the other threads of its cluster. The whole workgroup has to make each
/// of its calls.
#[derive(Clone, Copy)]
pub(crate) struct Shuffler<'t> {
    gpu: &'t Tracer,
    shuffles: Shuffles,
    /// The words pass through this on a device that has no shuffles.
    tile: Option<Array<'t, 1>>,
    /// This thread's place in its cluster, from 0 to 3.
    pub place: Traced<'t>,
}

impl<'t> Shuffler<'t> {
    /// The workgroup memory that each thread takes on a device that has no shuffles.
    pub const TILE_BYTES: u32 = 4 * MAX_WORDS as u32;

    pub fn new(gpu: &'t Tracer, shuffles: Shuffles) -> Self {
        assert!(gpu.worksize().is_multiple_of(CLUSTER), "a workgroup is whole clusters");
        let tile = || gpu.shared("shuffled", MAX_WORDS as u32 * gpu.worksize());
        Self { gpu, shuffles, tile: shuffles.is_none().then(tile), place: gpu.thread() % CLUSTER }
    }

    /// `word` as it is in the thread whose place is this one's XORed with `mask`.
    pub fn swapped(self, word: Traced<'t>, mask: u32) -> Traced<'t> {
        if self.shuffles != Shuffles::Xor {
            return self.read([word], [self.place ^ Traced::lit(mask)])[0];
        }
        self.gpu.assert_uniform("a shuffle");
        self.gpu.emit(Expression::ShuffleXor(word.operand(), mask))
    }

    /// `word` as it is in the cluster's first thread.
    pub fn of_first(self, word: Traced<'t>) -> Traced<'t> {
        if self.shuffles != Shuffles::Xor {
            return self.read([word], [Traced::lit(0)])[0];
        }
        let of_lower = |word, bit| self.select(bit, self.swapped(word, bit), word);
        of_lower(of_lower(word, 1), 2)
    }

    /// The three words as they are in the threads that are one, two and three places further on, in a circle.
    pub fn ahead(self, words @ [one, two, three]: [Traced<'t>; 3]) -> [Traced<'t>; 3] {
        if self.shuffles != Shuffles::Xor {
            return self.read(words, [1, 2, 3].map(|by| (self.place + Traced::lit(by)) % CLUSTER));
        }
        // One place on is an XOR with 1 from an even place, and with 3 from an odd one. For three places on
        // it is the reverse. So the two words share two shuffles, and odd threads exchange them on both sides.
        let by_one = self.swapped(self.select(1, one, three), 1);
        let by_three = self.swapped(self.select(1, three, one), 3);
        [self.select(1, by_three, by_one), self.swapped(two, 2), self.select(1, by_one, by_three)]
    }

    /// `if_set` in the threads whose place has `bit`, and `otherwise` in the rest.
    fn select(self, bit: u32, if_set: Traced<'t>, otherwise: Traced<'t>) -> Traced<'t> {
        let [condition, if_set, otherwise] =
            [self.place & Traced::lit(bit), if_set, otherwise].map(Traced::operand);
        self.gpu.emit(Expression::Select { condition, if_set, otherwise })
    }

    /// Each of `words` as it is in the thread whose place is in `from`.
    fn read<const N: usize>(
        self,
        words: [Traced<'t>; N],
        from: [Traced<'t>; N],
    ) -> [Traced<'t>; N] {
        const { assert!(N <= MAX_WORDS) };
        let Self { gpu, tile, place, .. } = self;
        gpu.assert_uniform("a shuffle");
        let Some(tile) = tile else {
            let shuffled = |i: usize| Expression::Shuffle(words[i].operand(), from[i].operand());
            return array::from_fn(|i| gpu.emit(shuffled(i)));
        };
        let (thread, part) = (gpu.thread(), |i: usize| tile.skip(i as u32 * gpu.worksize()));
        (0..N).for_each(|i| part(i).store(thread, [words[i]]));
        gpu.barrier();
        let shuffled = array::from_fn(|i| part(i).load(thread - place + from[i])[0]);
        gpu.barrier();
        shuffled
    }
}

/// The largest `word` of any thread in the workgroup, whose size is a power of two. The result may decide
/// the length of a loop that holds a barrier. `scratch` has a word for each thread.
pub(crate) fn largest<'t>(gpu: &'t Tracer, scratch: Array<'t, 1>, word: Traced<'t>) -> Traced<'t> {
    let thread = gpu.thread();
    scratch.store(thread, [word]);
    for half in (0..gpu.worksize().ilog2()).rev().map(|bits| 1 << bits) {
        gpu.barrier();
        gpu.when(thread.below(Traced::lit(half)), || {
            let ([own], [other]) = (scratch.load(thread), scratch.skip(half).load(thread));
            scratch.store(thread, [own.if_below(other).choose(other, own)]);
        });
    }
    gpu.assert_uniform("a uniform load");
    let value = gpu.uniform_value();
    gpu.push(Statement::UniformLoad(scratch.place(Traced::lit(0)), value), &[]);
    Traced(Repr::Node(gpu, value))
}
