//! `adit compare`: the same inputs through every device, API and kernel form, against the scalar CPU.

mod baseline;
mod browser;
mod comparison;
mod hashes;
mod junit;
mod listing;
mod programs;
mod report;
mod row;
mod schedule;
mod shrink;
mod table;
mod trial;

pub use comparison::run;
