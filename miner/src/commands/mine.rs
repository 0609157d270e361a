//! `adit mine`: on the user's pools, node or exchange.

use super::conclude;
use crate::bitecoin::{exchange, play};
use crate::cli::pools::Listed;
use crate::cli::{Mine, Usage};
use crate::device::{Choice, Settings};
use crate::mining::{self, RunOptions};
use crate::runtime::AfterRun;
use crate::upstream::Upstream;
use crate::{log, stratum};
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
    let RunOptions { upstreams, until, hours, servers, .. } = orders(mine, pools)?;
    let Ok([(Upstream::Pool(config), _)]) = <[_; 1]>::try_from(upstreams) else {
        bail!(Usage("Bitecoin is played on one exchange, given as -o HOST:PORT".into()));
    };
    let stratum::Config { address, path, user: name, options, .. } = config;
    ensure!(
        !hours.is_set() && servers.api.is_none() && servers.metrics.is_none(),
        Usage("the schedule, the API and metrics work only with scrypt".into())
    );
    let is_allowed = name.len() <= 100 && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    ensure!(is_allowed, Usage("a Bitecoin name is up to 100 printable ASCII characters".into()));
    conclude(play::run(choice, settings, until, async || {
        Ok(exchange::Config { address, path, name, retries: options.retries })
    })?)
}
