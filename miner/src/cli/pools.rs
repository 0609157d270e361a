//! Pools as they are listed: the nth URL goes with the nth user and the nth password, in any order.

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;

/// It has no `Debug`, because of the password.
#[derive(Clone, Default)]
pub struct Listed {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub quota: Option<u32>,
    pub priority: Option<u32>,
}

impl Listed {
    /// From `N;URL`, or a bare number.
    pub fn set_quota(&mut self, text: &str) -> Result<()> {
        let (quota, url) =
            text.split_once(';').map_or((text, None), |(quota, url)| (quota, Some(url.into())));
        self.quota =
            Some(quota.trim().parse().ok().context("a quota is N;URL, with a whole number")?);
        self.url = url.or(self.url.take());
        Ok(())
    }

    pub fn set_login(&mut self, text: &str) -> Result<()> {
        let (user, password) =
            text.split_once(':').context("-O takes USER:PASSWORD, with a colon between them")?;
        (self.user, self.password) = (Some(user.into()), Some(password.into()));
        Ok(())
    }
}

/// The pools of the command line, and then those of config files. Where the command line has no URL,
/// its logins replace those of the files.
pub fn listed(matches: &ArgMatches, mut configured: Vec<Listed>) -> Result<Vec<Listed>> {
    let given = |id: &'static str| {
        matches
            .indices_of(id)
            .into_iter()
            .flatten()
            .zip(matches.get_many::<String>(id).into_iter().flatten())
            .map(move |(at, text)| (at, id, text))
    };
    let in_order = |ids: [&'static str; 2]| {
        let mut all: Vec<_> = ids.into_iter().flat_map(given).collect();
        all.sort();
        all.into_iter().enumerate().map(|(n, (_, id, text))| (n, id, text))
    };
    configured.sort_by_key(|pool| pool.priority.unwrap_or(u32::MAX));
    let mut pools = vec![Listed::default(); in_order(["url", "quota"]).count()];
    let own = if pools.is_empty() { configured.len() } else { pools.len() };
    // A login with no URL in a file is for the first pool of the command line.
    if let Some(first) = pools.first_mut()
        && let Some(at) = configured.iter().position(|pool| pool.url.is_none())
    {
        *first = configured.remove(at);
    }
    pools.extend(configured);
    ensure!(own > 0, "no pool was given: use -o HOST:PORT, or try `adit demo`");

    for (n, id, text) in in_order(["url", "quota"]) {
        if id == "url" { pools[n].url = Some(text.clone()) } else { pools[n].set_quota(text)? }
    }
    for (field, ids) in [("user", ["user", "userpass"]), ("password", ["pass", "userpass"])] {
        for (n, id, text) in in_order(ids) {
            ensure!(n < own, "there are more {field}s than pools");
            let mut login = Listed {
                user: Some(text.clone()),
                password: Some(text.clone()),
                ..Listed::default()
            };
            if id == "userpass" {
                login.set_login(text)?;
            }
            if field == "user" {
                pools[n].user = login.user
            } else {
                pools[n].password = login.password
            }
        }
    }
    Ok(pools)
}
