//! The conversation with a node, as a state machine. Shares, replies and what the disk has done go in
//! through `handle_*`, and actions and events come out through `poll_*`.

pub mod follower;

use super::block::{Block, BlockHash, reversed};
use super::config::Config;
use super::pending::{self, Attempt, MAX_RECONNECT_WAIT, Pending, Place};
use super::rpc::{Answer, Call, RpcError};
use super::verdict::{self, Check, Context, Next};
use crate::event::{Event, Receipt, Verdict};
use crate::job::{Job, Share};
use follower::{Follower, News};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many blocks of one template may wait at once. They differ only in their nonces, so one at
/// most can be in the chain, and without a limit they could fill the disk.
const MAX_WAITING: usize = 256;
/// The same limit, on a chain where a block takes so few hashes that each scan finds dozens, such as regtest.
/// Saving them all would take longer than mining them.
pub const MAX_WAITING_IF_TRIVIAL: usize = 16;
const TRIVIAL_HASHES: f64 = 8.0;
/// How many of the latest parents are remembered.
const MAX_PARENTS: usize = 256;
/// A node that gives templates, but has not answered for a block on its tip for this long, has stalled.
const STALL: Duration = Duration::from_secs(10);

/// An aux chain's client asks for the same, with its own kind of block.
pub enum Action<B = Block> {
    /// It is answered with [`Client::handle_saved`].
    Save(Arc<B>),
    Remove(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    /// It is answered under its id with [`Client::handle_reply`], if only to say that time ran out.
    Call(u64, Call),
}

/// Why a block is not in its folder, and where a copy is instead, if one could be made.
pub struct Unsaved {
    pub why: String,
    pub copy: Option<PathBuf>,
}

/// A block that the node has built on since it was last away.
struct Parent {
    hash: BlockHash,
    child_height: u32,
    child: Child,
}

/// Whether one of our own blocks follows a parent. Any other of ours on that parent is its rival.
#[derive(Clone, Copy, PartialEq)]
enum Child {
    None,
    /// The node has accepted one. Its rivals wait for the next template.
    Accepted,
    /// The node has accepted one and moved on, so its rivals are stale.
    BuiltOn,
}

pub struct Client<'c> {
    config: &'c Config,
    follower: Follower<'c>,
    /// The id of the follower's call that is under way.
    follower_call: Option<u64>,
    calls_made: u64,
    /// The calls for blocks that a template has settled first. Each still holds a thread of the node.
    needless_calls: Vec<u64>,
    pending: Vec<Pending>,
    /// The newest is last.
    parents: VecDeque<Parent>,
    stall_reported_at: Option<Instant>,
    is_stopping: bool,
    actions: VecDeque<Action>,
    events: VecDeque<Event>,
}

