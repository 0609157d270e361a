//! Which servers the user has asked for.

use super::access::Rule;
use adit_protocol::upstream;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Writes the settings to the file that is named, or else to the usual one, and returns its path.
pub type Save = Rc<dyn Fn(Option<&Path>) -> anyhow::Result<PathBuf>>;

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
    /// A demo has no settings to save.
    pub save: Option<Save>,
}
