//! The conversation with one aux node, as a state machine with no I/O and no clock of its own.
//!
//! Only the node has a block's contents, and it forgets them when it restarts or its tip moves. A solved
//! block that it has forgotten is kept all the same, until the chain has passed its height.

use crate::backoff::Backoff;
use crate::event::{AuxNews, Event, Receipt, Verdict};
use crate::job::{AuxLeaf, AuxWork, Share};
use crate::solo::aux_block::AuxBlock;
use crate::solo::block::reversed;
use crate::solo::client::{Action, Unsaved};
use crate::solo::config::AuxChain;
use crate::solo::pending::{MAX_RECONNECT_WAIT, MAX_UNDER_WAY, Place, SLOW_CALL};
use crate::solo::rpc::{self, Answer, Call, RpcError};
use adit_common::text::printable;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The node keeps its block until its tip moves, so asking for work is as cheap as asking for the tip.
const WORK_INTERVAL: Duration = Duration::from_millis(200);
/// How many of the latest blocks that have had their verdicts are remembered.
const MAX_SETTLED: usize = 256;

/// What a node has said to `submitauxblock`. None of it is certain: it says `true` of a stale block too,
/// and may have forgotten a block because an earlier try, whose answer was lost, has made that its tip.
#[derive(Clone, Copy)]
enum Submitted {
    Taken,
    Refused,
    Forgotten,
}

struct Attempt {
    call: u64,
    started: Instant,
    /// If this is set, the call asks whether the block is in the chain. Otherwise it submits the block.
    claim: Option<Submitted>,
}

struct Pending {
    block: Arc<AuxBlock>,
    /// A block from an earlier run has none.
    receipt: Option<Receipt>,
    place: Place,
    attempt: Option<Attempt>,
    /// After a failure, when it is sent again.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Pending {
    fn new(block: AuxBlock, receipt: Option<Receipt>, place: Place) -> Self {
        Self {
            block: block.into(),
            receipt,
            place,
            attempt: None,
            retry_at: None,
            backoff: Backoff::default(),
        }
    }
}

pub struct AuxClient<'c> {
    config: &'c AuxChain,
    /// The node's latest block. It is `None` while the node is lost.
    work: Option<Arc<AuxWork>>,
    /// The id of the call for work that is under way.
    work_call: Option<u64>,
    /// Whether a verdict has come since that call was made.
    is_outdated: bool,
    /// When work is next asked for. It is `None` once the node has been given up.
    work_due: Option<Instant>,
    /// Why the node last gave no work, until it gives some.
    problem: Option<String>,
    /// A node that has given work before is never given up, since it may only have been started wrongly.
    has_given_work: bool,
    backoff: Backoff,
    pending: Vec<Pending>,
    /// The hashes of blocks for which a further proof is of no use.
    settled: VecDeque<String>,
    calls_made: u64,
    is_stopping: bool,
    actions: VecDeque<Action<AuxBlock>>,
    events: VecDeque<Event>,
}

fn name_of(work: &AuxWork) -> String {
    hex::encode(reversed(work.hash))
}

impl<'c> AuxClient<'c> {
    /// `saved` are the blocks that earlier runs have left for this node.
    pub fn new(config: &'c AuxChain, saved: Vec<(PathBuf, AuxBlock)>, now: Instant) -> Self {
        let mut client = Self {
            config,
            work: None,
            work_call: None,
            is_outdated: false,
            work_due: Some(now),
            problem: None,
            has_given_work: false,
            backoff: Backoff::default(),
            pending: saved
                .into_iter()
                .map(|(path, block)| Pending::new(block, None, Place::File(path)))
                .collect(),
            settled: VecDeque::new(),
            calls_made: 0,
            is_stopping: false,
            actions: VecDeque::new(),
            events: VecDeque::new(),
        };
        client.tell(AuxNews::Connecting);
        client
    }

    /// What is to be mined for this chain now. A block that has been solved needs no more hashes.
    pub fn work(&self) -> Option<Arc<AuxWork>> {
        self.work.clone().filter(|work| !self.is_solved(&name_of(work)))
    }

