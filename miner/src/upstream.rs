//! Where scrypt jobs come from and shares go: a Stratum pool, or a node.

use crate::job::{Job, Share};
use crate::net::{Address, Path, Proxy, Scheme, Trust, Url};
use crate::pow::{Difficulty, Digest, Target};
use crate::{secret, solo, stratum};
use adit_common::text;
use anyhow::{Context, Result, bail, ensure};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::UnboundedReceiver;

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
    pub trust: Trust,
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
            path: Path { proxy, trust: (url.scheme == Scheme::Tls).then(|| options.trust.clone()) },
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
            Self::Pool(config) if config.path.trust.is_some() => "stratum+ssl",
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

    /// Gives jobs and takes shares, until it has nothing more to do.
    pub async fn run(&self, commands: UnboundedReceiver<Command>, report: impl Fn(Event)) {
        match self {
            Self::Pool(config) => stratum::run(config, commands, report).await,
            Self::Node(config) => solo::run(config, commands, report).await,
        }
    }
}

/// What the client of a pool or node is told. It takes each at once, whatever its server does, so
/// none holds up a device or another client.
pub enum Command {
    Submit(Share),
    /// The connection is given up, and another is made.
    Reconnect,
    /// No more jobs are wanted. A node's client still saves and sends the blocks that come.
    Stop,
}

/// What happens at a pool or node. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    /// The text says as whom, or to what.
    Connected(String),
    Job(Arc<Job>),
    Verdict(Receipt, Verdict),
    Notice(String),
    /// News of a block that was found solo. It is never left out of the log.
    Block(String),
    /// News that holds the only copy of a block.
    UnsavedBlock(String),
    /// The pool or node still gives jobs, but has stopped answering shares.
    Stalled,
    /// Whether shares are coming faster than the pool takes them. It is told when that changes.
    Congested(bool),
    /// It will not be tried again, for this reason.
    GaveUp(String),
    /// The connection failed or ended, and another will be tried.
    Lost {
        why: String,
        retry_in: Duration,
        /// Whether the next one may take shares for this one's jobs.
        may_resume: bool,
    },
}

/// What is kept of a share until the pool has answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    pub device: usize,
    pub digest: Digest,
    pub difficulty: Difficulty,
    pub meets_block_target: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted {
        after: Duration,
    },
    Rejected {
        reason: String,
        for_low_difficulty: bool,
    },
    /// The pool no longer knew the job.
    Stale {
        reason: String,
    },
    /// It was not sent, because its job had ended.
    Discarded,
    Unanswered,
}

impl Receipt {
    pub fn of(share: &Share) -> Self {
        let meets_block_target = share.digest.meets(Target::from_nbits(share.job.template.nbits));
        Self {
            device: share.device,
            digest: share.digest,
            difficulty: share.job.difficulty,
            meets_block_target,
        }
    }
}
