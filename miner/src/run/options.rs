//! All that the user has said about a run, except for its devices.

use super::hours::Hours;
use crate::net::Trust;
use crate::views::api;
use adit_engine::governor::Sensors;
use adit_engine::run::Rules;
use adit_protocol::upstream::Upstream;

pub struct RunOptions {
    /// Each with its quota, in the order of their priority.
    pub upstreams: Vec<(Upstream, u32)>,
    pub trust: Trust,
    pub rules: Rules,
    pub hours: Hours,
    /// Whether accepted shares are left out of the log.
    pub is_quiet: bool,
    pub has_dashboard: bool,
    pub servers: api::Config,
    /// The sensors, if they are being read already.
    pub sensors: Option<Sensors>,
}
