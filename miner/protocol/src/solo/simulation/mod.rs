//! Drives the solo client through seeded schedules of faults, and checks the invariant at every step.
//!
//! The faults are stalls, lost replies, garbage, crashes that cost the node its latest blocks,
//! reorganisations, blocks that the node chokes on, a failing disk, and a shutdown or a kill at any time.

pub mod node;

use super::block::{Block, BlockHash};
use super::client::{Action, Client, MAX_WAITING_IF_TRIVIAL, Unsaved};
use super::config::{Config, Login, Options};
use super::rpc::{Call, RpcError};
use crate::event::{Event, Verdict};
use crate::job::{Job, Share, sha256d};
use crate::pow::Digest;
use crate::url::Address;
use anyhow::{Result, ensure};
use node::{Node, hash_of};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const STEPS: usize = 150;
const GARBAGE: [(u16, &str); 6] = [
    (502, r#"{"message":"Bad Gateway"}"#),
    (503, r#"{"error":"Work queue depth exceeded"}"#),
    (200, "{}"),
    (200, "<html>"),
    (500, r#"{"result":null,"error":null,"id":0}"#),
    (500, r#"{"result":null,"error":{"code":-28,"message":"Loading"},"id":0}"#),
];

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config {
    address: Address::new("node.example", 1).unwrap(),
    login: Login::Password("u:p".into()),
    options: Options {
        payout: "a".into(),
        signature: String::new(),
        cookie: None,
        folder: "".into(),
        maturity: 100,
        aux: Vec::new(),
    },
    retries: None,
});

/// A way to lose a block that the simulation has to notice. Each is put in between the client and its
/// surroundings, where it has the same effect as a mistake inside the client.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    AnyJsonIsAVerdict,
    OnlyFourTemplatesAreKept,
    AMissingParentIsFinal,
    SharesWaitForTheNode,
}

struct Found {
    hash: BlockHash,
    parent: BlockHash,
    height: u32,
    job: String,
}

struct Flight {
    id: u64,
    call: Call,
    lands_at: Instant,
    /// The HTTP reply, if one comes.
    reply: Option<(u16, String)>,
}

struct World {
    random: fastrand::Rng,
    now: Instant,
    bug: Option<Bug>,
    /// While this is false, nothing goes wrong.
    has_faults: bool,
    client: Client<'static>,
    node: Node,
    node_is_back_at: Instant,
    flights: Vec<Flight>,
    /// Every job of this run, since a device may be working on any of them.
    jobs: Vec<Arc<Job>>,
    found: Vec<Found>,
    disk: BTreeMap<PathBuf, Arc<Block>>,
    disk_works: bool,
    /// The blocks whose hex is in the log.
    logged: HashSet<BlockHash>,
}

impl World {
    fn new(seed: u64, bug: Option<Bug>) -> Self {
        let (mut random, now) = (fastrand::Rng::with_seed(seed), Instant::now());
        Self {
            client: Client::new(&CONFIG, Vec::new(), random.fork(), now),
            node: Node::new(random.u8(..3) == 0),
            random,
            now,
            bug,
            has_faults: true,
            node_is_back_at: now,
            flights: Vec::new(),
            jobs: Vec::new(),
            found: Vec::new(),
            disk: BTreeMap::new(),
            disk_works: true,
            logged: HashSet::new(),
        }
    }

    fn step(&mut self) -> Result<()> {
        match self.random.u8(..100) {
            0..25 => (0..[1, 1, 1, 2, 20][self.random.usize(..5)]).try_for_each(|_| self.find())?,
            25..29 => self.node.hear_from_network(0, &mut self.random),
            29 => self.node.hear_from_network(self.random.usize(1..4), &mut self.random),
            30..32 => {
                self.node.crash(self.random.usize(..4));
                self.node_is_back_at = self.now + Duration::from_secs(self.random.u64(2..10));
                let now = self.now;
                self.flights
                    .iter_mut()
                    .for_each(|flight| (flight.lands_at, flight.reply) = (now, None));
            }
            32..35 => self.node.catch_up(),
            35 => self.disk_works = !self.disk_works,
            36 => self.restart(true)?,
            37 => self.restart(false)?,
            38..42 => self.pass(21_000)?,
            _ => {
                let milliseconds = self.random.u64(..500);
                self.pass(milliseconds)?;
            }
        }
        self.check()
    }

    /// A device finds a block, mostly for one of the latest jobs.
    fn find(&mut self) -> Result<()> {
        let age = [0, 0, 0, 1, 6][self.random.usize(..5)];
        let Some(job) = self.jobs.iter().rev().nth(age).cloned() else { return Ok(()) };
        let (extranonce2, nonce) = (job.extranonce2(0), self.random.u32(..));
        let hash = sha256d(&[&job.header(&extranonce2).with_nonce(nonce).0]);
        match self.random.u8(..20) {
            0 => self.node.invalid.insert(hash),
            1 => self.node.poisoned.insert(hash),
            _ => false,
        };
        let twins =
            self.found.iter().filter(|other| other.job == job.id && self.is_kept(other.hash));
        if twins.count() < MAX_WAITING_IF_TRIVIAL {
            let (parent, height) =
                (job.template.previous_block, job.body.as_ref().unwrap().prize.height);
            self.found.push(Found { hash, parent, height, job: job.id.clone() });
        }
        let is_missed = match self.bug {
            Some(Bug::OnlyFourTemplatesAreKept) => age >= 4,
            Some(Bug::SharesWaitForTheNode) => !self.flights.is_empty(),
            _ => false,
        };
        if !is_missed {
            let share =
                Share { job, extranonce2, nonce, digest: Digest::from_words([0; 8]), device: 0 };
            self.client.handle_share(&share);
        }
        self.act()
    }

    /// Lets time pass, and delivers the replies that are due.
    fn pass(&mut self, milliseconds: u64) -> Result<()> {
        let end = self.now + Duration::from_millis(milliseconds);
        while self.now < end {
            self.now = end.min(self.now + Duration::from_millis(250.max(milliseconds / 12)));
            while let Some(at) = self.flights.iter().position(|flight| flight.lands_at <= self.now)
            {
                let Flight { id, call, reply, .. } = self.flights.remove(at);
                let reply = reply.ok_or(RpcError::Broken("no reply".into()));
                let reply =
                    reply.and_then(|(status, body)| call.decode(status, body.as_bytes(), &[]));
                self.client.handle_reply(id, reply, self.now);
                self.act()?;
            }
            self.act()?;
        }
        Ok(())
    }

    /// Ends the run, in good order or by a kill, and starts another with what is on the disk.
    fn restart(&mut self, is_orderly: bool) -> Result<()> {
        if is_orderly {
            self.client.handle_stop();
            self.find()?;
            let milliseconds = self.random.u64(..3000);
            self.pass(milliseconds)?;
        }
        let read = |block: &Block| serde_json::from_value(json!(block)).unwrap();
        let saved = self.disk.iter().map(|(path, block)| (path.clone(), read(block))).collect();
        self.client = Client::new(&CONFIG, saved, self.random.fork(), self.now);
        self.flights.clear();
        self.jobs.clear();
        Ok(())
    }

    fn act(&mut self) -> Result<()> {
        loop {
            while let Some(event) = self.client.poll_event() {
                self.handle_event(event)?;
            }
            match self.client.poll_action(self.now) {
                None => return Ok(()),
                Some(Action::Save(block)) => {
                    let path = PathBuf::from(format!("{}.json", block.hash));
                    if self.disk_works {
                        self.disk.insert(path.clone(), Arc::clone(&block));
                    }
                    let result = self
                        .disk_works
                        .then_some(path)
                        .ok_or(Unsaved { why: "the disk is full".into(), copy: None });
                    self.client.handle_saved(&block, result);
                }
                Some(Action::Remove(path)) => drop(self.disk.remove(&path)),
                Some(Action::Rename { from, .. }) => {
                    let hash = hash_of(&self.disk.remove(&from).unwrap().hex);
                    ensure!(self.node.invalid.contains(&hash), "a valid block was set aside");
                }
                Some(Action::Call(id, call)) => self.start_call(id, call)?,
            }
        }
    }

    fn handle_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Job(job) => self.jobs.push(job),
            Event::UnsavedBlock(news) => {
                _ = self.logged.insert(hash_of(news.rsplit(' ').next().unwrap()))
            }
            Event::Block(news) if news.ends_with("was accepted") => {
                let is_named = |hash| news.contains(&node::shown(hash));
                let node = &self.node;
                let was_on_chain = node.ever_on_chain.iter().any(|&(_, hash)| is_named(hash));
                // A crash right after the answer leaves no way to tell that it was stale.
                let is_gone =
                    || node.ever_stored.iter().any(|&hash| is_named(hash) && !node.has(hash));
                ensure!(was_on_chain || is_gone(), "untrue: {news}");
            }
            Event::Verdict(_, Verdict::Unanswered) | Event::GaveUp(_) => anyhow::bail!("{event:?}"),
            _ => {}
        }
        Ok(())
    }

    fn start_call(&mut self, id: u64, call: Call) -> Result<()> {
        if let Call::Submit(block) = &call {
            ensure!(self.is_kept(hash_of(&block.hex)), "a block was sent before it was saved");
        }
        let (mut delay, luck) =
            (self.random.u64(1..300), if self.has_faults { self.random.u8(..60) } else { 99 });
        let reply = match luck {
            _ if self.now < self.node_is_back_at => None,
            0..3 => {
                let (status, body) = GARBAGE[self.random.usize(..GARBAGE.len())];
                let is_believed = self.bug == Some(Bug::AnyJsonIsAVerdict) && status == 502;
                let (status, body) = if is_believed { (200, GARBAGE[4].1) } else { (status, body) };
                Some((status, body.into()))
            }
            3 => {
                delay = 30_000;
                None
            }
            // The node does its work, and the reply is lost.
            4 | 5 => Some(self.ask_node(&call)).and(None),
            6 => {
                delay = self.random.u64(..20_000);
                Some(self.ask_node(&call))
            }
            _ => {
                delay *= u64::from(self.has_faults);
                Some(self.ask_node(&call))
            }
        };
        self.flights.push(Flight {
            id,
            call,
            lands_at: self.now + Duration::from_millis(delay),
            reply,
        });
        ensure!(self.flights.len() <= 4, "it has more calls open than the node has threads");
        Ok(())
    }

    fn ask_node(&mut self, call: &Call) -> (u16, String) {
        let request: Value = serde_json::from_str(&call.encode()).unwrap();
        let mut answer = self.node.answer(call.method(), &request["params"]);
        if self.bug == Some(Bug::AMissingParentIsFinal) {
            answer = match answer {
                Ok(reason) if reason == "prev-blk-not-found" => Ok(json!("some other reason")),
                Err(-5) => Err(-32601),
                other => other,
            };
        }
        let (status, result, error) = match answer {
            Ok(result) => (200, result, Value::Null),
            Err(code) => (500, Value::Null, json!({ "code": code, "message": "no" })),
        };
        (status, json!({ "result": result, "error": error, "id": request["id"] }).to_string())
    }

    fn is_kept(&self, hash: BlockHash) -> bool {
        self.logged.contains(&hash)
            || self.disk.contains_key(&PathBuf::from(node::shown(hash) + ".json"))
    }

    /// The invariant. A block that the node is through with needs no further look.
    fn check(&mut self) -> Result<()> {
        for found in std::mem::take(&mut self.found) {
            let Found { hash, height, parent, .. } = found;
            if self.is_kept(hash) {
                self.found.push(found);
                continue;
            }
            let node = &self.node;
            let is_stale = node.ever_stored.contains(&parent) && node.has_shown_stale(hash, height);
            ensure!(
                node.ever_stored.contains(&hash) || is_stale || node.invalid.contains(&hash),
                "block {height} was lost"
            );
        }
        Ok(())
    }

    /// Once the faults have ended, mining goes on and every block that the node can judge is judged.
    fn recover(&mut self) -> Result<()> {
        self.has_faults = false;
        self.node.catch_up();
        (0..4).try_for_each(|_| self.pass(24_000))?;
        let newest = self.jobs.last().map(|job| job.template.previous_block);
        ensure!(newest == Some(self.node.tip()), "it does not mine on the tip");
        for block in self.disk.values() {
            let is_orphan = !self.node.has(block.parent().unwrap());
            let is_poisoned = self.node.poisoned.contains(&hash_of(&block.hex));
            ensure!(is_orphan || is_poisoned, "{block} was never sent again");
        }
        self.check()
    }
}

fn run(seed: u64, bug: Option<Bug>) -> Result<usize> {
    let mut world = World::new(seed, bug);
    (0..STEPS).try_for_each(|_| world.step())?;
    world.recover()?;
    Ok(world.node.ever_stored.len())
}

#[test]
fn no_schedule_of_faults_loses_a_block() {
    let stored = |seed| run(seed, None).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert!((0..2000).map(stored).sum::<usize>() > 20_000, "the schedules do too little");
}

#[test]
fn each_way_to_lose_a_block_is_noticed() {
    use Bug::*;
    for bug in
        [AnyJsonIsAVerdict, OnlyFourTemplatesAreKept, AMissingParentIsFinal, SharesWaitForTheNode]
    {
        assert!((0..200).any(|seed| run(seed, Some(bug)).is_err()), "{bug:?} went unnoticed");
    }
}
