//! `adit mine`: mining on the user's pool.

use super::print;
use crate::cli::{Mine, Usage};
use crate::device::{Choice, Settings};
use crate::mining;
use crate::stratum::{Config, Url};
use anyhow::Result;

pub fn run(mine: Mine, choice: Choice, settings: Settings) -> Result<()> {
    let until = mine.until;
    let config = config(mine)?;
    let outcome = mining::run(choice, settings, until, async |_| Ok(config))?;
    let printed = outcome.tally.map_or(Ok(()), print);
    outcome.result.and(printed)
}

fn config(mine: Mine) -> Result<Config, Usage> {
    let usage = |message: &str| Usage(message.into());
    let url = mine.url.ok_or(usage("no pool was given: use -o HOST:PORT, or try `adit demo`"))?;
    let url: Url = url.parse().map_err(|error| Usage(format!("invalid pool URL: {error}")))?;
    let (user, password) = match mine.userpass.as_deref().map(|both| both.split_once(':')) {
        Some(Some((user, password))) => (Some(user.into()), Some(password.into())),
        Some(None) => return Err(usage("-O takes USER:PASSWORD, with a colon between them")),
        None => (mine.user, mine.pass),
    };
    let user = user.or(url.user).filter(|user| !user.is_empty());
    let user = user
        .ok_or(usage("no user was given: use -u with the name or address that the pool knows"))?;
    Ok(Config {
        extranonce_subscribe: url.extranonce_subscribe,
        suggest_difficulty: mine.suggest_difficulty,
        diff_multiplier: mine.diff_multiplier.unwrap_or(1.0),
        allow_redirect: mine.allow_redirect,
        retries: mine.retries,
        ..Config::new(url.address, user, password.or(url.password).unwrap_or("x".into()))
    })
}