    /// The chain's id and the height of its next block, while the node is up.
    fn tip(&self) -> Option<(u32, u32)> {
        self.work.as_ref().map(|work| (work.chain_id, work.prize.height))
    }

    fn is_solved(&self, hash: &str) -> bool {
        self.pending
            .iter()
            .map(|pending| &pending.block.hash)
            .chain(&self.settled)
            .any(|known| known == hash)
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<Action<AuxBlock>> {
        if self.actions.is_empty() {
            self.submit_next(now);
            if !self.is_stopping
                && self.work_call.is_none()
                && self.work_due.is_some_and(|due| due <= now)
            {
                self.work_call = Some(self.call(Call::CreateAux(self.config.payout.clone())));
                self.is_outdated = false;
            }
        }
        self.actions.pop_front()
    }

    /// Stops asking for work. Blocks are still saved, and each new one is sent once.
    pub fn handle_stop(&mut self) {
        self.is_stopping = true;
    }

    pub fn is_busy(&self) -> bool {
        self.pending.iter().any(|pending| pending.attempt.is_some())
    }

    /// Saves again each block of this run whose file `is_gone`.
    pub fn handle_lost_files(&mut self, is_gone: impl Fn(&Path) -> bool) {
        for pending in self.pending.iter_mut().filter(|pending| pending.receipt.is_some()) {
            if matches!(&pending.place, Place::File(path) if is_gone(path)) {
                pending.place = Place::Nowhere;
                self.actions.push_back(Action::Save(Arc::clone(&pending.block)));
            }
        }
    }

    /// Says where each block that is left can be found.
    pub fn handle_exit(&mut self) {
        for Pending { block, place, .. } in std::mem::take(&mut self.pending) {
            if place != Place::Log {
                self.tell(AuxNews::Block(format!(
                    "{block} {place}, and is sent when adit mines here again"
                )));
            }
        }
    }

    /// `leaf` is this chain's in the job of the share.
    pub fn handle_share(&mut self, share: &Share, leaf: &AuxLeaf) {
        let AuxWork { target, prize, .. } = *leaf.work;
        if !share.digest.meets(target) || self.is_solved(&name_of(&leaf.work)) {
            return;
        }
        let block = AuxBlock::assemble(share, leaf, self.config.address.to_string());
        let (difficulty, prize) = (target.difficulty(), Some(prize));
        let receipt =
            Receipt { target, difficulty, prize, meets_block_target: true, ..Receipt::of(share) };
        let pending = Pending::new(block, Some(receipt), Place::Nowhere);
        self.actions.push_back(Action::Save(Arc::clone(&pending.block)));
        self.pending.push(pending);
    }

    pub fn handle_saved(&mut self, block: &Arc<AuxBlock>, result: Result<PathBuf, Unsaved>) {
        let Some(position) =
            self.pending.iter().position(|pending| Arc::ptr_eq(&pending.block, block))
        else {
            return;
        };
        self.pending[position].place =
            result.map(Place::File).unwrap_or_else(|Unsaved { why, copy }| {
                let news = format!(
                    "{block} could not be saved ({why}), so here is its proof: {}",
                    block.auxpow
                );
                self.events.push_back(Event::UnsavedBlock(news));
                copy.map_or(Place::Log, Place::File)
            });
    }

    pub fn handle_reply(&mut self, call: u64, reply: Result<Answer, RpcError>, now: Instant) {
        let is_its_call = |pending: &Pending| {
            pending.attempt.as_ref().is_some_and(|attempt| attempt.call == call)
        };
        if let Some(position) = self.pending.iter().position(is_its_call) {
            self.handle_block_reply(position, reply, now);
        } else if self.work_call.take_if(|id| *id == call).is_some() && !self.is_outdated {
            let lacks_target = || RpcError::Unreadable {
                method: "createauxblock",
                why: "it has no target".into(),
            };
            let work = reply.and_then(|answer| match answer {
                Answer::AuxTemplate(template) => {
                    template.into_work(self.config.maturity).ok_or_else(lacks_target)
                }
                _ => unreachable!("an answer is decoded by its call"),
            });
            match work {
                Ok(work) => self.handle_work(work, now),
                Err(error) => self.handle_no_work(&error, now),
            }
        }
    }

    fn tell(&mut self, news: AuxNews) {
        self.events.push_back(Event::Aux(self.config.address.clone(), news));
    }

    fn call(&mut self, call: Call) -> u64 {
        self.calls_made += 1;
        self.actions.push_back(Action::Call(self.calls_made, call));
        self.calls_made
    }

    fn handle_work(&mut self, work: AuxWork, now: Instant) {
        (self.work_due, self.backoff, self.problem) =
            (Some(now + WORK_INTERVAL), Backoff::default(), None);
        self.has_given_work = true;
        // The node offers this block after its verdict, so it has refused the proof, or has lost it.
        self.settled.retain(|hash| *hash != name_of(&work));
        let tip = Some((work.chain_id, work.prize.height));
        let was = self.tip();
        if was != tip {
            self.pending
                .iter_mut()
                .for_each(|pending| pending.retry_at = pending.retry_at.map(|at| at.min(now)));
        }
        if self.work.as_deref() != Some(&work) {
            let work = Arc::new(work);
            self.work = Some(Arc::clone(&work));
            self.tell(AuxNews::Work { work, is_first: was.is_none() });
        }
    }

    fn handle_no_work(&mut self, error: &RpcError, now: Instant) {
        let payout = printable(&self.config.payout);
        let (why, is_final) = match error {
            RpcError::Refused { code: rpc::METHOD_NOT_FOUND, .. } => {
                ("it has no createauxblock, so its chain cannot be merge-mined".into(), true)
            }
            RpcError::Refused {
                code: rpc::INVALID_PARAMETER | rpc::INVALID_ADDRESS_OR_KEY,
                ..
            } => (format!("it does not take the address {payout}: {error}"), true),
            _ => (error.to_string(), error.locks_out(&self.config.login)),
        };
        let is_final = is_final && !self.has_given_work;
        self.work = None;
        self.work_due = (!is_final).then(|| now + self.backoff.fail().min(MAX_RECONNECT_WAIT));
        if self.problem.replace(why.clone()).as_ref() != Some(&why) || is_final {
            self.tell(AuxNews::Lost { why, is_final });
        }
    }

    /// A block that was just found goes before those that have failed, and does not wait for them.
    fn submit_next(&mut self, now: Instant) {
        let under_way =
            || self.pending.iter().filter_map(|other| Some((other, other.attempt.as_ref()?)));
        let is_fresh = |pending: &Pending| pending.retry_at.is_none() && pending.receipt.is_some();
        let is_blocked = |pending: &Pending| {
            under_way().any(|(other, attempt)| match is_fresh(pending) {
                true => is_fresh(other) && now < attempt.started + SLOW_CALL,
                false => !is_fresh(other),
            })
        };
        let is_due = |pending: &Pending| {
            pending.place != Place::Nowhere
                && pending.attempt.is_none()
                && pending.retry_at.is_none_or(|at| at <= now && !self.is_stopping)
                && !is_blocked(pending)
        };
        let due = self.pending.iter().enumerate().filter(|(_, pending)| is_due(pending));
        let next = due.min_by_key(|(_, pending)| (!is_fresh(pending), pending.retry_at));
        if let Some((position, pending)) = next.filter(|_| under_way().count() < MAX_UNDER_WAY) {
            let call = self.call(Call::SubmitAux(Arc::clone(&pending.block)));
            self.pending[position].attempt = Some(Attempt { call, started: now, claim: None });
        }
    }

    fn handle_block_reply(
        &mut self,
        position: usize,
        reply: Result<Answer, RpcError>,
        now: Instant,
    ) {
        use RpcError::{Forbidden, Refused, Unreadable};
        let Some(Attempt { started, claim, .. }) = self.pending[position].attempt.take() else {
            return;
        };
        let block = Arc::clone(&self.pending[position].block);
        let Some(claim) = claim else {
            let claim = match reply {
                Ok(Answer::AuxClaim(true)) => Submitted::Taken,
                Ok(_) => Submitted::Refused,
                Err(Refused { code: rpc::INVALID_PARAMETER, .. }) => Submitted::Forgotten,
                Err(error) => return self.postpone(position, &error.to_string(), now),
            };
            let call = self.call(Call::LookUp(block.hash.clone()));
            self.pending[position].attempt = Some(Attempt { call, started, claim: Some(claim) });
            return;
        };
        let confirmations = match reply {
            Ok(Answer::Confirmations(confirmations)) => Some(confirmations),
            // The node lacks the block, or cannot be asked.
            Ok(_)
            | Err(
                Refused { code: rpc::INVALID_ADDRESS_OR_KEY | rpc::METHOD_NOT_FOUND, .. }
                | Unreadable { .. }
                | Forbidden,
            ) => None,
            Err(error) => return self.postpone(position, &error.to_string(), now),
        };
        let is_passed =
            self.tip().is_some_and(|(id, height)| id == block.chain_id && height > block.height);
        let stale = || Verdict::Stale { reason: "another block holds that height".into() };
        let verdict = match (claim, confirmations) {
            (_, Some(1..)) | (Submitted::Taken, None) => Verdict::Accepted { after: now - started },
            (Submitted::Taken | Submitted::Forgotten, _) if is_passed => stale(),
            // A node also says `true` of a block that it then finds invalid. The next try shows that.
            (Submitted::Taken, _) => {
                return self.postpone(position, "it is not in the node's chain", now);
            }
            (Submitted::Forgotten, _) => {
                return self.postpone(position, "the node has forgotten it", now);
            }
            (Submitted::Refused, _) => Verdict::Rejected {
                reason: "the node's log says why".into(),
                for_low_difficulty: false,
            },
        };
        self.settle(position, verdict, now);
    }

    fn postpone(&mut self, position: usize, why: &str, now: Instant) {
        let pending = &mut self.pending[position];
        let retry_at = now + pending.backoff.fail().min(MAX_RECONNECT_WAIT);
        if pending.retry_at.replace(retry_at).is_none() {
            let Pending { block, place, .. } = pending;
            let news =
                format!("{block} has no verdict yet ({why}). It {place}, and will be sent again");
            self.tell(AuxNews::Block(news));
        }
    }

    /// This is the only way for a block to leave the list and the disk.
    fn settle(&mut self, position: usize, verdict: Verdict, now: Instant) {
        let Pending { block, receipt, place, .. } = self.pending.remove(position);
        let mut outcome = match &verdict {
            Verdict::Rejected { reason, .. } => format!("was rejected ({reason})"),
            Verdict::Stale { reason } => format!("was not taken ({reason})"),
            _ => "was accepted".into(),
        };
        let is_rejected = matches!(verdict, Verdict::Rejected { .. });
        if let Place::File(from) = place {
            let to = from.with_extension("rejected");
            outcome.extend(is_rejected.then(|| format!(", and is kept in {}", to.display())));
            self.actions.push_back(if is_rejected {
                Action::Rename { from, to }
            } else {
                Action::Remove(from)
            });
        }
        self.settled.truncate(MAX_SETTLED - 1);
        self.settled.push_front(block.hash.clone());
        self.is_outdated = true;
        // After a rejection the usual wait stays, or an easy target would make a flood of them.
        self.work_due =
            self.work_due.map(|due| if is_rejected { now + WORK_INTERVAL } else { due.min(now) });
        self.tell(AuxNews::Block(format!("{block} {outcome}")));
        receipt
            .into_iter()
            .for_each(|receipt| self.tell(AuxNews::Verdict(Box::new(receipt), verdict.clone())));
    }
}
