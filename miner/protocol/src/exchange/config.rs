//! Which exchange to play on, and as whom.

use crate::url::{Address, Transport};

#[derive(Clone, PartialEq)]
pub struct Config {
    pub address: Address,
    pub transport: Transport,
    /// The player's name, which is up to 100 printable ASCII characters.
    pub name: String,
    /// How many reconnections in a row may fail. There is no limit if it is `None`.
    pub retries: Option<u32>,
}
