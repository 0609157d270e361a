//! Where scrypt jobs come from and shares go: a Stratum pool, or a node.

use crate::url::{Address, Proxy, Scheme, Transport, Url};
use crate::{secret, solo, stratum};
use adit_common::text;
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone)]
pub enum Upstream {
    Pool(stratum::Config),
    Node(solo::Config),
}

/// What it takes, besides a URL and a login, to reach an upstream.
#[derive(Clone, Default)]
pub struct Options {
    pub stratum: stratum::Options,
    pub proxy: Option<Proxy>,

    /// With these, a URL that does not name Stratum is a node's.
    pub solo: Option<solo::Options>,
}

impl Upstream {
    /// A login in the URL stands in for one that is not given.
    pub fn new(
        url: &str,
        user: Option<&str>,
        password: Option<&str>,
        options: &Options,
    ) -> Result<Self> {
        let invalid = || {
            let shown = secret::masked(&Url::without_login(url), &[password.unwrap_or_default()]);
            format!("invalid pool URL \"{shown}\"")
        };
        let url: Url = url.parse().with_context(invalid)?;
        let user = user.map(String::from).or(url.user).filter(|user| !user.is_empty());
        let (password, proxy) =
            (password.map(String::from).or(url.password), url.proxy.or(options.proxy.clone()));
        if let (Scheme::Unnamed | Scheme::Http, Some(solo)) = (url.scheme, &options.solo) {
            ensure!(proxy.is_none(), "a node cannot be reached through a proxy");
            let login = match (&solo.cookie, user.zip(password)) {
                (Some(path), _) => solo::Login::Cookie(path.clone()),
                (None, Some((user, password))) => {
                    solo::Login::Password(format!("{user}:{password}"))
                }
                (None, None) => bail!("a node needs -u and -p, or --cookie-file"),
            };
            let (options, retries) = (solo.clone(), options.stratum.retries);
            return Ok(Self::Node(solo::Config { address: url.address, login, options, retries }));
        }
        Ok(Self::Pool(stratum::Config {
            address: url.address,
            transport: Transport { proxy, is_tls: url.scheme == Scheme::Tls },
            user: user.context(match url.scheme {
                Scheme::Http => "no user was given: use -u for a pool, or --coinbase-addr to mine solo on a node",
                _ => "no user was given: use -u with the name or address that the pool knows",
            })?,
            password: password.unwrap_or("x".into()),
            extranonce_subscribe: url.extranonce_subscribe,
            options: options.stratum,
        }))
    }

    pub fn address(&self) -> &Address {
        match self {
            Self::Pool(config) => &config.address,
            Self::Node(config) => &config.address,
        }
    }

    /// It has no login in it.
    pub fn url(&self) -> String {
        let scheme = match self {
            Self::Pool(config) if config.transport.is_tls => "stratum+ssl",
            Self::Pool(_) => "stratum+tcp",
            Self::Node(_) => "http",
        };
        format!("{scheme}://{}", self.address())
    }

    /// Who gets paid.
    pub fn user(&self) -> String {
        text::printable(match self {
            Self::Pool(config) => &config.user,
            Self::Node(config) => &config.options.payout,
        })
    }
}
