//! `adit mine`: on the user's pools, node or exchange.

use super::conclude;
use crate::bitecoin::play;
use crate::cli::pools::Listed;
use crate::cli::{Mine, Usage};
use crate::device::{Choice, Settings};
use crate::log;
use crate::mining::{self, RunOptions};
use crate::runtime::AfterRun;
use adit_protocol::upstream::Upstream;
use adit_protocol::{exchange, stratum};
use anyhow::{Result, bail, ensure};

fn orders(mine: &Mine, pools: &[Listed]) -> Result<RunOptions, Usage> {
    if mine.run.real_quiet {
        log::silence();
    }
    mine.orders(pools).map_err(|error| Usage(format!("{error:#}")))
}

pub fn scrypt(
    mine: &Mine,
    pools: &[Listed],
    choice: Choice,
    settings: Settings,
) -> Result<AfterRun> {
    let orders = orders(mine, pools)?;
    conclude(mining::run(choice, settings, async |_| Ok(orders))?)
}

pub fn bitecoin(
    mine: &Mine,
    pools: &[Listed],
    choice: Choice,
    settings: Settings,
) -> Result<AfterRun> {
    let RunOptions { upstreams, until, hours, servers, trust, .. } = orders(mine, pools)?;
    let Ok([(Upstream::Pool(config), _)]) = <[_; 1]>::try_from(upstreams) else {
        bail!(Usage("Bitecoin is played on one exchange, given as -o HOST:PORT".into()));
    };
    let stratum::Config { address, transport, user: name, options, .. } = config;
    ensure!(
        !hours.is_set() && servers.api.is_none() && servers.metrics.is_none(),
        Usage("the schedule, the API and metrics work only with scrypt".into())
    );
    let is_allowed = name.len() <= 100 && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    ensure!(is_allowed, Usage("a Bitecoin name is up to 100 printable ASCII characters".into()));
    conclude(play::run(choice, settings, until, &trust, async || {
        Ok(exchange::Config { address, transport, name, retries: options.retries })
    })?)
}
