//! Drives the Stratum client through seeded schedules of faults, and checks every share that leaves it.
//!
//! The made-up pool stalls, talks garbage, cuts connections, restarts, redirects, changes its difficulty
//! and its extranonce, and uses job ids again. Its lines arrive at once, so the client always knows
//! what the pool knows, and has no excuse for a wrong share.

use super::client::{Action, Client};
use super::config::Config;
use crate::event::{Event, Verdict};
use crate::job::{Job, Share, sha256d};
use crate::pow::Digest;
use crate::url::Address;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const STEPS: usize = 200;

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config::new(Address::new("pool.example", 1).unwrap(), "u".into(), "p".into()));

/// A way to send a wrong share that the simulation has to notice. Each is put in between the client and
/// the pool, where it has the same effect as a mistake inside the client.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    ResumesByExtranonceAlone,
    AHigherDifficultyWaitsForTheNextJob,
    SendsAShareTwice,
}

/// A job as the pool keeps it.
struct Issued {
    coinbase: String,
    extranonce1: String,
    difficulty: u32,
}

/// What the pool has for one subscription id.
#[derive(Default)]
struct Subscriber {
    id: u32,
    extranonce1: String,
    jobs: HashMap<String, Issued>,
    jobs_made: u32,
    /// The pool has restarted and given the same id again, so the client cannot know that its jobs are gone.
    is_reborn: bool,
}

struct World {
    random: fastrand::Rng,
    now: Instant,
    bug: Option<Bug>,
    has_faults: bool,
    client: Client<'static>,
    is_connected: bool,
    is_authorized: bool,
    is_stalled: bool,
    subscriber: Subscriber,
    difficulty: u32,
    block: u8,
    /// Every job so far, since a device may be working on any of them.
    jobs: Vec<Arc<Job>>,
    /// The merkle root that was hashed and the hash's top word, by the nonce of each share.
    hashed: Vec<(Vec<u8>, u32)>,
    sent: HashSet<usize>,
    /// The shares that have had no verdict yet.
    unaccounted: usize,
    accepted: usize,
}

impl World {
    fn new(seed: u64, bug: Option<Bug>) -> Self {
        let now = Instant::now();
        Self {
            random: fastrand::Rng::with_seed(seed),
            now,
            bug,
            has_faults: true,
            client: Client::new(&CONFIG, now),
            is_connected: false,
            is_authorized: false,
            is_stalled: false,
            subscriber: Subscriber::default(),
            difficulty: 1,
            block: 0,
            jobs: Vec::new(),
            hashed: Vec::new(),
            sent: HashSet::new(),
            unaccounted: 0,
            accepted: 0,
        }
    }

    fn step(&mut self) -> Result<()> {
        match self.random.u8(..100) {
            0..40 => (0..[1, 1, 2, 50][self.random.usize(..4)]).for_each(|_| self.find()),
            40..50 => {
                let is_clean = self.random.bool();
                self.notify(is_clean);
            }
            50..52 => {
                self.block = self.block.wrapping_add(1);
                self.notify(true);
            }
            52..58 => self.set_difficulty(),
            58 => {
                let extranonce1 = format!("{:02x}", self.random.u8(..2));
                self.say(&json!({ "method": "mining.set_extranonce", "params": [extranonce1, 4] }));
                self.subscriber.extranonce1 = extranonce1;
            }
            59..61 => self.say(&json!(["garbage", { "id": 5, "result": true }])),
            61..63 => self.is_stalled = !self.is_stalled,
            63..65 => self.cut(),
            65..68 => {
                let is_reborn = self.random.u8(..4) == 0;
                let id = self.subscriber.id + u32::from(!is_reborn);
                self.subscriber =
                    Subscriber { id, is_reborn, extranonce1: "00".into(), ..Subscriber::default() };
                self.cut();
            }
            68 => self.say(&json!({ "method": "client.reconnect", "params": [] })),
            69 => return self.pass(100_000),
            _ => {
                let milliseconds = self.random.u64(..2000);
                return self.pass(milliseconds);
            }
        }
        self.act()
    }

