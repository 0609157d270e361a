//! A caller of every public item that the first release of `adit-shared` and `adit-shaders` had. It is
//! written against that release, so a change that stops it from compiling breaks a promise.

#![allow(deprecated, reason = "a renamed item keeps its old name")]

use adit_shaders::bitecoin::{FIRST_ROW, Kernels, LONGEST_CHAIN, ROWS};
use adit_shaders::scrypt::{COPIED_QUADS, NFactor, STATE_WORDS, Shape, copy};
use adit_shaders::{
    Array, Atomics, Dialect, Form, INTERFACE, Kernel, Style, Traced, Tracer, WriteError,
};
use adit_shared::bitecoin::{
    self, Line, Matching, Number, Pairing, ROW_WORDS, Sieve, TAG_BITS, Window,
};
use adit_shared::scrypt::{self, Block, Cost, Scratchpad};
use adit_shared::{Direct, Flow, Four, Hmac, Lanes, Limb, Many, Row, State, Word};
use std::num::{NonZeroU32, Wrapping};
use std::ops::{Add, BitAnd, BitXor, Range, Shr, Sub};

type W = Wrapping<u32>;

/// A caller's own word, row, flow and scratchpad. It implements only what the release required.
#[derive(Clone, Copy)]
struct Own(W);

macro_rules! operators {
    ($($trait:ident::$method:ident),*) => {$(
        impl $trait for Own {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
operators!(Add::add, Sub::sub, BitAnd::bitand, BitXor::bitxor);

impl Shr<usize> for Own {
    type Output = Self;
    fn shr(self, bits: usize) -> Self {
        Self(self.0 >> bits)
    }
}

impl Lanes for Own {
    fn rotl(self, bits: u32) -> Self {
        Self(self.0.rotl(bits))
    }
}

impl Word for Own {
    fn lit(value: u32) -> Self {
        Self(Wrapping(value))
    }
}

impl Limb for Own {
    fn mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self) {
        let (low, high) = self.0.mul_add(factor.0, a.0, b.0);
        (Self(low), Self(high))
    }

    fn if_below(self, other: Self) -> Self {
        Self(self.0.if_below(other.0))
    }
}

impl Row for Own {
    type Heads = Self;
    fn turn(self, _: usize) -> Self {
        self
    }
    fn heads(self, mask: u32) -> Self {
        self & Self::lit(mask)
    }
}

impl Flow<W> for Own {
    type Index = W;

    fn repeat<M: ?Sized, S: State<Word = W>>(
        self,
        steps: Range<W>,
        memory: &mut M,
        state: S,
        body: impl Fn(&mut M, W, S) -> S,
    ) -> S {
        Direct.repeat(steps, memory, state, body)
    }

    fn lookup(self, table: &'static [u32], index: W) -> W {
        Direct.lookup(table, index)
    }
}

struct Pad(Vec<Block<Four<W>>>);

impl Scratchpad<W, Four<W>> for Pad {
    fn store(&mut self, i: W, x: &Block<Four<W>>) {
        self.0[..].store(i, x);
    }
    fn load(&mut self, j: W) -> Block<Four<W>> {
        self.0[..].load(j)
    }
}

#[test]
fn words_rows_and_scrypt() {
    let word = Own::lit(0x0100_00f0);
    assert_eq!(
        [word.swap_bytes(), word.choose(word, word), Own::count_ones(&[word])].map(|word| word.0.0),
        [0xf000_0001, 0x0100_00f0, 5]
    );
    let mut many = Many([word; 2]).turn(1).heads(0xff).rotl(4);
    many.visit(&mut |word| assert_eq!(word.0.0, 0xf00));

    const COST: Cost = Cost::new(16).unwrap();
    const N: u32 = COST.get();
    assert_eq!((Cost::LITECOIN.get(), COST), (1024, NFactor::try_from(4).unwrap().cost()));
    let (flow, mut pad) = (Own(Wrapping(0)), Pad(vec![[Four([Wrapping(0); 4]); 8]; 16]));
    let (block, Hmac(key)) = scrypt::expand(flow, &[], &[]);
    let filled = scrypt::fill(flow, Wrapping(0)..Wrapping(N), &mut pad, block);
    let mixed = scrypt::mix(flow, Wrapping(0)..Wrapping(N), COST, &mut pad, filled);
    assert_eq!(mixed, scrypt::ro_mix(flow, COST, &mut pad, block));
    assert_ne!(scrypt::next_entry(flow, block), block);
    // The first vector of RFC 7914, section 12.
    let digest: [W; 8] = scrypt::finish(flow, mixed, Hmac(key));
    assert_eq!(digest[0].0.to_le_bytes(), [0x77, 0xd6, 0x57, 0x62]);
    assert_eq!(digest, scrypt::scrypt(Direct, &[], &[], COST, &mut pad.0[..]));
}

#[test]
fn bitecoins_arithmetic() {
    let (zero, one): (Number<W>, _) = ([Wrapping(0); 8], [1, 0, 0, 0, 0, 0, 0, 0].map(Wrapping));
    let seed = bitecoin::seed(bitecoin::origin(0, 0, bitecoin::chain_hash(b"") << 32), Wrapping(1));
    assert_eq!(bitecoin::step(seed, [1, 0, 0, 0].map(Wrapping)), one);

    let line = Line { start: zero, slope: one, complement: zero, fractions: [Wrapping(0); 2] };
    assert_eq!(line.add(zero, one), line.at(Wrapping(1)));
    let window: Window<W> = bitecoin::window(
        Pairing { line, difference: one }.map(|word| word).pattern(Wrapping(0)),
        &zero,
    );
    assert_eq!(
        (bitecoin::weight(&window).0, bitecoin::tag(Wrapping(u32::MAX)).0),
        (0, (1 << TAG_BITS) - 1)
    );
    let matching = Matching { mask: one, flip: zero };
    assert!(matching.accepts(zero).0 != 0 && matching.key(one) != matching.key(zero));
    for sieve in [Sieve::Bases, Sieve::Differences] {
        let (Sieve::Bases | Sieve::Differences) = sieve;
        assert_eq!(sieve.weight(&zero, |at| [Wrapping(0); ROW_WORDS][at], &zero).0, 0);
    }
}

#[test]
fn the_tracer_and_the_writers() {
    let kernel: Kernel =
        Tracer::trace("all", Style { worksize: 8, unroll: 1, wide: false }, |gpu| {
            let (words, tile): (Array<'_, 1>, Array<'_, 4>) =
                (gpu.buffer("words"), gpu.shared("tile", gpu.worksize()));
            let (counts, Atomics(local)) =
                (gpu.atomic_buffer("counts"), gpu.atomic_shared("local", 1));
            let x: Traced<'_> =
                (gpu.argument("x") * 3 / 5 % 7 - gpu.group()).below(gpu.global_thread());
            tile.skip(0).store(gpu.thread(), [x; 4]);
            gpu.barrier();
            let x = gpu.repeat_while(2, local.load(Traced::lit(0))[0], |x| x, |x| x >> 1);
            let x = gpu.rounds(2, x, |round, x| x + gpu.lookup(&[1, 2], round));
            gpu.when(x.is_zero(), || words.store(x, [counts.add(x, x) + counts.exchange(x, x)]));
        });
    let name: &'static str = kernel.name();
    assert_eq!(
        (name, kernel.worksize(), kernel.argument_count(), kernel.buffer_count()),
        ("all", 8, 1, 2)
    );
    assert_eq!(kernel.naga().entry_points.len(), 1);
    let explain = |(WriteError::Invalid(_) | WriteError::Spirv(_) | WriteError::Wgsl(_))| "it cannot be written";
    let _: (Vec<u32>, String) =
        (kernel.spirv(true).map_err(explain).unwrap(), kernel.wgsl().map_err(explain).unwrap());
    for dialect in [Dialect::Portable, Dialect::Standard, Dialect::Amd, Dialect::Ptx] {
        let (Dialect::Portable | Dialect::Standard | Dialect::Amd | Dialect::Ptx) = dialect;
        assert!(kernel.opencl(dialect).contains("__kernel"));
    }
}

#[test]
fn the_kernels_of_both_hashes() {
    let [tuned @ (Form::Tuned | Form::Plain), form] = Form::ALL;
    let nfactor = NFactor::LITECOIN;
    let shape = Shape {
        form,
        worksize: Shape::least_worksize(tuned),
        lookup_gap: NonZeroU32::MIN,
        nfactor,
        fills_in_parts: false,
    };
    assert!(
        shape.is_valid()
            && serde_json::from_value::<Shape>(serde_json::json!(shape)).unwrap() == shape
    );
    assert_eq!(
        [shape.workgroup_bytes(), shape.pad_words(), shape.flags_per_word(), shape.loop_steps()],
        [32, 32 * nfactor.n(), 8, 12]
    );
    let [expand, ..]: [Kernel; 4] = shape.kernels();
    assert_eq!(
        [expand.name(), copy(8).name(), &form.to_string()],
        ["scrypt_expand", "copy", "plain"]
    );
    assert_eq!(
        [INTERFACE, STATE_WORDS, COPIED_QUADS, u32::from(nfactor), ROWS, LONGEST_CHAIN, FIRST_ROW],
        [1, 48, 8, 10, 256, 128, 43]
    );

    let kernels = adit_shaders::bitecoin::Shape { form, worksize: 8, wide: false }.kernels();
    let names = kernels.try_map(|kernel| Ok::<_, ()>(kernel.name())).unwrap();
    let Kernels {
        seed,
        steps,
        sift_bases,
        sift_differences,
        clear,
        link_places,
        join_places,
        link_entries,
        join_entries,
    } = names;
    assert_eq!(
        names.into_vec(),
        [
            seed,
            steps,
            sift_bases,
            sift_differences,
            clear,
            link_places,
            join_places,
            link_entries,
            join_entries
        ]
    );
}
