//! The Stratum v1 client. [`session`] is the protocol, with no I/O and no clock of its own, and
//! [`client`] runs it over TCP and reconnects.

mod client;
mod message;
mod session;

pub use client::{read_line, run};

use crate::job::Job;
use crate::net::Address;
use crate::pow::{Difficulty, Digest};
use std::sync::Arc;
use std::time::Duration;

/// Which pool to mine on, and how. It has no `Debug`, because of the password.
#[derive(Clone)]
pub struct Config {
    pub address: Address,
    pub user: String,
    pub password: String,
    /// Whether to tell the pool that it may change the extranonce.
    pub extranonce_subscribe: bool,
    pub suggest_difficulty: Option<Difficulty>,
    pub diff_multiplier: f64,
    /// Whether `client.reconnect` may lead to another host.
    pub allow_redirect: bool,
    /// How many reconnections in a row may fail. There is no limit if it is `None`.
    pub retries: Option<u32>,
}

impl Config {
    pub fn new(address: Address, user: String, password: String) -> Self {
        Self {
            address,
            user,
            password,
            extranonce_subscribe: false,
            suggest_difficulty: None,
            diff_multiplier: 1.0,
            allow_redirect: false,
            retries: None,
        }
    }
}

/// What happens at the pool. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    LoggedIn {
        address: Address,
        user: String,
    },
    Job(Arc<Job>),
    Verdict(Receipt, Verdict),
    Notice(String),
    /// The connection failed or ended, and another will be tried.
    Lost {
        why: String,
        retry_in: Duration,
    },
}

/// What is kept of a share until the pool has answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    pub device: usize,
    pub digest: Digest,
    pub difficulty: Difficulty,
    pub meets_block_target: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted {
        after: Duration,
    },
    Rejected {
        reason: String,
        for_low_difficulty: bool,
    },
    /// The pool no longer knew the job.
    Stale {
        reason: String,
    },
    /// It was not sent, because its job had ended.
    Discarded,
    Unanswered,
}
