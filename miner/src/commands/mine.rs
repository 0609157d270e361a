//! `adit mine`: on the user's pool or exchange.

use super::conclude;
use crate::bitecoin::{exchange, play};
use crate::cli::{Mine, Usage};
use crate::device::{Choice, Settings};
use crate::mining;
use crate::net::Url;
use crate::stratum::Config;
use anyhow::{Result, ensure};

pub fn scrypt(mine: Mine, choice: Choice, settings: Settings) -> Result<()> {
    let until = mine.until;
    let config = config(mine)?;
    conclude(mining::run(choice, settings, until, async |_| Ok(config))?)
}

pub fn bitecoin(mine: Mine, choice: Choice, settings: Settings) -> Result<()> {
    let until = mine.until;
    let Config { address, user: name, retries, .. } = config(mine)?;
    let is_allowed = name.len() <= 100 && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    ensure!(is_allowed, Usage("a Bitecoin name is up to 100 printable ASCII characters".into()));
    conclude(play::run(choice, settings, until, async || {
        Ok(exchange::Config { address, name, retries })
    })?)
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
