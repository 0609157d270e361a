//! Which pool to mine on, and how.

use crate::pow::Difficulty;
use crate::url::{Address, Transport};
use std::time::Duration;

/// Which pool to mine on, and how. It has no `Debug`, because of the password.
#[derive(Clone, PartialEq)]
pub struct Config {
    pub address: Address,
    pub transport: Transport,
    pub user: String,
    pub password: String,
    /// Whether to tell the pool that it may change the extranonce.
    pub extranonce_subscribe: bool,
    pub options: Options,
}

/// What holds for every pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub suggest_difficulty: Option<Difficulty>,
    pub diff_multiplier: f64,
    pub redirects: Redirects,
    /// A connection that is silent for this long is dead.
    pub silence_limit: Duration,
    /// How many reconnections in a row may fail. There is no limit if it is `None`.
    pub retries: Option<u32>,
}

/// Where `client.reconnect` may lead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Redirects {
    Nowhere,
    SameHost,
    Anywhere,
}

impl Default for Options {
    /// Jobs come about every minute.
    fn default() -> Self {
        Self {
            suggest_difficulty: None,
            diff_multiplier: 1.0,
            redirects: Redirects::SameHost,
            silence_limit: Duration::from_secs(90),
            retries: None,
        }
    }
}

impl Config {
    pub fn new(address: Address, user: String, password: String) -> Self {
        Self {
            address,
            transport: Transport::default(),
            user,
            password,
            extranonce_subscribe: false,
            options: Options::default(),
        }
    }
}
