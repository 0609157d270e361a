//! Pools as they are listed: the nth URL goes with the nth user and the nth password, in any order.

use super::algorithm::Wanted;
use super::values::{self, expand_home};
use adit_protocol::secret;
use adit_protocol::solo::Login;
use adit_protocol::upstream::Upstream;
use adit_protocol::url::{Proxy, Url};
use anyhow::{Context, Result, anyhow, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::path::PathBuf;

/// Other miners' flags for the pool that was named last. Each is, less any `pool-`, a key of a pool's entry.
const POOL_FLAGS: [&str; 12] = [
    "name",
    "priority",
    "state",
    "pool-priority",
    "pool-proxy",
    "pool-state",
    "pool-name",
    "pool-algo",
    "pool-algorithm",
    "pool-kernel",
    "pool-nfactor",
    "pool-profile",
];
/// Such flags that take no value.
const POOL_SWITCHES: [&str; 4] =
    ["pool-disabled", "pool-backup", "pool-no-extranonce", "no-extranonce"];

/// The keys of a pool's entry, besides those that name its hash.
pub const KEYS: [&str; 22] = [
    "username",
    "password",
    "url",
    "user",
    "pass",
    "userpass",
    "quota",
    "priority",
    "state",
    "disabled",
    "enabled",
    "backup",
    "profile",
    "goal",
    "extranonce-subscribe",
    "extranonce",
    "no-extranonce",
    "proxy",
    "tls",
    "tls-fingerprint",
    "coinbase-addr",
    "cookie-file",
];

/// The keys that only describe a pool.
pub const LABELS: [&str; 3] = ["name", "poolname", "description"];
/// Those of the [`KEYS`] that outside "pools" hold for every pool.
pub const ALSO_GENERAL: [&str; 5] =
    ["proxy", "tls-fingerprint", "coinbase-addr", "cookie-file", "extranonce-subscribe"];

pub const NO_POOL: &str = "no pool was given: use -o HOST:PORT, or try `adit demo`";

/// A pool as the user has written it. It has no `Debug`, because of the password.
#[derive(Clone, Default)]
pub struct Listed {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub quota: Option<u32>,
    pub priority: Option<u32>,
    pub proxy: Option<String>,
    pub needs_tls: bool,
    pub extranonce_subscribe: Option<bool>,
    pub payout: Option<String>,
    pub cookie: Option<PathBuf>,
    /// Its place among the pools as they were written, before any was sorted or left out.
    pub position: usize,
    /// A pool that the user has turned off is not contacted.
    pub is_disabled: bool,
    /// Why it cannot be used, if it cannot.
    pub flaw: Option<String>,
    pub(super) hash: Wanted,
    pub(super) profile: Option<String>,
}

impl Listed {
    /// Takes one of the [`KEYS`], or one that names a hash.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let (switch, text) = (|| values::switch(value).map_err(|why| anyhow!(why)), value.trim());
        let given = Some(text.to_owned()).filter(|text| !text.is_empty());
        match key {
            "url" => self.url = Some(value.into()),
            "user" | "username" => self.user = Some(value.into()),
            "pass" | "password" => self.password = Some(value.into()),
            "userpass" => self.set_login(value)?,
            "quota" if given.is_some() => self.set_quota(value)?,
            "priority" => {
                let priority = given.map(|text| values::count(&text)).transpose();
                self.priority = priority.map_err(|why| anyhow!(why))?;
            }
            // sgminer saves a pool that was refusing shares as "rejecting", and tries it again.
            "state" => {
                self.is_disabled |= !["enabled", "rejecting", ""].contains(&&*text.to_lowercase())
            }
            "disabled" => self.is_disabled |= switch()?,
            "enabled" => self.is_disabled |= !switch()?,
            // A backup gets no share of the hashes while other pools are up.
            "backup" => self.quota = switch()?.then_some(0).or(self.quota),
            "profile" => self.profile = given,
            "goal" => ensure!(
                ["default", ""].contains(&text),
                "a goal of bfgminer's may stand for any algorithm. Take it out if the pool is for scrypt"
            ),
            "extranonce-subscribe" | "extranonce" => self.extranonce_subscribe = Some(switch()?),
            "no-extranonce" if switch()? => self.extranonce_subscribe = Some(false),
            "proxy" => self.proxy = given,
            "tls" => self.needs_tls = switch()?,
            "tls-fingerprint" => ensure!(given.is_none(), "adit takes it only outside \"pools\""),
            "coinbase-addr" => self.payout = given,
            "cookie-file" => self.cookie = given.map(|path| expand_home(path.into())),
            _ if Wanted::is_key(key) => self.hash.set(key, value)?,
            _ => {}
        }
        Ok(())
    }

    /// The entry of a pool that the API has added.
    pub fn of(upstream: &Upstream) -> Self {
        let proxy = upstream.transport().and_then(|transport| transport.proxy.as_ref());
        let pool =
            Self { url: Some(upstream.url()), proxy: proxy.map(Proxy::setting), ..Self::default() };
        match upstream.clone() {
            Upstream::Pool(config) => Self {
                user: Some(config.user),
                password: Some(config.password),
                extranonce_subscribe: config.extranonce_subscribe.then_some(true),
                ..pool
            },
            Upstream::Exchange(config) => Self { user: Some(config.name), ..pool },
            Upstream::Node(config) => {
                let mut node = Self {
                    payout: Some(config.options.payout),
                    cookie: config.options.cookie,
                    ..pool
                };
                if let Login::Password(login) = config.login {
                    node.set_login(&login).expect("a node's login has a colon");
                }
                node
            }
        }
    }

    /// The same pool, with the login and the options of its URL also in their own fields.
    pub fn with_url_fields(&self) -> Self {
        let pool = self.clone();
        let Some(Ok(url)) = self.url.as_deref().map(str::parse::<Url>) else { return pool };
        Self {
            user: pool.user.or(url.user),
            password: pool.password.or(url.password),
            proxy: url.proxy.as_ref().map(Proxy::setting).or(pool.proxy),
            extranonce_subscribe: url
                .extranonce_subscribe
                .then_some(true)
                .or(pool.extranonce_subscribe),
            ..pool
        }
    }

    /// Its URL, which need not be valid, without anything that may be a password.
    pub fn shown_url(&self) -> String {
        let url = Url::without_login(self.url.as_deref().unwrap_or_default());
        secret::masked(&url, &[self.password.as_deref().unwrap_or_default()])
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let pays_alike = self.payout.is_none() || self.payout == other.payout;
        (&self.url, &self.user, &self.password) == (&other.url, &other.user, &other.password)
            && pays_alike
    }

    /// From `N;URL`, or a bare number.
    fn set_quota(&mut self, text: &str) -> Result<()> {
        let (quota, url) =
            text.split_once(';').map_or((text, None), |(quota, url)| (quota, Some(url.into())));
        self.quota =
            Some(quota.trim().parse().ok().context("a quota is N;URL, with a whole number")?);
        self.url = url.or(self.url.take());
        Ok(())
    }

    fn set_login(&mut self, text: &str) -> Result<()> {
        let (user, password) =
            text.split_once(':').context("-O takes USER:PASSWORD, with a colon between them")?;
        (self.user, self.password) = (Some(user.into()), Some(password.into()));
        Ok(())
    }
}

