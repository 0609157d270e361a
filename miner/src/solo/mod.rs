//! Solo mining: blocks are made from a node's templates, and pay one address.
//!
//! A long poll, a timer and each submission only say when to ask for a new template, so templates come
//! one at a time and in order. A block is saved before it is sent, and kept until the node has judged it.

mod block;
mod rpc;
mod vault;

use crate::job::Share;
use crate::net::{Address, Backoff};
use crate::text::printable;
use crate::upstream::{Event, Receipt, Verdict};
use anyhow::anyhow;
use block::{Draft, Payout};
use rpc::{Node, RpcError};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinHandle;
use tokio::time;
use vault::{Found, Vault};

/// With a long poll, this only brings new transactions and shows that the node is alive.
const REFRESH: Duration = Duration::from_secs(20);
const REFRESH_WITHOUT_LONG_POLL: Duration = Duration::from_secs(2);
/// Blocks are taken for this many of the latest templates.
const KEPT_DRAFTS: usize = 4;

#[derive(Clone)]
pub struct Config {
    pub address: Address,
    pub login: Login,
    pub options: Options,
    pub retries: Option<u32>,
}

#[derive(Clone)]
pub enum Login {
    /// `USER:PASSWORD`
    Password(String),
    /// A file with the same in it, which changes whenever the node starts.
    Cookie(PathBuf),
}

#[derive(Clone)]
pub struct Options {
    pub payout: String,
    /// Text for the coinbase, of up to [`Self::LONGEST_SIGNATURE`] bytes.
    pub signature: String,
    pub cookie: Option<PathBuf>,
    /// Where blocks are kept until the node has them.
    pub folder: PathBuf,
}

impl Options {
    /// The coinbase's script has 100 bytes, and the height and the extranonce need some.
    pub const LONGEST_SIGNATURE: usize = 75;
}

/// Why a conversation with the node has ended.
#[derive(Debug, thiserror::Error)]
enum End {
    #[error(transparent)]
    Rpc(#[from] RpcError),
    /// Trying again would not help.
    #[error("{0}")]
    Fatal(String),
}

/// Mines on the node for as long as that is possible, and then says why it is not.
pub async fn run(
    config: &Config,
    shares: Receiver<Share>,
    report: impl Fn(Event),
) -> anyhow::Error {
    let tell = &|news| report(Event::Block(news));
    let (node, vault) = (Node::new(config), Vault::open(&config.options.folder, tell));
    let mut client = Client {
        config,
        node,
        vault,
        shares,
        report: &report,
        drafts: VecDeque::new(),
        solved: None,
        backoff: Backoff::default(),
        has_connected: false,
    };
    loop {
        let Err(end) = client.converse().await;
        let why = format!("{}: {end}", config.address);
        let is_wrong_password =
            matches!((&end, &config.login), (End::Rpc(RpcError::Login), Login::Password(_)))
                && !client.has_connected;
        client.vault.tell_where(tell);
        if is_wrong_password || matches!(end, End::Fatal(_)) {
            return anyhow!(why);
        } else if client.backoff.is_spent(config.retries) {
            return anyhow!("{why}; giving up, as --retries says");
        }
        // A block may be waiting, and a node is the user's own.
        let retry_in = client.backoff.fail().min(Duration::from_secs(4));
        report(Event::Lost { why, retry_in, may_resume: false });
        let back_at = time::Instant::now() + retry_in;
        while let Ok(Some(share)) = time::timeout_at(back_at, client.shares.recv()).await {
            client.take(&share);
            client.vault.tell_where(tell);
        }
    }
}

struct Client<'c> {
    config: &'c Config,
    node: Node,
    vault: Vault,
    shares: Receiver<Share>,
    report: &'c dyn Fn(Event),
    /// The newest is first.
    drafts: VecDeque<Draft>,
    /// The block that the last one found builds on. Another on it would only be a rival of our own.
    solved: Option<[u8; 32]>,
    backoff: Backoff,
    has_connected: bool,
}

