//! Where work comes from and results go: a Stratum pool, a node, or a Bitecoin exchange.

use crate::url::{Address, Proxy, Scheme, Transport, Url};
use crate::{exchange, secret, solo, stratum};
use adit_common::text;
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, PartialEq)]
pub enum Upstream {
    Pool(stratum::Config),
    Node(solo::Config),
    Exchange(exchange::Config),
}

/// What it takes, besides a URL and a login, to reach an upstream.
#[derive(Clone, Default)]
pub struct Options {
    pub stratum: stratum::Options,
    pub proxy: Option<Proxy>,

    /// With these, a URL that does not name Stratum is a node's.
    pub solo: Option<solo::Options>,
    /// Whether each URL is that of a Bitecoin exchange.
    pub is_exchange: bool,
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
        // Only a node may have an empty user name. Debian's sets up just a password.
        let node_user = user.map(String::from).or(url.user);
        let user = node_user.clone().filter(|user| !user.is_empty());
        let (password, proxy) =
            (password.map(String::from).or(url.password), url.proxy.or(options.proxy.clone()));
        if options.is_exchange {
            ensure!(options.solo.is_none(), "Bitecoin is played on an exchange, and not on a node");
            let name = user.context("no user was given: use -u with the name to play under")?;
            let is_allowed =
                name.len() <= 100 && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
            ensure!(is_allowed, "a Bitecoin name is up to 100 printable ASCII characters");
            return Ok(Self::Exchange(exchange::Config {
                address: url.address,
                transport: Transport { proxy, is_tls: url.scheme == Scheme::Tls },
                name,
                retries: options.stratum.retries,
            }));
        }
        if let (Scheme::Unnamed | Scheme::Http, Some(solo)) = (url.scheme, &options.solo) {
            ensure!(proxy.is_none(), "a node cannot be reached through a proxy");
            let login = match (&solo.cookie, node_user.zip(password)) {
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
            Self::Exchange(config) => &config.address,
        }
    }

    /// How the connection is made. A node is always reached directly.
    pub fn transport(&self) -> Option<&Transport> {
        match self {
            Self::Pool(config) => Some(&config.transport),
            Self::Exchange(config) => Some(&config.transport),
            Self::Node(_) => None,
        }
    }

    pub fn is_node(&self) -> bool {
        matches!(self, Self::Node(_))
    }

    /// What it is called at the start of a sentence.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Pool(_) => "Pool",
            Self::Node(_) => "Node",
            Self::Exchange(_) => "Exchange",
        }
    }

    /// Its URL, without any login.
    pub fn url(&self) -> String {
        let scheme = match self {
            Self::Pool(config) if config.transport.is_tls => "stratum+ssl",
            Self::Pool(_) => "stratum+tcp",
            Self::Node(_) => "http",
            Self::Exchange(config) if config.transport.is_tls => "stratum+ssl",
            Self::Exchange(_) => return self.address().to_string(),
        };
        format!("{scheme}://{}", self.address())
    }

    /// Who gets paid.
    pub fn user(&self) -> String {
        text::printable(match self {
            Self::Pool(config) => &config.user,
            Self::Node(config) => &config.options.payout,
            Self::Exchange(config) => &config.name,
        })
    }
}
