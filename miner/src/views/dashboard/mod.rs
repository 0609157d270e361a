//! The live view of a run, on a terminal.

mod draw;
mod keys;
mod terminal;

pub use terminal::Dashboard;