pub fn add_flags_to(command: Command) -> Command {
    let flag = |name| Arg::new(name).long(name).hide(true).global(true).action(ArgAction::Append);
    let switch = |name| flag(name).num_args(0).default_missing_value("true");
    command.args(POOL_FLAGS.map(flag)).args(POOL_SWITCHES.map(switch))
}

/// The values of the flags `ids` in the order in which they were given, each with its place and its id.
fn in_order<'m>(
    matches: &'m ArgMatches,
    ids: &[&'static str],
) -> Vec<(usize, &'static str, &'m str)> {
    let given = |&id: &&'static str| {
        let (places, values) = (matches.indices_of(id), matches.get_many::<String>(id));
        let pairs = places.into_iter().flatten().zip(values.into_iter().flatten());
        pairs.map(move |(at, text)| (at, id, &**text))
    };
    let mut all: Vec<_> = ids.iter().flat_map(given).collect();
    all.sort();
    all
}

/// The pools of the command line, and then those of config files, each by priority. Where the command
/// line has no URL, its logins replace those of the files.
pub fn listed(
    matches: &ArgMatches,
    mut configured: Vec<Listed>,
    login: Option<Listed>,
) -> Result<Vec<Listed>> {
    let urls = in_order(matches, &["url", "quota"]);
    let mut pools = vec![Listed::default(); urls.len()];
    // A login with no URL in a file is for the first pool of the command line.
    let is_login = |pool: &Listed| pool.url.is_none() && !pool.is_disabled && pool.flaw.is_none();
    if let Some(first) = pools.first_mut()
        && let Some(login) =
            login.or_else(|| Some(configured.remove(configured.iter().position(is_login)?)))
    {
        *first = login;
    }
    pools.extend(configured);
    pools.iter_mut().enumerate().for_each(|(position, pool)| pool.position = position);
    let by_priority = |pool: &Listed| (pool.is_disabled, pool.priority.unwrap_or(u32::MAX));
    pools[urls.len()..].sort_by_key(by_priority);

    for (pool, (_, id, text)) in pools.iter_mut().zip(&urls) {
        pool.set(id, text)?;
    }
    let has_login_flag = !in_order(matches, &["user", "pass", "userpass"]).is_empty();
    if pools.is_empty() {
        ensure!(!has_login_flag, NO_POOL);
        return Ok(pools);
    }
    let own = if urls.is_empty() { pools.len() } else { urls.len() };
    // Where there is one user for each URL that lacks a whole login, those are the URLs that are meant.
    let has_login = |url: &str| url.parse::<Url>().is_ok_and(|url| url.password.is_some());
    let with_login = Vec::from_iter((0..urls.len()).filter(|&n| has_login(urls[n].2)));
    let anonymous = Some(urls.len() - with_login.len()).filter(|&count| count > 0);
    let [users, passwords] =
        [["user", "userpass"], ["pass", "userpass"]].map(|ids| in_order(matches, &ids).len());
    let skipped =
        if Some(users) == anonymous && passwords <= users { &with_login[..] } else { &[] };
    for (field, ids) in [("user", ["user", "userpass"]), ("password", ["pass", "userpass"])] {
        let given = in_order(matches, &ids);
        ensure!(given.len() <= own - skipped.len(), "there are more {field}s than pools");
        for (n, (_, id, text)) in (0..own).filter(|n| !skipped.contains(n)).zip(given) {
            let mut login = Listed::default();
            login.set(id, text)?;
            if field == "user" {
                pools[n].user = login.user
            } else {
                pools[n].password = login.password
            }
        }
    }
    for (at, id, text) in in_order(matches, &[&POOL_FLAGS[..], &POOL_SWITCHES].concat()) {
        let last_named = urls.iter().rposition(|&(url_at, ..)| url_at < at).unwrap_or(0);
        let key = id.trim_start_matches("pool-");
        pools[last_named].set(key, text).with_context(|| format!("--{id}"))?;
    }
    // As in bfgminer, a pool with no priority of its own has that of its place.
    pools[..urls.len()].sort_by_key(|pool| {
        (pool.priority.unwrap_or(pool.position as u32), pool.priority.is_none())
    });
    // A config that was saved under this command line repeats its pools.
    let mut configured = pools.split_off(urls.len());
    configured.retain(|saved| !pools.iter().any(|own| own.is_same_as(saved)));
    pools.extend(configured);
    Ok(pools)
}
