//! Bitecoin's kernels: the raw hash, and the sieve and the merges of the solver.
//!
//! | buffer | holds |
//! |---|---|
//! | table | a [`Pairing`], the mask and the weight limit of the first merge, and [`ROWS`] rows for the sieve |
//! | places | for each place that the sieve kept: its index, and the next place in its chain |
//! | entries, merged | for each entry: five words of value, two parents, and a tag with the next entry in its chain above it |
//! | heads | the start of each chain |
//! | length | how long the list that is being written would be with no limit |
//!
//! A merge puts the items with the same key on one chain, and then each item tries those behind it.
//! A link is an item's position plus 1, or 0 at the end.

mod append;
mod merge;

use crate::{Array, Form, Kernel, Style, Traced, Tracer};
use adit_shared::bitecoin::{self, Number, Pairing, ROW_WORDS, Sieve};
use adit_shared::{Flow, Limb, Word};
use append::Appender;
use merge::{Entries, Places};
use serde::{Deserialize, Serialize};
use std::array;

/// How many places each thread of the sieve takes.
pub const ROWS: u32 = 256;
/// How many items behind it an item tries. Few chains are longer, except in a degenerate round.
pub const MAX_CHAIN: u32 = 128;

/// The former name of [`MAX_CHAIN`].
#[deprecated = "use `MAX_CHAIN`"]
pub const LONGEST_CHAIN: u32 = MAX_CHAIN;
/// Where the table's rows start.
pub const FIRST_ROW: u32 = 43;

/// All that is compiled into the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// How they are built.
    pub form: Form,
    /// Threads in a workgroup.
    pub worksize: u32,
    /// Whether they use 64-bit integers.
    pub wide: bool,
}

/// Something for each kernel. All take two arguments first: `first`, which is added to each
/// thread's number to give its item, and `end`, which no item reaches.
#[derive(Clone, Copy, Debug)]
pub struct Kernels<T> {
    /// Buffer: entries. Arguments: eight limbs. Item `i` becomes that seed with `i` added.
    pub seed: T,
    /// Buffer: entries. Arguments: the steps, and four limbs of c. Each item takes those steps.
    pub steps: T,
    /// Buffers: table, places, length. Arguments: the first index, how many there are, the weight
    /// that is too much, and the room. Item `i` is the `i`th run of [`ROWS`] indices.
    pub sift_bases: T,
    /// The same, with the other sieve.
    pub sift_differences: T,
    /// Buffer: heads.
    pub clear: T,
    /// Buffers: table, places, heads. Argument: the number of chains.
    pub link_places: T,
    /// Buffers: table, places, merged, length. Argument: the room.
    pub join_places: T,
    /// Buffers: entries, heads. Arguments: mask, flip, and the number of chains.
    pub link_entries: T,
    /// Buffers: entries, merged, length. Arguments: mask, flip, and the room.
    pub join_entries: T,
}

impl<T> Kernels<T> {
    /// Applies `f` to each, until it fails.
    pub fn try_map<U, E>(self, mut f: impl FnMut(T) -> Result<U, E>) -> Result<Kernels<U>, E> {
        Ok(Kernels {
            seed: f(self.seed)?,
            steps: f(self.steps)?,
            sift_bases: f(self.sift_bases)?,
            sift_differences: f(self.sift_differences)?,
            clear: f(self.clear)?,
            link_places: f(self.link_places)?,
            join_places: f(self.join_places)?,
            link_entries: f(self.link_entries)?,
            join_entries: f(self.join_entries)?,
        })
    }

    /// All of them.
    pub fn into_vec(self) -> Vec<T> {
        let mut all = Vec::new();
        let Ok(_) = self.try_map(|item| {
            all.push(item);
            Ok::<_, std::convert::Infallible>(())
        });
        all
    }
}

impl Shape {
    /// Traces the kernels.
    pub fn kernels(self) -> Kernels<Kernel> {
        let Self { form, worksize, wide } = self;
        let style = Style { worksize, unroll: form.unroll(), wide };
        let trace = |name, body: &dyn for<'t> Fn(&'t Tracer, Item<'t>)| {
            Tracer::trace(name, style, |gpu| body(gpu, Item::new(gpu)))
        };
        Kernels {
            seed: trace("bitecoin_seed", &seed),
            steps: trace("bitecoin_steps", &steps),
            sift_bases: trace("bitecoin_sift_bases", &|gpu, item| {
                sift(gpu, item, Sieve::Bases, form)
            }),
            sift_differences: trace("bitecoin_sift_differences", &|gpu, item| {
                sift(gpu, item, Sieve::Differences, form)
            }),
            clear: trace("bitecoin_clear", &|gpu, item| {
                let heads = gpu.buffer("heads");
                gpu.when(item.exists, || heads.store(item.id, [Traced::lit(0)]));
            }),
            link_places: trace("bitecoin_link_places", &|gpu, item| {
                merge::link(gpu, item, &Places::new(gpu))
            }),
            join_places: trace("bitecoin_join_places", &|gpu, item| {
                merge::join(gpu, item, &Places::new(gpu), form)
            }),
            link_entries: trace("bitecoin_link_entries", &|gpu, item| {
                merge::link(gpu, item, &Entries::new(gpu))
            }),
            join_entries: trace("bitecoin_join_entries", &|gpu, item| {
                merge::join(gpu, item, &Entries::new(gpu), form)
            }),
        }
    }
}

