//! Which servers the user has asked for.

use super::access::Rule;
use adit_protocol::upstream;
use std::net::SocketAddr;

pub struct Config {
    pub api: Option<Api>,
    pub metrics: Option<SocketAddr>,
}

#[derive(Clone)]
pub struct Api {
    pub port: u16,
    /// The first rule that matches a client says what it may do.
    pub rules: Vec<Rule>,
    pub description: String,
    /// How a pool that a client adds is reached.
    pub upstream_options: upstream::Options,
}
