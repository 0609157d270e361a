//! Follows a node: learns its chain and the payout script, and then keeps asking for its tip and its
//! templates. It makes one call at a time.

use crate::backoff::Backoff;
use crate::job::Job;
use crate::solo::block::{BlockHash, UNKNOWN_CHAIN};
use crate::solo::config::Config;
use crate::solo::payout::Payout;
use crate::solo::pending::MAX_RECONNECT_WAIT;
use crate::solo::remedy::Obstacle;
use crate::solo::rpc::{self, Answer, Call, RpcError};
use adit_common::text::printable;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TIP_INTERVAL: Duration = Duration::from_millis(200);
/// While the tip stays, a new template only brings new transactions.
const TEMPLATE_INTERVAL: Duration = Duration::from_secs(20);
/// A node that cannot tell its tip is asked for whole templates instead.
const TEMPLATE_INTERVAL_WITHOUT_TIP: Duration = Duration::from_secs(1);
/// After the call for the tip has failed, templates stand in for it for this long.
const TIP_RETRY: Duration = Duration::from_secs(60);
/// A call for the tip that fails only after this long shows that the node has stalled.
const TIP_STALL: Duration = Duration::from_secs(10);

/// What has come of a reply.
pub enum News {
    /// With the chain's name, as printable text.
    Connected(String),
    Job(Arc<Job>),
    Lost {
        why: String,
        retry_in: Duration,
        /// What the user can do about it, the first time that it happens.
        remedy: Option<String>,
    },
    GaveUp(String),
}

/// What is known of a node once it has told its chain and the payout script.
pub struct Node {
    pub chain: String,
    /// Whether the node is so old that its `validateaddress` gives no script.
    pub is_old: bool,
    payout: Payout,
}

pub struct Follower<'c> {
    config: &'c Config,
    /// This is kept when the node is lost, so that blocks are still sent.
    pub node: Option<Node>,
    /// The call that comes next, or is under way.
    call: Call,
    /// When the call is to be made. It is `None` while the call is under way.
    due: Option<Instant>,
    /// The chain's name, as it is and as printable text. It is kept here until the payout script is known.
    chain: (String, String),
    /// The newest template's parent, and when the next template is due. It is `None` while the node is lost.
    template: Option<(BlockHash, Instant)>,
    /// Whether a block was accepted after the newest template was asked for.
    is_outdated: bool,
    asked_at: Instant,
    tip_failed_at: Option<Instant>,
    has_answered: bool,
    obstacles_met: Vec<Obstacle>,
    backoff: Backoff,
    random: fastrand::Rng,
}

impl<'c> Follower<'c> {
    pub fn new(config: &'c Config, random: fastrand::Rng, now: Instant) -> Self {
        Self {
            config,
            node: None,
            call: Call::ChainInfo,
            due: Some(now),
            chain: Default::default(),
            template: None,
            is_outdated: false,
            asked_at: now,
            tip_failed_at: None,
            has_answered: false,
            obstacles_met: Vec::new(),
            backoff: Backoff::default(),
            random,
        }
    }

