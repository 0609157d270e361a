//! The practice pool: a real Stratum server with made-up blocks. Each miner has its own extranonce, jobs
//! and difficulty.

mod block;
mod connection;
mod ledger;
mod session;
mod slips;

pub use connection::{MAX_MINERS, serve};
pub use ledger::{Ledger, SharedLedger};
pub use session::{Audience, Policy, Settings};
