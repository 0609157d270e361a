//! The flags of solo mining and of merged mining, and what they come to.

use super::datadir;
use super::pools::Listed;
use super::sources::PerNode;
use super::values::{count, path, seconds};
use adit_protocol::solo::{self, AuxChain, Login};
use adit_protocol::url::{Scheme, Url};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

const BFGMINER_PAYOUT_FLAGS: [&str; 16] = [
    "generate-to",
    "generate-to-addr",
    "generate-to-address",
    "genaddress",
    "genaddr",
    "gen-address",
    "gen-addr",
    "generate-address",
    "generate-addr",
    "coinbase-address",
    "coinbase-payout",
    "cbaddress",
    "cbaddr",
    "cb-address",
    "cb-addr",
    "payout",
];
const MAX_AUX_CHAINS: usize = 32;
/// No RPC tells after how many blocks a reward can be spent. These are Litecoin's and Dogecoin's numbers.
const PARENT_MATURITY: u32 = 100;
const AUX_MATURITY: u32 = 240;

#[derive(Args)]
#[command(next_help_heading = "Solo mining")]
pub struct Solo {
    /// Mine solo on the node at -o, and pay this address. Give it once for all nodes, or once for each
    #[arg(long, aliases = BFGMINER_PAYOUT_FLAGS, value_name = "ADDRESS")]
    pub coinbase_addr: Vec<String>,
    /// Text to put into each block
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    coinbase_sig: String,
    /// The node's .cookie file, in place of a user and a password. Give it once for all nodes, or once for each
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub cookie_file: Vec<PathBuf>,
    /// A Litecoin or Dogecoin node's data folder, from which its port and its login are read
    #[arg(long, value_name = "DIR", value_parser = path())]
    pub datadir: Option<PathBuf>,
    /// Stop after this many accepted blocks. Those of aux chains do not count
    #[arg(long, value_name = "N")]
    pub blocks: Option<NonZeroU64>,
    /// After each block, let the devices idle for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub block_interval: Option<Duration>,
    /// After how many blocks a reward can be spent: on the node, and then on each aux chain [default: 100,240]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    maturity: Vec<u32>,
    /// Where a found block is kept until its node has taken it [default: adit/blocks in the user's data folder]
    #[arg(long, value_name = "DIR", value_parser = path())]
    block_dir: Option<PathBuf>,
    /// Also mine this AuxPoW chain with the same hashes, as http://USER:PASSWORD@HOST:PORT. Give it once for each
    #[arg(long, value_name = "URL", help_heading = "Merged mining")]
    aux_url: Vec<String>,
    /// The address that an aux chain pays. Give one for each --aux-url, in the same order
    #[arg(long, value_name = "ADDRESS", help_heading = "Merged mining")]
    aux_addr: Vec<String>,
    /// An aux node's .cookie file. Give one for each --aux-url that has no password, in the same order
    #[arg(long, value_name = "FILE", value_parser = path(), help_heading = "Merged mining")]
    aux_cookie_file: Vec<PathBuf>,
}

impl Solo {
    pub fn block_folder(&self) -> PathBuf {
        let usual = || dirs::data_local_dir().unwrap_or_default().join("adit/blocks");
        self.block_dir.clone().unwrap_or_else(usual)
    }

    /// What holds for a node that pays `payout`.
    pub fn options(&self, payout: &str, cookie: Option<&PathBuf>) -> Result<solo::Options> {
        Ok(solo::Options {
            payout: payout.trim().into(),
            signature: self.coinbase_sig.clone(),
            cookie: cookie.cloned(),
            folder: self.block_folder(),
            maturity: self.maturity.first().copied().unwrap_or(PARENT_MATURITY),
            aux: self.aux_chains()?,
        })
    }

