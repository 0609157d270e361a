//! The flags of mining, and what they come to.

use super::pools::Listed;
use super::solo::Solo;
use super::sources;
use super::values::{
    difficulty, fingerprint, listen_address, path, positive, seconds, time_of_day,
};
use crate::net::Trust;
use crate::run::{Hours, RunOptions};
use crate::views::api::{self, Rule};
use crate::views::dashboard::Dashboard;
use adit_engine::run::{Rules, Strategy};
use adit_protocol::pow::Difficulty;
use adit_protocol::stratum::{self, Redirects};
use adit_protocol::upstream::{Options, Upstream};
use adit_protocol::url::Url;
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

// Whatever may hold a password stays text here, because clap would repeat a bad value.
#[derive(Args)]
#[command(next_help_heading = "Pools")]
pub struct Mine {
    /// A pool, as HOST:PORT, stratum+tcp://HOST:PORT or stratum+ssl://HOST:PORT. Give more for failover
    #[arg(short = 'o', long, alias = "pool-url")]
    url: Vec<String>,
    /// The user or worker name. With several pools, give one for each, in the same order
    #[arg(short, long, alias = "pool-user")]
    user: Vec<String>,
    /// The password [default: from --pass-file or $ADIT_PASSWORD, or else "x"]
    #[arg(short, long, alias = "pool-pass", value_name = "PASSWORD", allow_hyphen_values = true)]
    pass: Vec<String>,
    /// The user and the password together
    #[arg(short = 'O', long, value_name = "USER:PASSWORD")]
    userpass: Vec<String>,
    /// A file whose first line is the password
    #[arg(long, value_name = "FILE", value_parser = path())]
    pass_file: Option<PathBuf>,
    /// A config file in cgminer's format [default with no -o: ~/.cgminer/cgminer.conf]
    #[arg(short, long, value_name = "FILE", value_parser = path())]
    pub config: Vec<PathBuf>,
    /// Write the settings that are given to this config file, and exit
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub write_config: Option<PathBuf>,
    /// Run inside the Android app, which speaks to the program through its standard input and output
    #[arg(long, hide = true, requires = "web")]
    pub app: bool,
    /// A pool and its weight N, for --load-balance
    #[arg(short = 'U', long, value_name = "N;URL")]
    quota: Vec<String>,
    /// Use the first pool that is up, which is the default
    #[arg(long)]
    failover_only: bool,
    /// How many seconds a pool has to be back before failover returns to it
    #[arg(long, value_name = "N", default_value = "60")]
    failover_switch_delay: u32,
    /// Stay on a pool until it fails, and then take the next
    #[arg(long)]
    round_robin: bool,
    /// Take the next pool after this many minutes
    #[arg(long, value_name = "MINUTES", value_parser = positive)]
    rotate: Option<f64>,
    /// Mine on all pools at once, by their quotas
    #[arg(long, alias = "balance")]
    load_balance: bool,
    /// Give up on a pool after this many failed reconnections in a row [default: never]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    retries: Option<i64>,
    /// Reconnect to a pool that has sent nothing for this many seconds
    #[arg(long, value_name = "N", value_parser = seconds, default_value = "90")]
    timeout: Duration,
    /// Multiply the pool's difficulty by this, for a pool that uses another scale
    #[arg(long, value_name = "FACTOR", value_parser = positive, default_value = "1")]
    diff_multiplier: f64,
    /// Ask the pool for this difficulty, which it may ignore
    #[arg(long, alias = "request-diff", value_name = "D", value_parser = difficulty)]
    suggest_difficulty: Option<Difficulty>,
    /// Tell each pool that it may change the extranonce, as #xnsub does for one
    #[arg(long)]
    extranonce_subscribe: bool,
    /// Follow a pool that sends the miner to another host
    #[arg(long)]
    allow_redirect: bool,
    /// Ignore all redirects. By default a pool may send the miner to another port of its host
    #[arg(long, aliases = ["no-client-reconnect", "no-pool-redirect"])]
    no_redirect: bool,
    /// Connect through this SOCKS5 proxy
    #[arg(short = 'x', long, alias = "socks-proxy", value_name = "HOST:PORT")]
    proxy: Option<String>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE", value_parser = path())]
    cert: Option<PathBuf>,
    /// Trust only a certificate with this SHA-256 fingerprint
    #[arg(long, value_name = "HEX", value_parser = fingerprint)]
    tls_fingerprint: Vec<[u8; 32]>,
    #[command(flatten)]
    pub solo: Solo,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args, Clone, Copy, Default, PartialEq)]
