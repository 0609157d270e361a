//! The two kernels of a merge, for either kind of list.

use super::append::Appender;
use super::{Item, MAX_CHAIN, read_table};
use crate::{Array, Form, Traced, Tracer};
use adit_shared::bitecoin::{Matching, Pairing, TAG_BITS, Window, tag, weight, window};
use adit_shared::{Limb, Word};
use std::array;

const TAGS: u32 = 1 << TAG_BITS;

/// An item of a list, whose value has `N` limbs.
pub(super) struct Loaded<'t, const N: usize> {
    value: [Traced<'t>; N],
    /// What a merged entry records as its parent.
    name: Traced<'t>,
    /// Items with the same tag are never merged.
    tag: Traced<'t>,
    next: Traced<'t>,
}

pub(super) trait List<'t, const N: usize> {
    fn matching(&self) -> Matching<Traced<'t>, N>;
    fn set_next(&self, id: Traced<'t>, next: Traced<'t>);
    fn load(&self, id: Traced<'t>) -> Loaded<'t, N>;
    /// What a merged entry keeps of its value.
    fn keep(&self, value: [Traced<'t>; N]) -> Window<Traced<'t>>;
    /// 1 if a merged entry with that value is wanted, and else 0.
    fn wants(&self, kept: Window<Traced<'t>>) -> Traced<'t>;
}

/// The bases of pairs. A pair's value is computed again each time, which costs less than its memory.
pub(super) struct Places<'t> {
    words: Array<'t, 1>,
    pairing: Pairing<Traced<'t>>,
    mask: [Traced<'t>; 8],
    limit: Traced<'t>,
}

impl<'t> Places<'t> {
    pub fn new(gpu: &'t Tracer) -> Self {
        let (pairing, mask, limit) = read_table(gpu.buffer("table"));
        Self { words: gpu.buffer("places"), pairing, mask, limit }
    }
}

impl<'t> List<'t, 8> for Places<'t> {
    fn matching(&self) -> Matching<Traced<'t>, 8> {
        Matching { mask: self.mask, flip: [Traced::lit(0); 8] }
    }

    fn set_next(&self, id: Traced<'t>, next: Traced<'t>) {
        self.words.skip(1).store(id * 2, [next]);
    }

    fn load(&self, id: Traced<'t>) -> Loaded<'t, 8> {
        let [[base], [next]] = [0, 1].map(|word| self.words.skip(word).load(id * 2));
        Loaded { value: self.pairing.pattern(base), name: base, tag: base, next }
    }

    fn keep(&self, value: [Traced<'t>; 8]) -> Window<Traced<'t>> {
        window(value, &self.mask)
    }

    fn wants(&self, kept: Window<Traced<'t>>) -> Traced<'t> {
        weight(&kept).below(self.limit)
    }
}

pub(super) struct Entries<'t> {
    quads: Array<'t, 4>,
    matching: Matching<Traced<'t>, 5>,
}

impl<'t> Entries<'t> {
    pub fn new(gpu: &'t Tracer) -> Self {
        let [mask, flip] = ["mask", "flip"].map(|name| array::from_fn(|_| gpu.argument(name)));
        Self { quads: gpu.buffer("entries"), matching: Matching { mask, flip } }
    }
}

impl<'t> List<'t, 5> for Entries<'t> {
    fn matching(&self) -> Matching<Traced<'t>, 5> {
        self.matching
    }

    fn set_next(&self, id: Traced<'t>, next: Traced<'t>) {
        let [top, left, right, last] = self.quads.skip(1).load(id * 2);
        self.quads.skip(1).store(id * 2, [top, left, right, last % TAGS + next * TAGS]);
    }

    fn load(&self, id: Traced<'t>) -> Loaded<'t, 5> {
        let [[a, b, c, d], [top, _, _, last]] = [0, 1].map(|i| self.quads.skip(i).load(id * 2));
        Loaded { value: [a, b, c, d, top], name: id, tag: last % TAGS, next: last / TAGS }
    }

    fn keep(&self, value: Window<Traced<'t>>) -> Window<Traced<'t>> {
        value
    }

    fn wants(&self, _: Window<Traced<'t>>) -> Traced<'t> {
        Traced::lit(1)
    }
}

pub(super) fn link<'t, const N: usize>(gpu: &'t Tracer, item: Item<'t>, list: &impl List<'t, N>) {
    let (heads, chains, zero) = (gpu.atomic_buffer("heads"), gpu.argument("chains"), Word::lit(0));
    gpu.when(item.exists, || {
        let (_, chain) = list.matching().key(list.load(item.id).value).mul_add(chains, zero, zero);
        list.set_next(item.id, heads.exchange(chain, item.id + Traced::lit(1)));
    });
}

/// Each item goes down its chain twice: to count its matches, and then to write them.
pub(super) fn join<'t, const N: usize>(
    gpu: &'t Tracer,
    item: Item<'t>,
    list: &impl List<'t, N>,
    form: Form,
) {
    let (merged, out) = (gpu.buffer("merged"), Appender::new(gpu, form));
    let (matching, zero, one) = (list.matching(), Traced::lit(0), Traced::lit(1));
    let own = list.load(item.id & item.exists);
    // Gives the XOR with the item behind `link`, that item, and 1 if the two go together.
    let meet = |link| {
        let other = list.load(link - one);
        let (xor, is_match) = matching.join((own.value, own.tag), (other.value, other.tag));
        (xor, other, is_match & list.wants(list.keep(xor)))
    };

    let first = own.next & item.exists;
    let (_, count) = gpu.repeat_while(
        MAX_CHAIN,
        (first, zero),
        |(link, _)| link,
        |(link, count)| {
            let (_, other, is_match) = meet(link);
            (other.next, count + is_match)
        },
    );
    let start = out.reserve(count);
    gpu.repeat_while(
        MAX_CHAIN,
        (first, start),
        |(link, slot)| link & zero.if_below(start + count - slot) & out.has_room(slot),
        |(link, slot)| {
            let (xor, other, is_match) = meet(link);
            gpu.when(is_match, || {
                let ([a, b, c, d, top], tag) = (list.keep(xor), tag(matching.key(own.value)));
                merged.store(slot * 2, [a, b, c, d]);
                merged.skip(1).store(slot * 2, [top, own.name, other.name, tag]);
            });
            (other.next, slot + is_match)
        },
    );
}