    fn aux_chains(&self) -> Result<Vec<AuxChain>> {
        let (urls, addresses) = (self.aux_url.len(), self.aux_addr.len());
        ensure!(
            urls == addresses,
            "each --aux-url needs one --aux-addr, but there are {urls} and {addresses}"
        );
        ensure!(
            urls <= MAX_AUX_CHAINS,
            "there are more aux chains than the limit of {MAX_AUX_CHAINS}"
        );
        let (mut cookies, mut chains) = (self.aux_cookie_file.iter(), Vec::<AuxChain>::new());
        for (text, payout) in self.aux_url.iter().zip(&self.aux_addr) {
            let url: Url = text
                .parse()
                .with_context(|| format!("invalid --aux-url number {}", chains.len() + 1))?;
            let address = url.address;
            let is_direct =
                matches!(url.scheme, Scheme::Unnamed | Scheme::Http) && url.proxy.is_none();
            ensure!(
                is_direct,
                "an aux chain is mined on its own node, so write --aux-url http://{address}"
            );
            ensure!(
                chains.iter().all(|chain| chain.address != address),
                "the aux node {address} is given twice"
            );
            let login = match url.user.zip(url.password) {
                Some((user, password)) => Login::Password(format!("{user}:{password}")),
                None => Login::Cookie(cookies.next().cloned().with_context(|| {
                    format!("the aux node {address} needs a login: put USER:PASSWORD@ into its URL, or give --aux-cookie-file")
                })?),
            };
            let maturity = self.maturity.get(1 + chains.len()).copied().unwrap_or(AUX_MATURITY);
            chains.push(AuxChain { address, login, payout: payout.trim().into(), maturity });
        }
        ensure!(
            cookies.next().is_none(),
            "there are more of --aux-cookie-file than of --aux-url with no password"
        );
        Ok(chains)
    }

    pub fn check(&self, listed: &[Listed]) -> Result<()> {
        let payouts = Vec::from_iter(
            self.coinbase_addr.iter().chain(listed.iter().flat_map(|pool| &pool.payout)),
        );
        let is_merged = !self.aux_chains()?.is_empty();
        let (longest, when) = match is_merged {
            true => (solo::Options::MAX_MERGED_SIGNATURE, " in merged mining"),
            false => (solo::Options::MAX_SIGNATURE, ""),
        };
        let has_node = listed.iter().any(|pool| pool.url.as_deref().is_some_and(Url::may_be_node));
        ensure!(
            !is_merged || listed.is_empty() || has_node && !payouts.is_empty(),
            "merged mining needs a parent chain: give its node with -o or --datadir, and --coinbase-addr"
        );
        for payout in payouts.iter().map(|payout| payout.trim().to_lowercase()) {
            let is_mweb = ["ltcmweb1", "tmweb1"].iter().any(|start| payout.starts_with(start));
            ensure!(!is_mweb, "--coinbase-addr is an MWEB address, which a coinbase cannot pay");
            ensure!(
                self.coinbase_sig.len() <= longest,
                "--coinbase-sig is over the limit of {longest} bytes{when}"
            );
        }
        Ok(())
    }

    /// Puts the node of `--datadir` first. If a node with no login is listed, the folder gives it its login instead.
    pub fn add_datadir_node(&self, listed: &mut Vec<Listed>) -> Result<()> {
        let Some(folder) = &self.datadir else { return Ok(()) };
        let node = datadir::node_in(folder)
            .with_context(|| format!("cannot use --datadir {}", folder.display()))?;
        let host = |pool: &Listed| {
            Some(
                pool.url
                    .as_deref()?
                    .parse::<Url>()
                    .ok()?
                    .address
                    .host
                    .replace("localhost", "127.0.0.1"),
            )
        };
        // The login goes to no other machine than the node's.
        let lacks_login = |pool: &Listed| {
            let Listed { url, user, cookie, .. } = pool.with_url_fields();
            let has_login = user.is_some() || cookie.is_some() || !self.cookie_file.is_empty();
            url.as_deref().is_some_and(Url::may_be_node) && !has_login && host(pool) == host(&node)
        };
        // A config that was saved under this command line has the node already.
        let place = listed
            .iter()
            .position(|pool| lacks_login(pool) || pool.url == node.url)
            .unwrap_or_else(|| {
                listed.iter_mut().for_each(|pool| pool.position += 1);
                listed.insert(0, node.clone());
                0
            });
        let pool = &mut listed[place];
        (pool.user, pool.password, pool.cookie) = (node.user, node.password, node.cookie);
        ensure!(
            pool.payout.is_some() || !self.coinbase_addr.is_empty(),
            "--datadir needs --coinbase-addr, with the address that the blocks are to pay"
        );
        Ok(())
    }

    /// Hands each node its own of the addresses and cookies, where several are given.
    pub fn hand_out_per_node(&self, listed: &mut [Listed]) -> Result<()> {
        let Self { coinbase_addr, cookie_file, .. } = self;
        let payouts = PerNode::new("--coinbase-addr", coinbase_addr, listed)?;
        let cookies = PerNode::new("--cookie-file", cookie_file, listed)?;
        for pool in listed {
            let payout = payouts.of(pool).filter(|_| coinbase_addr.len() > 1);
            let cookie = cookies.of(pool).filter(|_| cookie_file.len() > 1);
            pool.payout = pool.payout.take().or(payout.cloned());
            pool.cookie = pool.cookie.take().or(cookie.cloned());
        }
        Ok(())
    }
}
