//! Seeded random programs, which try a compiler on operations and shapes that the hashes never have.
//!
//! A program is written once, as the hashes are. It is traced into a kernel, and run in plain integers
//! for the right answer.

mod listing;
pub mod random;
pub mod steps;

use crate::shuffle::{Shuffler, Shuffles};
use crate::{Kernel, KernelForm, Style, Traced, Tracer};
use adit_shared::{Flow, Word};
use steps::{Extra, Operation, REGISTERS, Step};

pub const WORKSIZE: u32 = 16;
pub const WORKGROUPS: u32 = 4;

#[derive(Clone, Debug)]
pub struct Program {
    steps: Vec<Step>,
    /// What each thread's registers start with, except that `argument` replaces the last one.
    pub inputs: Vec<[u32; REGISTERS]>,
    /// It is the same in every thread, which compilers treat differently.
    pub argument: u32,
    unroll: u32,
    /// Whether each thread swaps its inputs with its neighbour.
    swaps_inputs: bool,
    /// Whether the result is stored in two branches that split the threads.
    stores_in_branches: bool,
}

impl Program {
    pub fn random(seed: u64) -> Self {
        let rng = &mut fastrand::Rng::with_seed(seed);
        Self {
            steps: random::steps(rng, true),
            inputs: (0..WORKSIZE * WORKGROUPS)
                .map(|_| [(); REGISTERS].map(|()| random::word(rng)))
                .collect(),
            argument: random::word(rng),
            unroll: rng.u32(1..5),
            swaps_inputs: true,
            stores_in_branches: true,
        }
    }

    /// Its buffers are `inputs` and `outputs`, with four words for each thread. In the split form, threads
    /// swap their inputs by shuffles.
    pub fn kernel(&self, form: KernelForm, has_int64: bool, shuffles: Shuffles) -> Kernel {
        let is_tuned = form != KernelForm::Plain;
        let style = Style {
            worksize: WORKSIZE,
            unroll: if is_tuned { self.unroll } else { 1 },
            wide: is_tuned && has_int64,
        };
        Tracer::trace("program", style, |gpu| {
            let (inputs, outputs, thread) =
                (gpu.buffer("inputs"), gpu.buffer("outputs"), gpu.global_thread());
            let mut registers = inputs.load(thread);
            if self.swaps_inputs && form == KernelForm::Split {
                let shuffler = Shuffler::new(gpu, shuffles);
                registers = registers.map(|word| shuffler.swapped(word, 1));
            } else if self.swaps_inputs {
                let tile = gpu.shared("tile", WORKSIZE + 1).skip(1);
                tile.store(gpu.thread(), registers);
                gpu.barrier();
                registers = tile.load(gpu.thread() ^ Traced::lit(1));
            }
            registers[REGISTERS - 1] = gpu.argument("argument");

            let extra = |operation, a, b| trace_extra(gpu, operation, a, b);
            let (registers, checksum) =
                steps::run(gpu, &self.steps, (registers, Traced::lit(0)), &extra);
            let store = || outputs.store(thread, registers.map(|register| register + checksum));
            if self.stores_in_branches {
                gpu.when(checksum & Traced::lit(4), store);
                gpu.when((checksum & Traced::lit(4)).is_zero(), store);
            } else {
                store();
            }
        })
    }

    /// What each thread has to store.
    pub fn expected(&self) -> Vec<[u32; REGISTERS]> {
        let of_thread = |thread: usize| {
            let mut registers = self.inputs[thread ^ usize::from(self.swaps_inputs)];
            registers[REGISTERS - 1] = self.argument;
            steps::expected(&self.steps, registers)
        };
        (0..self.inputs.len()).map(of_thread).collect()
    }

    /// How many steps it has, with loops and the steps inside them.
    pub fn operations(&self) -> usize {
        count(&self.steps)
    }

    /// Programs that each lack something of this one. Those that lack the most come first.
    pub fn smaller(&self) -> Vec<Self> {
        let mut all = Vec::from_iter(
            shortened(&self.steps).into_iter().map(|steps| Self { steps, ..self.clone() }),
        );
        all.extend(self.swaps_inputs.then(|| Self { swaps_inputs: false, ..self.clone() }));
        all.extend(
            self.stores_in_branches.then(|| Self { stores_in_branches: false, ..self.clone() }),
        );
        all
    }
}

fn trace_extra<'t>(gpu: &'t Tracer, operation: Extra, a: Traced<'t>, b: Traced<'t>) -> Traced<'t> {
    match operation {
        Extra::Below => a.below(b),
        Extra::BrokenLoop => gpu.repeat_while(9, (a, b), |(_, b)| b, |(a, b)| (a + b, b >> 1)).0,
        Extra::Multiply(factor) => a * factor,
        Extra::Divide(divisor) => a / divisor,
        Extra::Remainder(divisor) => a % divisor,
        Extra::UnevenLoop => gpu.repeat(Traced::lit(0)..b % 4, &mut (), a, |(), _, sum| sum + b),
    }
}

fn count(steps: &[Step]) -> usize {
    let inner = |step: &Step| {
        if let Operation::Rounds(_, body) = &step.operation { count(body) } else { 0 }
    };
    steps.len() + steps.iter().map(inner).sum::<usize>()
}

/// `steps` without a run of them, with a loop replaced by its body, or with a loop's body shortened.
fn shortened(steps: &[Step]) -> Vec<Vec<Step>> {
    let mut all = Vec::from_iter(without_runs(steps));
    for (i, step) in steps.iter().enumerate() {
        let Operation::Rounds(rounds, body) = &step.operation else { continue };
        let replaced = |by: &[Step]| [&steps[..i], by, &steps[i + 1..]].concat();
        all.push(replaced(body));
        let as_loop = |body| Step { operation: Operation::Rounds(*rounds, body), ..*step };
        all.extend(shortened(body).into_iter().map(|body| replaced(&[as_loop(body)])));
    }
    all
}

/// `items` without their first half, without their second half, without each quarter, and so on down to
/// single ones.
pub fn without_runs<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let halve = |&length: &usize| (length > 1).then_some(length.div_ceil(2));
    std::iter::successors(Some(items.len().div_ceil(2).max(1)), halve).flat_map(move |length| {
        let starts = (0..items.len()).step_by(length);
        starts
            .map(move |start| [&items[..start], &items[items.len().min(start + length)..]].concat())
    })
}