/// What a thread works on.
#[derive(Clone, Copy)]
struct Item<'t> {
    id: Traced<'t>,
    /// All ones, or 0 for a thread that only fills up the last workgroup.
    exists: Traced<'t>,
}

impl<'t> Item<'t> {
    fn new(gpu: &'t Tracer) -> Self {
        let id = gpu.argument("first") + gpu.global_thread();
        Self { id, exists: id.if_below(gpu.argument("end")) }
    }
}

fn store_number<'t>(numbers: Array<'t, 4>, id: Traced<'t>, number: Number<Traced<'t>>) {
    (0..).zip(number.as_chunks().0).for_each(|(i, &quad)| numbers.skip(i).store(id * 2, quad));
}

fn seed<'t>(gpu: &'t Tracer, item: Item<'t>) {
    let (numbers, origin) = (gpu.buffer("entries"), array::from_fn(|_| gpu.argument("seed")));
    gpu.when(item.exists, || store_number(numbers, item.id, bitecoin::seed(origin, item.id)));
}

fn steps<'t>(gpu: &'t Tracer, item: Item<'t>) {
    let (numbers, steps) = (gpu.buffer::<4>("entries"), gpu.argument("steps"));
    let (c, unroll) = (array::from_fn(|_| gpu.argument("multiplier")), gpu.style.unroll);
    let run = |count, stride, x| {
        gpu.repeat(Traced::lit(0)..count, &mut (), x, |(), _, x| {
            (0..stride).fold(x, |x, _| bitecoin::step(x, c))
        })
    };
    gpu.when(item.exists, || {
        let quads = [0, 1].map(|i| numbers.skip(i).load(item.id * 2));
        let mut x = run(steps / unroll, unroll, array::from_fn(|i| quads[i / 4][i % 4]));
        if unroll > 1 {
            x = run(steps % unroll, 1, x);
        }
        store_number(numbers, item.id, x);
    });
}

/// The pairing, the mask and the limit at the start of the table.
fn read_table(table: Array<'_, 1>) -> (Pairing<Traced<'_>>, Number<Traced<'_>>, Traced<'_>) {
    let mut words = (0..FIRST_ROW).map(|i| table.load(Traced::lit(i))[0]);
    let mut next = |()| words.next().expect("they lie before the rows");
    (Pairing::default().map(&mut next), [(); 8].map(&mut next), next(()))
}

fn sift<'t>(gpu: &'t Tracer, item: Item<'t>, sieve: Sieve, form: Form) {
    let (table, places) = (gpu.buffer("table"), gpu.buffer("places"));
    let [origin, count, limit] = ["origin", "count", "limit"].map(|name| gpu.argument(name));
    let (out, (pairing, ..)) = (Appender::new(gpu, form), read_table(table));
    let (zero, one, start) = (Traced::lit(0), Traced::lit(1), item.id * ROWS);
    let number = pairing.line.at(origin + start);

    gpu.repeat(zero..Traced::lit(ROWS / 32), &mut (), zero, |(), part, _| {
        let word = |place: Traced<'t>, at| {
            table.skip(FIRST_ROW + at as u32).load((part * 32 + place) * ROW_WORDS as u32)[0]
        };
        // No weight is below 0, so the places beyond the count are left out.
        let limit = |place: Traced<'t>| limit & (start + part * 32 + place).if_below(count);
        let hits = sieve.light_places(gpu, &number, &pairing.difference, word, limit);
        let first = (out.reserve(Traced::count_ones(&[hits])), origin + start + part * 32);
        let keep = |(hits, (slot, index)): (Traced<'t>, (Traced<'t>, Traced<'t>))| {
            gpu.when((hits >> 31) & out.has_room(slot), || places.store(slot * 2, [index]));
            (hits + hits, (slot + (hits >> 31), index + one))
        };
        gpu.repeat_while(32, (hits, first), |(hits, _)| hits, keep);
        zero
    });
}
