//! The memory that a kernel reads and writes.

use crate::ir::{ArrayDeclaration, Element, Place, Space, Statement, Update};
use crate::traced::Repr;
use crate::{Traced, Tracer};

impl Tracer {
    /// Declares the next buffer that a launch passes.
    pub fn buffer<const WORDS: usize>(&self, name: &'static str) -> Array<'_, WORDS> {
        self.array(name, Space::Buffer, Array::<WORDS>::ELEMENT)
    }

    /// Declares an array that the threads of a workgroup share. It starts undefined.
    pub fn shared<const WORDS: usize>(&self, name: &'static str, length: u32) -> Array<'_, WORDS> {
        self.array(name, Space::Workgroup { length }, Array::<WORDS>::ELEMENT)
    }

    /// The same as [`buffer`](Self::buffer), for words that threads change at the same time.
    pub fn atomic_buffer(&self, name: &'static str) -> Atomics<'_> {
        Atomics(self.array(name, Space::Buffer, Element::Atomic))
    }

    /// The same as [`shared`](Self::shared), for words that threads change at the same time.
    pub fn atomic_shared(&self, name: &'static str, length: u32) -> Atomics<'_> {
        Atomics(self.array(name, Space::Workgroup { length }, Element::Atomic))
    }

    fn array<const WORDS: usize>(
        &self,
        name: &'static str,
        space: Space,
        element: Element,
    ) -> Array<'_, WORDS> {
        let array = self.declare(ArrayDeclaration { name, space, element });
        Array { tracer: self, array, offset: 0 }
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
    const ELEMENT: Element = match WORDS {
        1 => Element::Word,
        4 => Element::Quad,
        _ => panic!("an element is one word or four"),
    };

    /// The array without its first `elements`. Unlike a sum in an index, which may wrap, this
    /// can become part of the GPU's load or store instruction, and so saves a register.
    pub fn skip(self, elements: u32) -> Self {
        Self { offset: self.offset + elements, ..self }
    }

    /// Reads an element.
    pub fn load(self, index: Traced<'t>) -> [Traced<'t>; WORDS] {
        let values = [(); WORDS].map(|()| self.tracer.fresh_value());
        self.tracer.push(Statement::Load(self.place(index), values.to_vec()), &[index.operand()]);
        values.map(|value| Traced(Repr::Node(self.tracer, value)))
    }

    /// Writes an element.
    pub fn store(self, index: Traced<'t>, element: [Traced<'t>; WORDS]) {
        let words = element.map(Traced::operand).to_vec();
        let operands = [&words[..], &[index.operand()]].concat();
        self.tracer.push(Statement::Store(self.place(index), words), &operands);
    }

    pub(crate) fn place(self, index: Traced<'t>) -> Place {
        Place { array: self.array, index: index.operand(), offset: self.offset }
    }
}

/// An array of words that several threads may change at once. It can also be used as a plain one.
#[derive(Clone, Copy, Debug)]
pub struct Atomics<'t>(pub Array<'t, 1>);

impl<'t> Atomics<'t> {
    /// Adds to a word, and returns what it was before.
    pub fn add(self, index: Traced<'t>, amount: Traced<'t>) -> Traced<'t> {
        self.update(Update::Add, index, amount)
    }

    /// Replaces a word, and returns what it was before.
    pub fn exchange(self, index: Traced<'t>, word: Traced<'t>) -> Traced<'t> {
        self.update(Update::Exchange, index, word)
    }

    fn update(self, update: Update, index: Traced<'t>, word: Traced<'t>) -> Traced<'t> {
        let (tracer, place, operand) = (self.0.tracer, self.0.place(index), word.operand());
        let before = tracer.fresh_value();
        tracer.push(Statement::Atomic { update, place, operand, before }, &[place.index, operand]);
        Traced(Repr::Node(tracer, before))
    }
}