    fn say(&mut self, message: &Value) {
        if self.is_connected {
            self.client.handle_line(message.to_string().as_bytes(), self.now);
        }
    }

    fn cut(&mut self) {
        if std::mem::take(&mut self.is_connected) {
            self.client.handle_broken("cut".into(), self.now);
        }
    }

    fn announce_difficulty(&mut self) {
        self.say(&json!({ "method": "mining.set_difficulty", "params": [self.difficulty] }));
    }

    /// Like Miningcore, the pool holds every job to a higher difficulty at once.
    fn set_difficulty(&mut self) {
        if !self.is_connected {
            return;
        }
        self.difficulty = 1 << self.random.u8(..4);
        for job in self.subscriber.jobs.values_mut() {
            job.difficulty = job.difficulty.max(self.difficulty);
        }
        if self.bug != Some(Bug::AHigherDifficultyWaitsForTheNextJob) {
            self.announce_difficulty();
        }
    }

    fn notify(&mut self, is_clean: bool) {
        if !self.is_connected || !self.is_authorized {
            return;
        }
        self.announce_difficulty();
        let Subscriber { jobs, jobs_made, extranonce1, .. } = &mut self.subscriber;
        *jobs_made += 1;
        let (id, coinbase) =
            ((*jobs_made % 5).to_string(), format!("{:016x}", self.random.u64(..)));
        let (extranonce1, difficulty) = (extranonce1.clone(), self.difficulty);
        jobs.insert(id.clone(), Issued { coinbase: coinbase.clone(), extranonce1, difficulty });
        let block = hex::encode([self.block; 32]);
        let params =
            json!([id, block, coinbase, "", [], "00000002", "1b148272", "00000000", is_clean]);
        self.say(&json!({ "method": "mining.notify", "params": params }));
    }

    /// A device finds a hash that meets its job's target, mostly for one of the latest jobs.
    fn find(&mut self) {
        let age = [0, 0, 0, 1, 4][self.random.usize(..5)];
        let Some(job) = self.jobs.iter().rev().nth(age).cloned() else { return };
        let (extranonce2, top) = (job.extranonce2(7), self.random.u32(1..job.target.top()));
        let (nonce, digest) =
            (self.hashed.len() as u32, Digest::from_words([0, 0, 0, 0, 0, 0, 0, top]));
        self.hashed.push((job.header(&extranonce2).0[36..68].into(), top));
        let share = Share { job, extranonce2, nonce, digest, device: 0 };
        let copies = if self.bug == Some(Bug::SendsAShareTwice) { 2 } else { 1 };
        (0..copies).for_each(|_| self.client.handle_share(share.clone(), self.now));
        self.unaccounted += copies;
    }

    fn pass(&mut self, milliseconds: u64) -> Result<()> {
        for _ in 0..=milliseconds / 1000 {
            self.now += Duration::from_millis(milliseconds.min(1000));
            self.client.handle_tick(self.now);
            self.act()?;
        }
        Ok(())
    }

