//! Records what a kernel does.
//!
//! Two mistakes pass a shader validator and then give wrong results or hang a GPU, so the tracer
//! panics on them: a barrier that only some threads reach, and a value that is used outside the loop
//! or branch that made it.

use crate::Traced;
use crate::ir::{
    ArrayDeclaration, Element, Expression, Kernel, Operand, Place, Space, Statement, Value,
    Variable,
};
use crate::traced::Repr;
use adit_shared::{Flow, State, Word};
use std::cell::RefCell;
use std::ops::Range;

/// The GPU as a kernel sees it. A reference to it is the [`Flow`] of [`Traced`] words.
#[derive(Debug)]
pub struct Tracer {
    unroll: u32,
    record: RefCell<Record>,
}

#[derive(Debug)]
struct Record {
    kernel: Kernel,
    /// The blocks that are being recorded, outermost first.
    open: Vec<Block>,
    blocks_opened: usize,
    values: Vec<Origin>,
}

#[derive(Debug)]
struct Block {
    id: usize,
    /// Whether every thread of a workgroup gets here together.
    uniform: bool,
    statements: Vec<Statement>,
}

#[derive(Clone, Copy, Debug)]
struct Origin {
    block: usize,
    /// Whether the value is known to be the same in every thread of a workgroup.
    uniform: bool,
}

impl Record {
    fn block(&mut self) -> &mut Block {
        self.open.last_mut().expect("the kernel's own block stays open")
    }

    fn value(&mut self, uniform: bool) -> Value {
        let block = self.block().id;
        self.values.push(Origin { block, uniform });
        Value(self.values.len() - 1)
    }

    /// Checks that `operands` may be used here, and tells whether all of them are uniform.
    fn uses(&self, operands: &[Operand]) -> bool {
        let mut uniform = true;
        for operand in operands {
            if let Operand::Value(value) = operand {
                let origin = self.values[value.0];
                let in_scope = self.open.iter().any(|block| block.id == origin.block);
                assert!(in_scope, "a value is used outside the loop or branch that made it");
                uniform &= origin.uniform;
            }
        }
        uniform
    }
}

impl Tracer {
    /// Records `body` as a kernel for workgroups of `worksize` threads.
    ///
    /// Up to `unroll` of a hash's [rounds](Flow::rounds) go into each step of their loop: more is
    /// faster, and fewer is easier on a compiler.
    pub fn trace(
        name: &'static str,
        worksize: u32,
        unroll: u32,
        body: impl FnOnce(&Self),
    ) -> Kernel {
        let kernel = Kernel {
            name,
            worksize,
            arguments: Vec::new(),
            arrays: Vec::new(),
            tables: Vec::new(),
            variables: 0,
            body: Vec::new(),
        };
        let open = vec![Block { id: 0, uniform: true, statements: Vec::new() }];
        let record = RefCell::new(Record { kernel, open, blocks_opened: 1, values: Vec::new() });
        let tracer = Self { unroll, record };
        body(&tracer);
        let mut record = tracer.record.into_inner();
        Kernel { body: std::mem::take(&mut record.block().statements), ..record.kernel }
    }

