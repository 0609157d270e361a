//! `adit compare`: the same inputs through every device, API and kernel form, against the scalar CPU.

mod comparison;
mod report;
mod trial;

pub use comparison::Comparison;