impl<'c> Client<'c> {
    /// `saved` are the blocks that earlier runs have left.
    pub fn new(
        config: &'c Config,
        saved: Vec<(PathBuf, Block)>,
        random: fastrand::Rng,
        now: Instant,
    ) -> Self {
        let pending = |(path, block)| Pending::new(block, None, Place::File(path));
        Self {
            config,
            follower: Follower::new(config, random, now),
            follower_call: None,
            calls_made: 0,
            needless_calls: Vec::new(),
            pending: saved.into_iter().map(pending).collect(),
            parents: VecDeque::new(),
            stall_reported_at: None,
            is_stopping: false,
            actions: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<Action> {
        if self.actions.is_empty() {
            self.submit_next(now);
            self.follow(now);
            self.watch_for_stall(now);
        }
        self.actions.pop_front()
    }

    /// Stops asking for jobs. Blocks are still saved, and each new one is sent once.
    pub fn handle_stop(&mut self) {
        self.is_stopping = true;
    }

    /// Whether waiting longer could get a block to the node, or off the disk.
    pub fn is_busy(&self) -> bool {
        self.pending.iter().any(|pending| pending.attempt.is_some()) || self.has_held_rival()
    }

    /// Says where each block that is left can be found.
    pub fn handle_exit(&mut self) {
        let chain = self.follower.node.as_ref().map(|node| &node.chain);
        let is_ours = |pending: &&Pending| {
            pending.origin.is_some() || chain.is_none_or(|chain| pending.block.may_belong_to(chain))
        };
        let saved = self.pending.iter().filter(|pending| pending.place != Place::Log);
        self.events.extend(saved.filter(is_ours).map(|pending| {
            let (block, whereabouts) = (&pending.block, &pending.place);
            Event::Block(format!("{block} {whereabouts}, and is sent when adit mines here again"))
        }));
    }

    pub fn handle_share(&mut self, share: &Share) {
        let (job, receipt) = (&share.job, Receipt::of(share));
        let is_of_job =
            |pending: &&Pending| pending.origin.as_ref().is_some_and(|(id, _)| *id == job.id);
        let is_trivial = receipt.difficulty.hashes() < TRIVIAL_HASHES;
        let limit = if is_trivial { MAX_WAITING_IF_TRIVIAL } else { MAX_WAITING };
        let is_needed = self.child_of(Some(job.template.previous_block)) != Child::BuiltOn
            && self.pending.iter().filter(is_of_job).count() < limit;
        let Some(block) = is_needed.then(|| Block::assemble(share)).flatten() else {
            return self.events.push_back(Event::Verdict(receipt, Verdict::Discarded));
        };
        let pending = Pending::new(block, Some((job.id.clone(), receipt)), Place::Nowhere);
        self.actions.push_back(Action::Save(Arc::clone(&pending.block)));
        self.pending.push(pending);
    }

    pub fn handle_saved(&mut self, block: &Arc<Block>, result: Result<PathBuf, Unsaved>) {
        let mut all = self.pending.iter_mut();
        let Some(pending) = all.find(|pending| Arc::ptr_eq(&pending.block, block)) else { return };
        pending.place = result.map(Place::File).unwrap_or_else(|Unsaved { why, copy }| {
            let news = format!("{block} could not be saved ({why}), so here it is: {}", block.hex);
            self.events.push_back(Event::UnsavedBlock(news));
            copy.map_or(Place::Log, Place::File)
        });
    }

    /// Saves again each block of this run whose file `is_gone`.
    pub fn handle_lost_files(&mut self, is_gone: impl Fn(&Path) -> bool) {
        for pending in self.pending.iter_mut().filter(|pending| pending.origin.is_some()) {
            if matches!(&pending.place, Place::File(path) if is_gone(path)) {
                pending.place = Place::Nowhere;
                self.actions.push_back(Action::Save(Arc::clone(&pending.block)));
            }
        }
    }

    pub fn handle_reply(&mut self, call: u64, reply: Result<Answer, RpcError>, now: Instant) {
        self.needless_calls.retain(|&id| id != call);
        let is_its_call = |pending: &Pending| {
            pending.attempt.as_ref().is_some_and(|attempt| attempt.call == call)
        };
        if let Some(position) = self.pending.iter().position(is_its_call) {
            self.handle_block_reply(position, reply, now);
        } else if self.follower_call.take_if(|id| *id == call).is_some()
            && let Some(news) = self.follower.handle_reply(reply, now)
        {
            self.handle_news(news, now);
        }
    }

    fn call(&mut self, call: Call) -> u64 {
        self.calls_made += 1;
        self.actions.push_back(Action::Call(self.calls_made, call));
        self.calls_made
    }

    fn parent(&self, hash: Option<BlockHash>) -> Option<&Parent> {
        self.parents.iter().rev().find(|parent| Some(parent.hash) == hash)
    }

    fn child_of(&self, hash: Option<BlockHash>) -> Child {
        self.parent(hash).map_or(Child::None, |parent| parent.child)
    }

    fn has_held_rival(&self) -> bool {
        self.pending.iter().any(|pending| self.child_of(pending.parent) == Child::Accepted)
    }

    fn follow(&mut self, now: Instant) {
        if (!self.is_stopping || self.has_held_rival())
            && let Some(call) = self.follower.poll_call(now)
        {
            self.follower_call = Some(self.call(call));
        }
    }

    fn handle_news(&mut self, news: News, now: Instant) {
        let address = &self.config.address;
        let event = match news {
            News::Connected(chain) => {
                self.pending.iter_mut().for_each(|pending| pending.hurry(now));
                Event::Connected(format!("{address}: mining solo on the {chain} chain"))
            }
            News::Job(job) => {
                self.handle_job(&job, now);
                Event::Job(job)
            }
            News::Lost { why, retry_in, remedy } => {
                self.events.extend(remedy.map(Event::Block));
                // A node that has crashed may come back without its latest blocks.
                self.parents.clear();
                Event::Lost { why: format!("{address}: {why}"), retry_in, may_resume: false }
            }
            News::GaveUp(why) => {
                self.parents.clear();
                Event::GaveUp(format!("{address}: {why}"))
            }
        };
        let was_stopping = self.is_stopping;
        self.is_stopping |= matches!(event, Event::GaveUp(_));
        self.events.extend((!was_stopping).then_some(event));
    }

    /// A template tells where the node's chain stands.
    fn handle_job(&mut self, job: &Job, now: Instant) {
        let (hash, height) =
            (job.template.previous_block, job.body.as_ref().map_or(0, |body| body.prize.height));
        if self.parents.back().is_some_and(|newest| newest.child_height > height) {
            self.parents.clear();
        }
        // A template that was asked for before a block was accepted says nothing about that block.
        let is_fresh = !self.follower.is_outdated();
        for parent in self.parents.iter_mut().filter(|parent| parent.child == Child::Accepted) {
            if parent.child_height < height {
                parent.child = Child::BuiltOn;
            } else if is_fresh {
                parent.child = Child::None;
            }
        }
        if self.parent(Some(hash)).is_none() {
            let is_ours = self.pending.iter().any(|pending| pending.hash == Some(hash));
            if !is_ours && !self.parents.is_empty() && !self.is_stopping {
                self.events.push_back(Event::NewTip { hash, height: height.saturating_sub(1) });
            }
            self.parents.drain(..(self.parents.len() + 1).saturating_sub(MAX_PARENTS));
            self.parents.push_back(Parent { hash, child_height: height, child: Child::None });
            let children = self.pending.iter_mut().filter(|pending| pending.parent == Some(hash));
            children.for_each(|pending| pending.hurry(now));
        }
        self.settle_by_templates();
    }

    /// Settles the blocks that the node has built on, and the rivals that this has made stale.
    fn settle_by_templates(&mut self) {
        let is_idle =
            |pending: &Pending| pending.attempt.is_none() && pending.place != Place::Nowhere;
        while let Some(position) = (self.pending.iter()).position(|pending| {
            pending.place != Place::Nowhere && self.parent(pending.hash).is_some()
        }) {
            self.accept(position, Duration::ZERO);
        }
        while let Some(position) = (self.pending.iter())
            .position(|pending| is_idle(pending) && self.child_of(pending.parent) == Child::BuiltOn)
        {
            self.settle(position, Verdict::Discarded);
        }
    }

    fn accept(&mut self, position: usize, after: Duration) {
        let hash = self.pending[position].parent;
        if let Some(parent) = self.parents.iter_mut().find(|known| Some(known.hash) == hash)
            && parent.child == Child::None
        {
            parent.child = Child::Accepted;
        }
        self.follower.outdate();
        self.settle(position, Verdict::Accepted { after });
    }

    fn submit_next(&mut self, now: Instant) {
        let Some(node) = &self.follower.node else { return };
        let may_go = |pending: &Pending| {
            pending.block.may_belong_to(&node.chain)
                && self.child_of(pending.parent) != Child::Accepted
                && !(self.is_stopping && pending.has_failed())
        };
        if let Some(position) =
            pending::next_due(&self.pending, self.needless_calls.len(), now, may_go)
        {
            let call = self.call(Call::Submit(Arc::clone(&self.pending[position].block)));
            self.pending[position].attempt = Some(Attempt { call, started: now, check: None });
            self.pending[position].unanswered_since.get_or_insert(now);
        }
    }

    fn handle_block_reply(
        &mut self,
        position: usize,
        reply: Result<Answer, RpcError>,
        now: Instant,
    ) {
        let Some(Attempt { started, check, .. }) = self.pending[position].attempt.take() else {
            return;
        };
        let (parent, height) = (self.pending[position].parent, self.pending[position].block.height);
        let context = Context {
            has_parent: self.parent(parent).is_some(),
            has_height: self.parents.back().is_some_and(|tip| tip.child_height > height),
            is_old: self.follower.node.as_ref().is_none_or(|node| node.is_old),
        };
        let next = verdict::next(check, reply, context);
        if !matches!(next, Next::Resend(_)) {
            self.pending[position].unanswered_since = None;
        }
        match next {
            Next::Accepted => self.accept(position, now - started),
            Next::Stale => {
                let reason = "another block holds that height".into();
                self.settle(position, Verdict::Stale { reason });
            }
            Next::Invalid(reason) => {
                let for_low_difficulty = reason == "high-hash";
                self.settle(position, Verdict::Rejected { reason, for_low_difficulty });
            }
            Next::LookUp(check) => {
                let hash = match check {
                    Check::Block(_) => self.pending[position].block.hash.clone(),
                    Check::Parent(_) => hex::encode(reversed(parent.unwrap_or_default())),
                };
                let call = self.call(Call::LookUp(hash));
                self.pending[position].attempt =
                    Some(Attempt { call, started, check: Some(check) });
            }
            Next::Resend(why) => self.postpone(position, &why, now, MAX_RECONNECT_WAIT),
            Next::Wait(why) => self.postpone(position, &why, now, Duration::MAX),
        }
        self.settle_by_templates();
    }

    /// Only a block on the node's tip counts. An old one that cannot be delivered says little.
    fn watch_for_stall(&mut self, now: Instant) {
        let tip = self.parents.back().map(|tip| tip.hash);
        let is_overdue = |since: Instant| now >= since + STALL;
        let is_stuck = |pending: &Pending| {
            pending.origin.is_some()
                && pending.parent == tip
                && pending.unanswered_since.is_some_and(is_overdue)
        };
        if self.stall_reported_at.is_none_or(is_overdue) && self.pending.iter().any(is_stuck) {
            self.stall_reported_at = Some(now);
            self.events.push_back(Event::Stalled);
        }
    }

    fn postpone(&mut self, position: usize, why: &str, now: Instant, limit: Duration) {
        let pending = &mut self.pending[position];
        pending.fail(now, limit);
        if !std::mem::replace(&mut pending.is_announced, true) {
            let (block, whereabouts) = (&pending.block, &pending.place);
            self.events.push_back(Event::Block(format!(
                "{block} has no verdict yet ({why}). It {whereabouts}, and will be sent again"
            )));
        }
    }

    /// This is the only way for a block to leave the list and the disk.
    fn settle(&mut self, position: usize, verdict: Verdict) {
        let Pending { block, origin, place, is_announced, attempt, .. } =
            self.pending.remove(position);
        self.needless_calls.extend(attempt.map(|attempt| attempt.call));
        let outcome = match (&verdict, &place) {
            (Verdict::Accepted { .. }, _) => Some("was accepted".into()),
            (Verdict::Rejected { reason, .. }, Place::File(path)) => {
                let kept = path.with_extension("rejected");
                Some(format!("was rejected ({reason}), and is kept in {}", kept.display()))
            }
            (Verdict::Rejected { reason, .. } | Verdict::Stale { reason }, _) => {
                Some(format!("was not taken ({reason})"))
            }
            // On a test chain each block has many rivals, and they would drown the log.
            _ => (is_announced || origin.is_none())
                .then(|| "is stale, because another of our blocks holds that height".into()),
        };
        if let Place::File(path) = place {
            self.actions.push_back(match verdict {
                Verdict::Rejected { .. } => {
                    Action::Rename { to: path.with_extension("rejected"), from: path }
                }
                _ => Action::Remove(path),
            });
        }
        self.events.extend(outcome.map(|outcome| Event::Block(format!("{block} {outcome}"))));
        self.events.extend(origin.map(|(_, receipt)| Event::Verdict(receipt, verdict)));
    }
}