pub struct Until {
    /// Stop after this many accepted shares, or Bitecoin rounds
    #[arg(long, visible_alias = "rounds", alias = "shares-limit", value_name = "N")]
    pub shares: Option<NonZeroU64>,
    /// Stop after this many seconds, not counting the devices' start-up
    #[arg(long, alias = "time-limit", value_name = "N", value_parser = seconds)]
    pub seconds: Option<Duration>,
}

// The flags that `demo` shares with mining.
#[derive(Args)]
#[command(next_help_heading = "Running and watching")]
pub struct Run {
    #[command(flatten)]
    pub until: Until,
    /// Mine from this local time on
    #[arg(long, alias = "sched-time", value_name = "HH:MM", value_parser = time_of_day)]
    sched_start: Option<jiff::civil::Time>,
    /// Stop at this local time. With --sched-start, pause until the next day instead
    #[arg(long, alias = "stop-time", value_name = "HH:MM", value_parser = time_of_day)]
    sched_stop: Option<jiff::civil::Time>,
    /// Write plain lines, and show no dashboard
    #[arg(short = 'T', long)]
    text_only: bool,
    /// Leave accepted shares out of the log
    #[arg(short, long)]
    quiet: bool,
    /// Write no log
    #[arg(long)]
    pub real_quiet: bool,
    /// Seconds between status lines
    #[arg(short, long, value_name = "N", value_parser = seconds, default_value = "5")]
    log: Duration,
    /// Serve a page to watch and steer the rig, on loopback unless a host is given. With no pool, start idle
    #[arg(long, value_name = "[HOST:]PORT", value_parser = listen_address)]
    pub web: Option<SocketAddr>,
    /// A file whose first line is the page's token [default: a new random token at each start]
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub web_token_file: Option<PathBuf>,
    /// Serve cgminer's API, read-only and on loopback
    #[arg(long)]
    api_listen: bool,
    /// The API's port
    #[arg(long, value_name = "PORT", default_value_t = 4028)]
    api_port: u16,
    /// Who may use the API, with W: for control, such as W:127.0.0.1,192.168.0/24
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    api_allow: Vec<Rule>,
    /// Let every host read the API
    #[arg(long)]
    api_network: bool,
    /// This miner's name in the API's replies
    #[arg(long, value_name = "TEXT", default_value = concat!("adit ", env!("CARGO_PKG_VERSION")))]
    api_description: String,
    /// Serve Prometheus metrics, on loopback unless a host is given
    #[arg(long, value_name = "[HOST:]PORT", value_parser = listen_address)]
    metrics: Option<SocketAddr>,
}

impl Run {
    /// `upstream_options` are for pools that are added through the API.
    pub fn run_options(
        &self,
        upstreams: Vec<(Upstream, u32)>,
        upstream_options: Options,
        strategy: Strategy,
        until: Until,
    ) -> RunOptions {
        let default = if self.api_network { Rule::EVERYONE } else { Rule::LOOPBACK };
        let rules = if self.api_allow.is_empty() { vec![default] } else { self.api_allow.clone() };
        let api = self.api_listen.then(|| api::Api {
            port: self.api_port,
            rules,
            description: self.api_description.clone(),
            upstream_options,
            save: None,
        });
        RunOptions {
            upstreams,
            trust: Trust::default(),
            rules: Rules {
                strategy,
                share_limit: until.shares,
                block_limit: None,
                block_interval: None,
                time_limit: until.seconds,
                status_interval: self.log,
            },
            hours: Hours::new(self.sched_start, self.sched_stop),
            is_quiet: self.quiet,
            has_dashboard: !self.text_only && !self.real_quiet && Dashboard::is_possible(),
            sensors: None,
            servers: api::Config { api, metrics: self.metrics },
        }
    }
}