    /// Declares the next word that a launch passes.
    pub fn argument(&self, name: &'static str) -> Traced<'_> {
        let position = {
            let arguments = &mut self.record.borrow_mut().kernel.arguments;
            arguments.push(name);
            arguments.len() - 1
        };
        self.emit(Expression::Argument(position))
    }

    /// Declares the next buffer that a launch passes.
    pub fn buffer<const WORDS: usize>(&self, name: &'static str) -> Array<'_, WORDS> {
        self.array(name, Space::Buffer)
    }

    /// Declares an array that the threads of a workgroup share. It starts undefined.
    pub fn shared<const WORDS: usize>(&self, name: &'static str, length: u32) -> Array<'_, WORDS> {
        self.array(name, Space::Workgroup { length })
    }

    fn array<const WORDS: usize>(&self, name: &'static str, space: Space) -> Array<'_, WORDS> {
        let element = const {
            match WORDS {
                1 => Element::Word,
                4 => Element::Quad,
                _ => panic!("an element is one word or four"),
            }
        };
        let arrays = &mut self.record.borrow_mut().kernel.arrays;
        arrays.push(ArrayDeclaration { name, space, element });
        Array { tracer: self, array: arrays.len() - 1, offset: 0 }
    }

    /// How many threads a workgroup has.
    pub fn worksize(&self) -> u32 {
        self.record.borrow().kernel.worksize
    }

    /// This thread's number in its workgroup.
    pub fn thread(&self) -> Traced<'_> {
        self.emit(Expression::Thread)
    }

    /// This workgroup's number in the launch.
    pub fn group(&self) -> Traced<'_> {
        self.emit(Expression::Group)
    }

    /// This thread's number in the launch.
    pub fn global_thread(&self) -> Traced<'_> {
        self.group() * self.worksize() + self.thread()
    }

    /// Waits for the whole workgroup, and makes its writes to [shared](Self::shared) arrays visible.
    pub fn barrier(&self) {
        let uniform = self.record.borrow_mut().block().uniform;
        assert!(uniform, "a barrier stands where only some threads of a workgroup may get");
        self.push(Statement::Barrier, &[]);
    }

    /// Runs `body` unless `condition` is 0.
    pub fn when(&self, condition: Traced<'_>, body: impl FnOnce()) {
        let condition = condition.operand();
        let ((), body) = self.nested(&[condition], |_| body());
        self.push(Statement::When { condition, body }, &[]);
    }

    pub(crate) fn emit(&self, expression: Expression) -> Traced<'_> {
        let mut record = self.record.borrow_mut();
        let uniform = match expression {
            Expression::Argument(_) | Expression::Group => true,
            Expression::Thread | Expression::Read(_) => false,
            Expression::Binary(_, left, right) => record.uses(&[left, right]),
            Expression::Choose { mask, ones, zeros } => record.uses(&[mask, ones, zeros]),
            Expression::RotateLeft(value, _)
            | Expression::ShiftRight(value, _)
            | Expression::Divide(value, _)
            | Expression::Lookup { index: value, .. } => record.uses(&[Operand::Value(value)]),
        };
        let value = record.value(uniform);
        record.block().statements.push(Statement::Let(value, expression));
        Traced(Repr::Node(self, value))
    }

    fn push(&self, statement: Statement, operands: &[Operand]) {
        let mut record = self.record.borrow_mut();
        record.uses(operands);
        record.block().statements.push(statement);
    }

    /// Records a block that runs depending on `deciders`. `body` is told whether they are uniform.
    fn nested<T>(&self, deciders: &[Operand], body: impl FnOnce(bool) -> T) -> (T, Vec<Statement>) {
        let uniform = {
            let mut record = self.record.borrow_mut();
            let uniform = record.uses(deciders) && record.block().uniform;
            let id = record.blocks_opened;
            record.blocks_opened += 1;
            record.open.push(Block { id, uniform, statements: Vec::new() });
            uniform
        };
        let result = body(uniform);
        let block = self.record.borrow_mut().open.pop().expect("it was opened above");
        (result, block.statements)
    }

    /// Copies `state` into the variables from `first` on.
    fn save<'t>(&'t self, first: usize, mut state: impl State<Word = Traced<'t>>) {
        let mut next = first;
        state.visit(&mut |word| {
            self.push(Statement::Assign(Variable(next), word.operand()), &[word.operand()]);
            next += 1;
        });
    }

    /// A state of the same shape as `state`, read from the variables from `first` on.
    fn restore<'t, S: State<Word = Traced<'t>>>(&'t self, first: usize, mut state: S) -> S {
        let mut next = first;
        state.visit(&mut |word| {
            *word = self.emit(Expression::Read(Variable(next)));
            next += 1;
        });
        state
    }
}

