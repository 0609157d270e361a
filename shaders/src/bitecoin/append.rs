//! Lets every thread add items to the end of one list.

use crate::{Atomics, Form, Traced, Tracer};
use adit_shared::{Limb, Word};

pub(super) struct Appender<'t> {
    gpu: &'t Tracer,
    length: Atomics<'t>,
    room: Traced<'t>,
    /// A workgroup's own count and its first slot. Adding up here first spares the list's length,
    /// on which all threads queue. The plain form does without, since a Mali driver gets it wrong.
    group: Option<Atomics<'t>>,
}

impl<'t> Appender<'t> {
    /// Declares the buffer `length` and the argument `room`.
    pub fn new(gpu: &'t Tracer, form: Form) -> Self {
        let group = (form == Form::Tuned).then(|| gpu.atomic_shared("tally", 2));
        Self { gpu, length: gpu.atomic_buffer("length"), room: gpu.argument("room"), group }
    }

    /// Takes `count` slots in a row, and returns the first. The whole workgroup has to call it.
    pub fn reserve(&self, count: Traced<'t>) -> Traced<'t> {
        let (gpu, zero, one) = (self.gpu, Traced::lit(0), Traced::lit(1));
        let Some(group) = self.group else { return self.length.add(zero, count) };
        let is_leader = gpu.thread().is_zero();
        gpu.when(is_leader, || group.0.store(zero, [zero]));
        gpu.barrier();
        let offset = group.add(zero, count);
        gpu.barrier();
        gpu.when(is_leader, || {
            let [total] = group.0.load(zero);
            gpu.when(total, || group.0.store(one, [self.length.add(zero, total)]));
        });
        gpu.barrier();
        group.0.load(one)[0] + offset
    }

    /// All ones if `slot` may be written, and else 0.
    pub fn has_room(&self, slot: Traced<'t>) -> Traced<'t> {
        slot.if_below(self.room)
    }
}