    /// Asks for a template as soon as it can, because a block was accepted.
    pub fn outdate(&mut self) {
        self.is_outdated = true;
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub fn poll_call(&mut self, now: Instant) -> Option<Call> {
        let due = self.due?;
        if self.template.is_some_and(|(_, next)| self.is_outdated || now >= next) {
            self.call = Call::Template;
        } else if now < due {
            return None;
        }
        self.is_outdated &= !matches!(self.call, Call::Template);
        (self.due, self.asked_at) = (None, now);
        Some(self.call.clone())
    }

    pub fn handle_reply(&mut self, reply: Result<Answer, RpcError>, now: Instant) -> Option<News> {
        self.has_answered |= matches!(reply, Ok(_) | Err(RpcError::Refused { .. }));
        self.due = Some(now);
        let address = &self.config.options.payout;
        let is_lacking = matches!(
            reply,
            Err(RpcError::Refused { code: rpc::METHOD_NOT_FOUND, .. } | RpcError::Unreadable { .. })
        );
        match (&self.call, reply) {
            (_, Ok(Answer::Chain(name, shown))) => {
                (self.chain, self.call) = ((name, shown), Call::ValidateAddress(address.clone()));
            }
            (Call::ChainInfo, _) if is_lacking => self.call = Call::MiningInfo,
            (Call::MiningInfo, _) if is_lacking => {
                let unknown = Answer::Chain(UNKNOWN_CHAIN.into(), UNKNOWN_CHAIN.into());
                return self.handle_reply(Ok(unknown), now);
            }
            (_, Ok(Answer::Address { is_valid: false, .. }))
            | (
                Call::CreateTransaction(_),
                Err(RpcError::Refused { code: rpc::INVALID_ADDRESS_OR_KEY, .. }),
            ) => {
                let chain = &self.chain.1;
                return Some(self.refuse_address(&format!(
                    "is not valid on the node's {chain} chain: it is for another network, or mistyped"
                )));
            }
            (_, Ok(Answer::Address { script: Some(script), .. })) => {
                return Some(self.handle_payout(Payout::new(script), false));
            }
            (Call::ValidateAddress(_), reply) if reply.is_ok() || is_lacking => {
                self.call = Call::CreateTransaction(address.clone());
            }
            (_, Ok(Answer::Transaction(transaction))) => {
                return Some(self.handle_payout(Payout::from_transaction(&transaction), true));
            }
            (
                Call::CreateTransaction(_),
                Err(RpcError::Refused { code: rpc::METHOD_NOT_FOUND, .. }),
            ) => {
                return Some(self.refuse_address(
                    "cannot be paid: neither validateaddress nor createrawtransaction gives its \
                     script, and adit does not guess one",
                ));
            }
            (_, Ok(Answer::Template(template))) => {
                if let Some(rule) = &template.unknown_rule {
                    let why = format!("its chain has the rule {rule}, which adit does not know");
                    return Some(News::GaveUp(why));
                }
                let Node { chain, payout, .. } = self.node.as_ref()?;
                let job =
                    template.into_job(chain, payout, &self.config.options, self.random.u64(..));
                self.backoff = Backoff::default();
                self.await_change(job.template.previous_block, now);
                return Some(News::Job(job.into()));
            }
            (_, Ok(Answer::Tip(tip))) if self.template.is_some_and(|(parent, _)| parent == tip) => {
                self.due = Some(now + TIP_INTERVAL);
            }
            // A node, or a filter in front of it, may give templates and not the tip.
            (Call::Tip, reply) if reply.is_ok() || now < self.asked_at + TIP_STALL => {
                (self.tip_failed_at, self.call) = (reply.is_err().then_some(now), Call::Template);
            }
            (_, Err(error)) => return Some(self.handle_failure(&error, now)),
            (_, Ok(_)) => unreachable!("an answer is decoded by its call"),
        }
        None
    }

    fn handle_payout(&mut self, payout: Result<Payout, &str>, is_old: bool) -> News {
        let payout = match payout {
            Ok(payout) => payout,
            Err(why) => return self.refuse_address(why),
        };
        let (chain, shown) = std::mem::take(&mut self.chain);
        (self.node, self.call) = (Some(Node { chain, is_old, payout }), Call::Template);
        News::Connected(shown)
    }

    fn refuse_address(&self, why: &str) -> News {
        News::GaveUp(format!("the address {} {why}", printable(&self.config.options.payout)))
    }

    fn await_change(&mut self, parent: BlockHash, now: Instant) {
        let tells_tip = self.tip_failed_at.is_none_or(|at| now >= at + TIP_RETRY);
        let (interval, first_look) = if tells_tip {
            (TEMPLATE_INTERVAL, TIP_INTERVAL)
        } else {
            (TEMPLATE_INTERVAL_WITHOUT_TIP, TEMPLATE_INTERVAL_WITHOUT_TIP)
        };
        self.template = Some((parent, now + interval));
        (self.call, self.due) = (Call::Tip, Some(now + first_look));
    }

    /// What comes back may be another node, so everything is asked again.
    fn handle_failure(&mut self, error: &RpcError, now: Instant) -> News {
        if error.locks_out(&self.config.login) && !self.has_answered {
            return News::GaveUp(error.to_string());
        } else if self.backoff.is_spent(self.config.retries) {
            return News::GaveUp(format!("{error}; giving up, as --retries says"));
        }
        let retry_in = self.backoff.fail().min(MAX_RECONNECT_WAIT);
        (self.call, self.due) = (Call::ChainInfo, Some(now + retry_in));
        (self.template, self.tip_failed_at) = (None, None);
        let is_regtest = self.node.as_ref().is_some_and(|node| node.chain == "regtest");
        let obstacle =
            Obstacle::of(error).filter(|new| is_regtest && !self.obstacles_met.contains(new));
        self.obstacles_met.extend(obstacle);
        News::Lost {
            why: error.to_string(),
            retry_in,
            remedy: obstacle.map(|new| new.remedy(error, self.config)),
        }
    }
}
