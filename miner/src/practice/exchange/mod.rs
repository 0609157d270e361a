//! The practice exchange: real packets, and fresh random rounds for any number of players.

mod game;
mod ledger;
mod player;
mod round;

pub use ledger::{Ledger, SharedLedger};
pub use player::serve;
pub use round::Rules;
