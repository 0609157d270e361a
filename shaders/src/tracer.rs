//! Records what a kernel does.
//!
//! Two mistakes pass a shader validator and then give wrong results or hang a GPU, so the tracer
//! panics on them: a barrier or a shuffle that only some threads reach, and a value that is used
//! outside the loop or branch that made it.

use crate::Traced;
use crate::ir::{ArrayDeclaration, Expression, Kernel, Operand, Statement, Value, Variable};
use crate::traced::Repr;
use adit_shared::own_pace::Branch;
use adit_shared::{Flow, State, Word};
use std::cell::RefCell;
use std::ops::Range;

/// What a kernel is specialised for.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Threads in a workgroup.
    pub worksize: u32,
    /// Up to this many of a hash's [rounds](Flow::rounds) go into each step of their loop. More is
    /// faster, and fewer is easier on a compiler. With 1, SPIR-V and WGSL also do without private
    /// arrays, which some drivers index wrongly.
    pub unroll: u32,
    /// Whether a multiply-add is done in 64 bits, and not from the 16-bit halves of its factors.
    pub wide: bool,
}

/// The GPU as a kernel sees it. A reference to it is the [`Flow`] of [`Traced`] words.
#[derive(Debug)]
pub struct Tracer {
    pub(crate) style: Style,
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
    /// Records `body` as a kernel.
    pub fn trace(name: &'static str, style: Style, body: impl FnOnce(&Self)) -> Kernel {
        let kernel = Kernel {
            name,
            worksize: style.worksize,
            arguments: Vec::new(),
            arrays: Vec::new(),
            tables: Vec::new(),
            searches_tables: style.unroll <= 1,
            variables: 0,
            body: Vec::new(),
        };
        let open = vec![Block { id: 0, uniform: true, statements: Vec::new() }];
        let record = RefCell::new(Record { kernel, open, blocks_opened: 1, values: Vec::new() });
        let tracer = Self { style, record };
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

    /// Returns the array's number.
    pub(crate) fn declare(&self, array: ArrayDeclaration) -> usize {
        let arrays = &mut self.record.borrow_mut().kernel.arrays;
        arrays.push(array);
        arrays.len() - 1
    }

    /// A value for a statement to define, which may differ between threads.
    pub(crate) fn fresh_value(&self) -> Value {
        self.record.borrow_mut().value(false)
    }

    /// A value for a statement to define, which is the same in every thread of a workgroup.
    pub(crate) fn uniform_value(&self) -> Value {
        self.record.borrow_mut().value(true)
    }

    /// How many threads a workgroup has.
    pub fn worksize(&self) -> u32 {
        self.style.worksize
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
        self.assert_uniform("a barrier");
        self.push(Statement::Barrier, &[]);
    }

    /// Checks that the whole workgroup gets here together, as `what` requires.
    pub(crate) fn assert_uniform(&self, what: &str) {
        let uniform = self.record.borrow_mut().block().uniform;
        assert!(uniform, "{what} stands where only some threads of a workgroup may get");
    }

    /// Leaves the loop in whose body it stands if `condition` is 0.
    pub(crate) fn break_unless(&self, condition: Traced<'_>) {
        let (condition, mut record) = (condition.operand(), self.record.borrow_mut());
        record.block().uniform &= record.uses(&[condition]);
        record.block().statements.push(Statement::BreakUnless(condition));
    }

    /// Runs `body` unless `condition` is 0.
    pub fn when(&self, condition: Traced<'_>, body: impl FnOnce()) {
        let condition = condition.operand();
        let ((), body) = self.nested(&[condition], |_| body());
        self.push(Statement::When { condition, body }, &[]);
    }

    /// Runs `body` on `state` while `condition` of it is not 0, but no more than `most` times.
    pub fn repeat_while<'t, S: State<Word = Traced<'t>>>(
        &'t self,
        most: u32,
        state: S,
        condition: impl Fn(S) -> Traced<'t>,
        body: impl Fn(S) -> S,
    ) -> S {
        self.repeat(Traced::lit(0)..Traced::lit(most), &mut (), state, |(), _, state| {
            self.break_unless(condition(state));
            body(state)
        })
    }

    pub(crate) fn emit(&self, expression: Expression) -> Traced<'_> {
        let mut record = self.record.borrow_mut();
        let uniform = match expression {
            Expression::Argument(_) | Expression::Group => true,
            Expression::Thread | Expression::Read(_) => false,
            Expression::Binary(_, left, right) | Expression::Shuffle(left, right) => {
                record.uses(&[left, right])
            }
            Expression::Choose { mask, ones, zeros } => record.uses(&[mask, ones, zeros]),
            Expression::Select { condition, if_set, otherwise } => {
                record.uses(&[condition, if_set, otherwise])
            }
            Expression::ShuffleXor(word, _) => record.uses(&[word]),
            Expression::RotateLeft(value, _)
            | Expression::ShiftRight(value, _)
            | Expression::Divide(value, _)
            | Expression::Lookup { index: value, .. } => record.uses(&[Operand::Value(value)]),
        };
        let value = record.value(uniform);
        record.block().statements.push(Statement::Let(value, expression));
        Traced(Repr::Node(self, value))
    }