    fn act(&mut self) -> Result<()> {
        while let Some(action) = self.client.poll_action(self.now) {
            match action {
                Action::Connect(_) if self.has_faults && self.random.u8(..5) == 0 => {
                    self.client.handle_broken("refused".into(), self.now);
                }
                Action::Connect(_) => {
                    (self.is_connected, self.is_authorized, self.is_stalled) = (true, false, false);
                    self.client.handle_connected(self.now);
                }
                Action::Send(line) => self.hear(&serde_json::from_str(&line)?)?,
                Action::Close => self.is_connected = false,
            }
        }
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Job(job) => self.jobs.push(job),
                Event::Verdict(_, verdict) => {
                    self.unaccounted =
                        self.unaccounted.checked_sub(1).context("a verdict too many")?;
                    self.accepted += usize::from(matches!(verdict, Verdict::Accepted { .. }));
                }
                Event::GaveUp(why) => bail!("it gave up: {why}"),
                _ => {}
            }
        }
        Ok(())
    }

    fn hear(&mut self, request: &Value) -> Result<()> {
        let (id, params) = (&request["id"], &request["params"]);
        match request["method"].as_str() {
            Some("mining.subscribe") => self.subscribe(id, &params[1]),
            Some("mining.authorize") if self.has_faults && self.random.u8(..6) == 0 => {
                self.say(&json!({ "id": id, "result": false, "error": [21, "Server full", null] }));
            }
            Some("mining.authorize") => {
                let result = self.random.bool().then_some(true);
                self.say(&json!({ "id": id, "result": result, "error": null }));
                self.is_authorized = true;
                self.set_difficulty();
                if !self.has_faults || self.random.u8(..4) > 0 {
                    self.notify(true);
                }
            }
            _ => {
                self.judge(params)?;
                if !self.is_stalled {
                    self.say(&json!({ "id": id, "result": true, "error": null }));
                }
            }
        }
        Ok(())
    }

    /// A new subscriber gets the same extranonce and job ids as the last, as after a restart.
    fn subscribe(&mut self, id: &Value, resumed_id: &Value) {
        let is_blind = self.bug == Some(Bug::ResumesByExtranonceAlone);
        if !is_blind && resumed_id.as_str() != Some(&self.subscriber.id.to_string())
            || self.subscriber.extranonce1.is_empty()
        {
            let id = self.subscriber.id + 1;
            self.subscriber = Subscriber { id, extranonce1: "00".into(), ..Subscriber::default() };
        }
        let name = if is_blind { 0 } else { self.subscriber.id }.to_string();
        let result = json!([[["mining.notify", name]], self.subscriber.extranonce1, 4]);
        self.say(&json!({ "id": id, "result": result, "error": null }));
    }

    fn judge(&mut self, params: &Value) -> Result<()> {
        let [job, extranonce2, nonce] = [1, 2, 4].map(|i| params[i].as_str().unwrap());
        let nonce = usize::from_str_radix(nonce, 16)?;
        ensure!(self.is_authorized, "a share came before the login");
        ensure!(self.sent.insert(nonce), "a share came twice");
        let Some(Issued { coinbase, extranonce1, difficulty }) = self.subscriber.jobs.get(job)
        else {
            ensure!(self.subscriber.is_reborn, "a share is for a job of another subscription");
            return Ok(());
        };
        let (root, top) = &self.hashed[nonce];
        let rebuilt = sha256d(&[&hex::decode(format!("{coinbase}{extranonce1}{extranonce2}"))?]);
        ensure!(rebuilt[..] == root[..], "a share is for other work than its job id stands for");
        ensure!(top * difficulty <= 0xffff, "a share misses the difficulty");
        Ok(())
    }

    /// Once the faults have ended, shares are accepted again, and each share has had one verdict.
    fn recover(&mut self) -> Result<()> {
        (self.has_faults, self.is_stalled) = (false, false);
        self.cut();
        self.pass(31_000)?;
        let before = self.accepted;
        (0..20).for_each(|_| self.find());
        self.pass(10_000)?;
        ensure!(self.accepted > before, "it does not mine again");
        ensure!(self.unaccounted == 0, "{} shares had no verdict", self.unaccounted);
        Ok(())
    }
}

fn run(seed: u64, bug: Option<Bug>) -> Result<usize> {
    let mut world = World::new(seed, bug);
    (0..STEPS).try_for_each(|_| world.step())?;
    world.recover()?;
    Ok(world.sent.len())
}

#[test]
fn no_schedule_of_faults_sends_a_wrong_or_repeated_share() {
    let sent = |seed| run(seed, None).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert!((0..2000).map(sent).sum::<usize>() > 100_000, "the schedules do too little");
}

#[test]
fn each_way_to_send_a_wrong_share_is_noticed() {
    use Bug::*;
    for bug in [ResumesByExtranonceAlone, AHigherDifficultyWaitsForTheNextJob, SendsAShareTwice] {
        assert!((0..200).any(|seed| run(seed, Some(bug)).is_err()), "{bug:?} went unnoticed");
    }
}