impl Client<'_> {
    async fn converse(&mut self) -> Result<Infallible, End> {
        let payout = self.payout().await?;
        self.has_connected = true;
        (self.report)(Event::Connected(format!(
            "{}: mining solo on the {} chain",
            self.config.address, payout.chain
        )));
        let mut long_poll: Option<JoinHandle<Result<Value, RpcError>>> = None;
        loop {
            self.submit(&payout.chain).await?;
            let template =
                self.node.call("getblocktemplate", json!([{ "rules": block::RULES }])).await?;
            let draft = Draft::new(template, &payout, &self.config.options.signature)
                .map_err(|error| End::Fatal(printable(&format!("{error:#}"))))?;
            let refresh = time::Instant::now()
                + if draft.long_poll_id.is_some() { REFRESH } else { REFRESH_WITHOUT_LONG_POLL };
            // Each open long poll holds one of the node's few threads, so there is only ever one.
            if let (None, Some(id)) = (&long_poll, &draft.long_poll_id) {
                long_poll =
                    Some(self.node.long_poll(json!([{ "rules": block::RULES, "longpollid": id }])));
            }
            // A node that builds on that block again has lost or dropped ours.
            self.solved = None;
            (self.report)(Event::Job(draft.job.clone()));
            self.drafts.truncate(KEPT_DRAFTS - 1);
            self.drafts.push_front(draft);
            self.backoff = Backoff::default();

            while self.vault.next_unsent(&payout.chain).is_none() {
                tokio::select! {
                    Some(share) = self.shares.recv() => self.take(&share),
                    Some(Ok(result)) = async { Some(long_poll.as_mut()?.await) } => {
                        long_poll = None;
                        result?;
                        break;
                    }
                    () = time::sleep_until(refresh) => break,
                }
            }
        }
    }

    /// The node knows its own chain's addresses, so it is asked for the script.
    async fn payout(&self) -> Result<Payout, End> {
        let chain = printable(
            self.node.call("getblockchaininfo", json!([])).await?["chain"]
                .as_str()
                .unwrap_or("unknown"),
        );
        let address = &self.config.options.payout;
        let verdict = self.node.call("validateaddress", json!([address])).await?;
        Payout::new(&verdict, chain)
            .map_err(|why| End::Fatal(format!("the address {} {why}", printable(address))))
    }

    fn take(&mut self, share: &Share) {
        let parent = share.job.template.previous_block;
        let is_current =
            self.drafts.front().is_some_and(|newest| newest.job.template.previous_block == parent);
        match self.drafts.iter().find(|draft| draft.job.id == share.job.id) {
            Some(draft) if is_current && self.solved.replace(parent) != Some(parent) => {
                self.vault.keep(draft.block(share), Receipt::of(share));
            }
            _ => (self.report)(Event::Verdict(Receipt::of(share), Verdict::Discarded)),
        }
    }

    async fn submit(&mut self, chain: &str) -> Result<(), End> {
        while let Some(Found { block, receipt, .. }) = self.vault.next_unsent(chain) {
            let (name, receipt, sent) = (block.name(), *receipt, Instant::now());
            let verdict = match self.node.call("submitblock", json!([block.hex])).await {
                // A duplicate is ours, from a try whose answer was lost.
                Ok(said) if said.is_null() || said == "duplicate" => {
                    Verdict::Accepted { after: sent.elapsed() }
                }
                Ok(said) if said.as_str().is_some_and(|said| said.ends_with("inconclusive")) => {
                    Verdict::Stale { reason: "another block holds that height".into() }
                }
                Ok(said) => Verdict::Rejected {
                    reason: printable(said.as_str().unwrap_or("no reason given")),
                    for_low_difficulty: said == "high-hash",
                },
                Err(RpcError::Refused { code: -22 | -25, message }) => {
                    Verdict::Rejected { reason: message, for_low_difficulty: false }
                }
                Err(error) => return Err(error.into()),
            };
            let fate = match (
                &verdict,
                self.vault.settle(chain, matches!(verdict, Verdict::Rejected { .. })),
            ) {
                (Verdict::Rejected { reason, .. }, Some(path)) => {
                    format!("was rejected ({reason}), and is kept in {}", path.display())
                }
                (Verdict::Rejected { reason, .. } | Verdict::Stale { reason }, _) => {
                    format!("was not taken ({reason})")
                }
                _ => "was accepted".into(),
            };
            (self.report)(Event::Block(format!("{name} {fate}")));
            if let Some(receipt) = receipt {
                (self.report)(Event::Verdict(receipt, verdict));
            }
        }
        Ok(())
    }
}
