//! The client of an exchange. [`packet`] is the wire format, [`session`] the conversation, with no
//! I/O and no clock of its own, and [`client`] runs it over TCP and reconnects.

mod client;
pub mod packet;
pub mod session;

pub use client::{read_packet, run, write_packet};
pub use session::wall_clock;

use super::contest::Contest;
use super::puzzle::{Bid, Puzzle};
use crate::net::{Address, Path};
use adit_common::u256::U256;
use std::sync::Arc;
use std::time::Duration;

pub struct Config {
    pub address: Address,
    pub path: Path,
    /// The player's name. It is printable ASCII.
    pub name: String,
    /// How many reconnections in a row may fail. There is no limit if it is `None`.
    pub retries: Option<u32>,
}

/// What happens at the exchange. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    Joined {
        exchange: String,
        round_trip: Duration,
    },
    Begun(Arc<Contest>),
    Ended(Box<Ending>),
    /// The connection failed or ended, and another will be tried.
    Lost {
        why: String,
        retry_in: Duration,
    },
}

/// How a round came out.
#[derive(Debug)]
pub struct Ending {
    pub round_id: u64,
    pub puzzle: Puzzle,
    pub bid: Bid,
    pub arrival: Arrival,
    pub winner: String,
    pub winning_proof: U256,
    pub has_won: bool,
}

/// When the bid reached the exchange, by the exchange's own clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    Early(Duration),
    Late(Duration),
    /// The exchange did not list it.
    Missing,
}