impl Mine {
    pub fn has_url(&self) -> bool {
        !self.url.is_empty() || !self.quota.is_empty() || self.solo.datadir.is_some()
    }

    fn trust(&self) -> Result<Trust> {
        let mut trust = Trust::default();
        trust.pins.clone_from(&self.tls_fingerprint);
        if let Some(path) = &self.cert {
            let pem = sources::read_text(path, 1 << 20).map_err(Into::into);
            pem.and_then(|pem| trust.add_authorities(&pem))
                .with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(trust)
    }

    fn upstream_options(&self, is_exchange: bool) -> Result<Options> {
        let stratum = stratum::Options {
            suggest_difficulty: self.suggest_difficulty,
            diff_multiplier: self.diff_multiplier,
            redirects: if self.no_redirect {
                Redirects::Nowhere
            } else if self.allow_redirect {
                Redirects::Anywhere
            } else {
                Redirects::SameHost
            },
            silence_limit: self.timeout,
            retries: self.retries.and_then(|retries| retries.try_into().ok()),
        };
        let proxy = self.proxy.as_deref().map(str::parse).transpose().context("invalid proxy")?;
        let Solo { coinbase_addr, cookie_file, .. } = &self.solo;
        let solo = coinbase_addr
            .first()
            .map(|payout| self.solo.options(payout, cookie_file.first()))
            .transpose()?;
        Ok(Options { stratum, proxy, solo, is_exchange })
    }

    /// How each of the `listed` pools is reached, or why it cannot be. `are_exchanges` says that they
    /// are Bitecoin exchanges.
    pub fn upstreams(
        &self,
        listed: &[Listed],
        are_exchanges: bool,
    ) -> Result<Vec<Result<Upstream>>> {
        ensure!(
            !(are_exchanges && self.load_balance && listed.len() > 1),
            "--load-balance does not work with Bitecoin, because a round takes all the devices"
        );
        let spare = match &self.pass_file {
            Some(path) => {
                let text = sources::read_text(path, 1 << 12)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                Some(text.lines().next().unwrap_or_default().to_owned())
            }
            None => std::env::var("ADIT_PASSWORD").ok(),
        };
        let options = self.upstream_options(are_exchanges)?;
        self.solo.check(listed)?;
        let upstreams = Vec::from_iter(listed.iter().map(|pool| {
            let may_be_node = pool.url.as_deref().is_some_and(Url::may_be_node);
            let cookie = pool.cookie.as_ref().or(self.solo.cookie_file.first());
            let payout =
                pool.payout.as_ref().or(self.solo.coinbase_addr.first().filter(|_| may_be_node));
            let solo = payout.map(|payout| self.solo.options(payout, cookie)).transpose()?;
            let options = Options { solo, ..options.clone() };
            sources::upstream(pool, spare.as_deref(), self.extranonce_subscribe, options)
        }));
        let usable = || upstreams.iter().flatten();
        let is_secure =
            |upstream: &Upstream| upstream.transport().is_some_and(|transport| transport.is_tls);
        ensure!(
            self.tls_fingerprint.is_empty() || usable().count() == 0 || usable().any(is_secure),
            "--tls-fingerprint needs a stratum+ssl:// pool"
        );
        Ok(upstreams)
    }

    /// The options of a run that has no pool yet.
    pub fn run_options(&self, are_exchanges: bool) -> Result<RunOptions> {
        let (trust, options) = (self.trust()?, self.upstream_options(are_exchanges)?);
        let strategy = match self.rotate {
            _ if self.load_balance && !are_exchanges => Strategy::LoadBalance,
            Some(minutes) => Strategy::Rotate(Duration::from_secs_f64(60.0 * minutes.min(1e7))),
            None if self.round_robin => Strategy::RoundRobin,
            None => Strategy::Failover(Duration::from_secs(self.failover_switch_delay.into())),
        };
        let options = self.run.run_options(Vec::new(), options, strategy, self.run.until);
        let rules = Rules {
            block_limit: self.solo.blocks,
            block_interval: self.solo.block_interval,
            ..options.rules
        };
        Ok(RunOptions { trust, rules, ..options })
    }
}