impl<'t> Flow<Traced<'t>> for &'t Tracer {
    type Index = Traced<'t>;

    fn repeat<M: ?Sized, S: State<Word = Traced<'t>>>(
        self,
        steps: Range<Traced<'t>>,
        memory: &mut M,
        mut state: S,
        body: impl Fn(&mut M, Traced<'t>, S) -> S,
    ) -> S {
        let first = self.record.borrow().kernel.variables;
        state.visit(&mut |_| self.record.borrow_mut().kernel.variables += 1);
        self.save(first, state);
        let (from, to) = (steps.start.operand(), steps.end.operand());
        let (counter, body) = self.nested(&[from, to], |uniform| {
            let counter = self.record.borrow_mut().value(uniform);
            let step = Traced(Repr::Node(self, counter));
            self.save(first, body(memory, step, self.restore(first, state)));
            counter
        });
        self.push(Statement::Loop { counter, from, to, body }, &[]);
        self.restore(first, state)
    }

    fn rounds<S: State<Word = Traced<'t>>>(
        self,
        count: u32,
        state: S,
        body: impl Fn(Traced<'t>, S) -> S,
    ) -> S {
        let stride = (1..=self.unroll).rfind(|&stride| count.is_multiple_of(stride)).unwrap_or(1);
        let unrolled = |first: Traced<'t>, state| {
            (0..stride).fold(state, |state, round| body(first + Traced::lit(round), state))
        };
        if stride == count {
            return unrolled(Traced::lit(0), state);
        }
        let steps = Traced::lit(0)..Traced::lit(count / stride);
        self.repeat(steps, &mut (), state, |(), step, state| unrolled(step * stride, state))
    }

    fn lookup(self, table: &'static [u32], index: Traced<'t>) -> Traced<'t> {
        let index = match index.0 {
            Repr::Lit(index) => return Traced::lit(table[index as usize]),
            Repr::Node(_, index) => index,
        };
        let table = {
            let tables = &mut self.record.borrow_mut().kernel.tables;
            tables.iter().position(|known| *known == table).unwrap_or_else(|| {
                tables.push(table);
                tables.len() - 1
            })
        };
        self.emit(Expression::Lookup { table, index })
    }
}

/// An array in GPU memory whose elements are `WORDS` words, 1 or 4, each moved in one access.
///
/// Nothing checks an index. The host has to pass buffers that are long enough for its launch.
#[derive(Clone, Copy, Debug)]
pub struct Array<'t, const WORDS: usize> {
    tracer: &'t Tracer,
    array: usize,
    offset: u32,
}

impl<'t, const WORDS: usize> Array<'t, WORDS> {
    /// The array without its first `elements`. Unlike a sum in an index, which may wrap, this
    /// can become part of the GPU's load or store instruction, and so saves a register.
    pub fn skip(self, elements: u32) -> Self {
        Self { offset: self.offset + elements, ..self }
    }

    /// Reads an element.
    pub fn load(self, index: Traced<'t>) -> [Traced<'t>; WORDS] {
        let values = [(); WORDS].map(|()| self.tracer.record.borrow_mut().value(false));
        self.tracer.push(Statement::Load(self.place(index), values.to_vec()), &[index.operand()]);
        values.map(|value| Traced(Repr::Node(self.tracer, value)))
    }

    /// Writes an element.
    pub fn store(self, index: Traced<'t>, element: [Traced<'t>; WORDS]) {
        let words = element.map(Traced::operand).to_vec();
        let operands = [&words[..], &[index.operand()]].concat();
        self.tracer.push(Statement::Store(self.place(index), words), &operands);
    }

    fn place(self, index: Traced<'t>) -> Place {
        Place { array: self.array, index: index.operand(), offset: self.offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    #[should_panic = "only some threads"]
    fn refuses_a_barrier_in_a_loop_whose_length_differs_between_threads() {
        Tracer::trace("test", 8, 1, |gpu| {
            gpu.repeat(Traced::lit(0)..gpu.thread(), &mut (), gpu.group(), |(), _, state| {
                gpu.barrier();
                state
            });
        });
    }

    #[test]
    #[should_panic = "only some threads"]
    fn refuses_a_barrier_in_a_uniform_branch_inside_a_divergent_one() {
        Tracer::trace("test", 8, 1, |gpu| {
            gpu.when(gpu.thread(), || gpu.when(gpu.group(), || gpu.barrier()));
        });
    }

    #[test]
    #[should_panic = "outside the loop or branch"]
    fn refuses_a_value_that_escapes_its_branch() {
        Tracer::trace("test", 8, 1, |gpu| {
            let escaped = Cell::new(Traced::lit(0));
            gpu.when(gpu.group(), || escaped.set(gpu.thread()));
            gpu.buffer("out").store(Traced::lit(0), [escaped.get()]);
        });
    }

    #[test]
    fn rounds_unroll_by_the_largest_stride_that_divides_them() {
        for (unroll, count, copies) in [(1, 64, 1), (4, 64, 4), (7, 64, 4), (16, 4, 4), (4, 7, 1)] {
            let traced = Cell::new(0);
            Tracer::trace("test", 8, unroll, |gpu| {
                gpu.rounds(count, gpu.thread(), |_, state| {
                    traced.set(traced.get() + 1);
                    state
                });
            });
            assert_eq!(traced.get(), copies, "{count} rounds, unrolled up to {unroll}");
        }
    }
}
