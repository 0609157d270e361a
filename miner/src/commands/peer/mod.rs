//! `adit bench -- MINER…`: any miner's rate, as the practice pool sees it by its shares.

mod count;
mod program;

pub use count::run;