    pub(crate) fn push(&self, statement: Statement, operands: &[Operand]) {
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

    /// Copies `state` into new variables, and returns the number of the first.
    fn variables_for<'t>(&'t self, mut state: impl State<Word = Traced<'t>>) -> usize {
        let first = self.record.borrow().kernel.variables;
        state.visit(&mut |_| self.record.borrow_mut().kernel.variables += 1);
        self.save(first, state);
        first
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
        state: S,
        body: impl Fn(&mut M, Traced<'t>, S) -> S,
    ) -> S {
        let first = self.variables_for(state);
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
        let stride =
            (1..=self.style.unroll).rfind(|&stride| count.is_multiple_of(stride)).unwrap_or(1);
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

impl<'t> Branch<Traced<'t>> for &'t Tracer {
    fn branch<S: State<Word = Traced<'t>>>(
        self,
        mask: Traced<'t>,
        state: S,
        body: impl FnOnce(S) -> S,
    ) -> S {
        let first = self.variables_for(state);
        self.when(mask, || self.save(first, body(state)));
        self.restore(first, state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    const STYLE: Style = Style { worksize: 8, unroll: 1, wide: false };

    #[test]
    #[should_panic = "only some threads"]
    fn refuses_a_barrier_in_a_loop_that_a_thread_may_leave() {
        Tracer::trace("test", STYLE, |gpu| {
            let wait = |state| {
                gpu.barrier();
                state
            };
            gpu.repeat_while(4, gpu.thread(), |state| state, wait);
        });
    }

    #[test]
    #[should_panic = "only some threads"]
    fn refuses_a_barrier_in_a_loop_whose_length_differs_between_threads() {
        Tracer::trace("test", STYLE, |gpu| {
            gpu.repeat(Traced::lit(0)..gpu.thread(), &mut (), gpu.group(), |(), _, state| {
                gpu.barrier();
                state
            });
        });
    }

    #[test]
    #[should_panic = "only some threads"]
    fn refuses_a_barrier_in_a_uniform_branch_inside_a_divergent_one() {
        Tracer::trace("test", STYLE, |gpu| {
            gpu.when(gpu.thread(), || gpu.when(gpu.group(), || gpu.barrier()));
        });
    }

    #[test]
    #[should_panic = "a shuffle stands where only some threads"]
    fn refuses_a_shuffle_in_a_divergent_branch() {
        Tracer::trace("test", STYLE, |gpu| {
            let shuffler = crate::shuffle::Shuffler::new(gpu, crate::Shuffles::Indexed);
            gpu.when(gpu.thread(), || _ = shuffler.of_first(gpu.thread()));
        });
    }

    #[test]
    #[should_panic = "outside the loop or branch"]
    fn refuses_a_value_that_escapes_its_branch() {
        Tracer::trace("test", STYLE, |gpu| {
            let escaped = Cell::new(Traced::lit(0));
            gpu.when(gpu.group(), || escaped.set(gpu.thread()));
            gpu.buffer("out").store(Traced::lit(0), [escaped.get()]);
        });
    }

    #[test]
    fn rounds_unroll_by_the_largest_stride_that_divides_them() {
        for (unroll, count, copies) in [(1, 64, 1), (4, 64, 4), (7, 64, 4), (16, 4, 4), (4, 7, 1)] {
            let traced = Cell::new(0);
            Tracer::trace("test", Style { unroll, ..STYLE }, |gpu| {
                gpu.rounds(count, gpu.thread(), |_, state| {
                    traced.set(traced.get() + 1);
                    state
                });
            });
            assert_eq!(traced.get(), copies, "{count} rounds, unrolled up to {unroll}");
        }
    }
}
