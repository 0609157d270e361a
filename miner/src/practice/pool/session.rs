//! What the pool says to one miner: its jobs, its difficulty, and the answer to each request.

use super::block::{Block, ShareFields};
use super::ledger::{Miner, SharedLedger, Tally};
use super::slips::ShareCheck;
use adit_common::text;
use adit_protocol::pow::Difficulty;
use adit_shared::scrypt::NFactor;
use serde_json::{Value, json};
use std::collections::{HashSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tracing::info;

const KEPT_JOBS: usize = 16;
/// After this many shares of one job, a difficulty that follows the hashrate changes without waiting for the next.
const EARLY_RETARGET: usize = 12;
/// At this difficulty every hash is a share.
const MIN_DIFFICULTY: f64 = 1.0 / 65536.0;
/// A miner may move a job's time forward by this many seconds, as a node allows.
const MAX_TIME_ROLL: u32 = 7200;
/// The log tells of this many of a miner's mistakes for each job. The miner hears of them all.
const LOGGED_REFUSALS: u32 = 3;
const MAX_NAME_CHARS: usize = 48;

// Stratum's error codes.
const OTHER: i32 = 20;
const STALE: i32 = 21;
const DUPLICATE: i32 = 22;
const LOW_DIFFICULTY: i32 = 23;
const UNAUTHORIZED: i32 = 24;
const NOT_SUBSCRIBED: i32 = 25;

#[derive(Clone, Copy)]
pub enum Policy {
    Fixed(Difficulty),
    /// It starts here and follows the hashrate.
    Following(Difficulty),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// One miner that adit measures. It gets many jobs and is asked for many shares, and the pool writes no log.
    Benchmark,
    /// Whoever connects to `adit pool`.
    Public,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub policy: Policy,
    pub nfactor: NFactor,
    pub audience: Audience,
}

impl Audience {
    /// The time between two jobs, and the shares a second that a varying difficulty aims at.
    fn pace(self) -> (Duration, f64) {
        match self {
            Self::Benchmark => (Duration::from_secs(2), 2.0),
            Self::Public => (Duration::from_secs(5), 1.0),
        }
    }
}

/// Stratum's code, and the reason.
type Refusal = (i32, String);

/// A share that was only late is no mistake of the miner's.
fn is_mistake((_, why): &Refusal) -> bool {
    !why.starts_with("stale share")
}

struct Job {
    id: String,
    block: Block,
    difficulty: Difficulty,
    sent: Instant,
    shares: HashSet<ShareFields>,
}

pub struct Session {
    settings: Settings,
    ledger: SharedLedger,
    /// The miners take turns at these, so one that floods the pool has only one share in line.
    checkers: Arc<Semaphore>,
    peer: SocketAddr,
    extranonce1: [u8; 4],
    /// The name of the miner's program, once it has subscribed.
    program: Option<String>,
    is_logged_in: bool,
    /// The newest is first.
    jobs: VecDeque<Job>,
    jobs_made: u64,
    /// When the miner's first share came.
    counting_since: Option<Instant>,
    /// How many requests have been refused since the newest job.
    refusals: u32,
    pub outbox: Vec<Value>,
}

fn name(value: &Value) -> String {
    text::one_line(value.as_str().unwrap_or_default()).chars().take(MAX_NAME_CHARS).collect()
}

/// One of the fields of a share that have four bytes.
fn four_bytes(name: &str, text: &str) -> Result<[u8; 4], Refusal> {
    hex::FromHex::from_hex(text).map_err(|_| {
        let fault = match text.len() {
            _ if text.starts_with("0x") => "it starts with 0x".into(),
            8 => "it has other characters".into(),
            length @ ..8 => format!("it has {length}. Keep any leading zeros"),
            length => format!("it has {length}"),
        };
        (OTHER, format!("malformed share: {name} has to be 8 hex digits, but {fault}"))
    })
}

impl Session {
    pub fn new(
        settings: Settings,
        ledger: SharedLedger,
        checkers: Arc<Semaphore>,
        peer: SocketAddr,
        extranonce1: [u8; 4],
    ) -> Self {
        Self {
            settings,
            ledger,
            checkers,
            peer,
            extranonce1,
            program: None,
            is_logged_in: false,
            jobs: VecDeque::new(),
            jobs_made: 0,
            counting_since: None,
            refusals: 0,
            outbox: Vec::new(),
        }
    }

    /// When the next job is due. It is `None` until the miner has subscribed and logged in.
    pub fn next_job_at(&self) -> Option<Instant> {
        Some(self.jobs.front()?.sent + self.settings.audience.pace().0)
    }

    fn tell(&self, news: impl std::fmt::Display) {
        if self.settings.audience == Audience::Public {
            info!("{} {news}", self.peer);
        }
    }

    /// Returns whether the next line may be read at once. That is not so after a mistake.
    pub async fn handle_line(&mut self, line: &[u8]) -> bool {
        let request = serde_json::from_slice(line).unwrap_or(Value::Null);
        let result = self.answer(&request).await;
        let (id, is_prompt) = (&request["id"], !result.as_ref().is_err_and(is_mistake));
        self.outbox.push(match result {
            Ok(result) => json!({ "id": id, "result": result, "error": null }),
            Err((code, why)) => {
                self.refusals += 1;
                if self.refusals <= LOGGED_REFUSALS {
                    self.tell(format_args!("is refused: {why}"));
                }
                json!({ "id": id, "result": null, "error": [code, why, null] })
            }
        });
        match self.jobs.front() {
            None if self.is_logged_in && self.program.is_some() => self.welcome(),
            Some(job)
                if matches!(self.settings.policy, Policy::Following(_))
                    && job.shares.len() >= EARLY_RETARGET =>
            {
                self.send_job();
            }
            _ => {}
        }
        is_prompt
    }

    async fn answer(&mut self, request: &Value) -> Result<Value, Refusal> {
        let params = &request["params"];
        match request["method"].as_str() {
            Some("mining.subscribe") => {
                let (extranonce1, program) = (hex::encode(self.extranonce1), name(&params[0]));
                self.ledger.lock().miners.entry(self.extranonce1).and_modify(|miner| miner.program.clone_from(&program));
                self.program = Some(program);
                Ok(json!([[["mining.set_difficulty", extranonce1], ["mining.notify", extranonce1]], extranonce1, 4]))
            }
            Some("mining.authorize") => {
                self.log_in(name(&params[0]));
                Ok(true.into())
            }
            Some("mining.submit") => {
                let result = self.submit(params).await;
                if result.as_ref().err().is_none_or(is_mistake) {
                    self.ledger.lock().add_share(self.extranonce1, result.as_ref().ok().copied());
                }
                result.map(|_| true.into())
            }
            Some("mining.suggest_difficulty") => {
                let wish = params[0].as_f64().and_then(|wish| Difficulty::new(wish.max(MIN_DIFFICULTY)));
                if let (Policy::Following(_), Some(wish)) = (self.settings.policy, wish) {
                    self.settings.policy = Policy::Following(wish);
                }
                Ok(true.into())
            }
            Some("mining.extranonce.subscribe") => Ok(true.into()),
            Some(_) => Err((OTHER, format!("unsupported method: {}", name(&request["method"])))),
            None => Err((OTHER, "each line has to be one valid JSON object with a method, and not, for example, HTTP".into())),
        }
    }

    fn log_in(&mut self, user: String) {
        if std::mem::replace(&mut self.is_logged_in, true) {
            return;
        }
        self.tell(format_args!("has logged in as {user}"));
        let (program, peer, since) =
            (self.program.clone().unwrap_or_default(), self.peer, Instant::now());
        let miner = Miner { user, program, peer, since, difficulty: 0.0, tally: Tally::default() };
        self.ledger.lock().miners.insert(self.extranonce1, miner);
    }

    fn welcome(&mut self) {
        self.send_job();
        if self.settings.audience == Audience::Public {
            self.notify(
                "client.show_message",
                &json!(["This is a practice pool. It pays nothing."]),
            );
        }
    }

    pub fn handle_end(&mut self, why: &std::io::Error) {
        let miner = self.ledger.lock().miners.remove(&self.extranonce1);
        match miner {
            Some(Miner { user, tally: Tally { accepted, rejected, .. }, .. }) => {
                self.tell(format_args!(
                    "({user}) has left with {accepted} accepted and {rejected} rejected: {why}"
                ));
            }
            // A check of whether the port is open is no news.
            None if self.program.is_none() && why.to_string().contains("closed") => {}
            None => self.tell(format_args!("has left without logging in: {why}")),
        }
    }

    /// The place of a share's job in the list, and what the miner has put into it.
    fn read_share(&self, params: &Value) -> Result<(usize, ShareFields), Refusal> {
        let malformed = |why: &str| (OTHER, format!("malformed share: {why}"));
        if self.program.is_none() {
            return Err((NOT_SUBSCRIBED, "not subscribed: send mining.subscribe first".into()));
        } else if !self.is_logged_in {
            return Err((UNAUTHORIZED, "unauthorized worker: send mining.authorize first".into()));
        }
        let texts: Option<Vec<_>> =
            params.as_array().and_then(|params| params.iter().map(Value::as_str).collect());
        let Some(&[_, id, extranonce2, time, nonce]) = texts.as_deref() else {
            return Err(malformed(
                "its params have to be five strings: user, job id, extranonce2, ntime and nonce",
            ));
        };
        let Some(place) = self.jobs.iter().position(|job| job.id == id) else {
            let number = id.get(8..).and_then(|digits| u64::from_str_radix(digits, 16).ok());
            let was_given = number.is_some_and(|number| {
                (1..=self.jobs_made).contains(&number) && self.job_id(number) == id
            });
            return Err(match was_given {
                true => (STALE, format!("stale share: only the last {KEPT_JOBS} jobs are kept")),
                false => {
                    (STALE, "job not found: send the job's id just as mining.notify gave it".into())
                }
            });
        };
        let extranonce2 = four_bytes("extranonce2", extranonce2)?;
        let (time, nonce) = (
            u32::from_be_bytes(four_bytes("ntime", time)?),
            u32::from_be_bytes(four_bytes("the nonce", nonce)?),
        );
        let given = self.jobs[place].block.time;
        let is_allowed = |time: u32| time.wrapping_sub(given) <= MAX_TIME_ROLL;
        if is_allowed(time) {
            Ok((place, ShareFields { extranonce1: self.extranonce1, extranonce2, time, nonce }))
        } else if is_allowed(time.swap_bytes()) {
            Err(malformed("the bytes of ntime are swapped. Send it as mining.notify gave it"))
        } else {
            Err(malformed(&format!(
                "ntime is out of range. It has to be {given:08x}, or up to {MAX_TIME_ROLL} s later"
            )))
        }
    }

    /// Returns the hashes that the share stands for.
    async fn submit(&mut self, params: &Value) -> Result<f64, Refusal> {
        let (place, fields) = self.read_share(params)?;
        let job = &mut self.jobs[place];
        if job.shares.contains(&fields) {
            return Err((
                DUPLICATE,
                "duplicate share: this job has had that extranonce2, ntime and nonce".into(),
            ));
        }
        let check = ShareCheck {
            block: job.block.clone(),
            fields,
            difficulty: job.difficulty,
            nfactor: self.settings.nfactor,
        };
        let _turn = self.checkers.acquire().await.expect("it is never closed");
        let verdict = tokio::task::spawn_blocking(move || check.judge()).await;
        verdict
            .map_err(|error| (OTHER, error.to_string()))?
            .map_err(|why| (LOW_DIFFICULTY, why))?;

        // A job that was sent before the miner had started says nothing about how fast it switches.
        if job.shares.is_empty() && self.counting_since.is_some_and(|since| since <= job.sent) {
            self.ledger.lock().add_switch(job.sent.elapsed());
        }
        job.shares.insert(fields);
        self.counting_since.get_or_insert_with(Instant::now);
        Ok(job.difficulty.hashes())
    }

    /// cpuminer takes up a job only if its id is new, even on a new connection.
    fn job_id(&self, number: u64) -> String {
        format!("{}{number:x}", hex::encode(self.extranonce1))
    }

    fn notify(&mut self, method: &str, params: &Value) {
        self.outbox.push(json!({ "id": null, "method": method, "params": params }));
    }

    pub fn send_job(&mut self) {
        self.retarget();
        let (Policy::Fixed(difficulty) | Policy::Following(difficulty)) = self.settings.policy;
        (self.jobs_made, self.refusals) = (self.jobs_made + 1, 0);
        let (id, block) = (self.job_id(self.jobs_made), Block::random());
        self.notify("mining.set_difficulty", &json!([difficulty.get()]));
        self.notify("mining.notify", &block.notify(&id, self.jobs.is_empty()));
        self.jobs.truncate(KEPT_JOBS - 1);
        self.jobs.push_front(Job {
            id,
            block,
            difficulty,
            sent: Instant::now(),
            shares: HashSet::new(),
        });
        self.ledger
            .lock()
            .miners
            .entry(self.extranonce1)
            .and_modify(|miner| miner.difficulty = difficulty.get());
    }

    /// Moves the difficulty by a power of two, if the newest job's shares were far off the aim.
    fn retarget(&mut self) {
        let (Policy::Following(difficulty), Some(job)) = (self.settings.policy, self.jobs.front())
        else {
            return;
        };
        // A miner that sends only wrong shares has no use for easier ones, of which some would be right by chance.
        if job.shares.is_empty() && self.refusals > 0 {
            return;
        }
        let since = self.counting_since.map_or(job.sent, |since| since.max(job.sent));
        let aim = since.elapsed().as_secs_f64() * self.settings.audience.pace().1;
        let factor =
            ((job.shares.len() as f64 + 1.0) / (aim + 1.0)).log2().trunc().clamp(-1.0, 4.0).exp2();
        let next = Difficulty::new(MIN_DIFFICULTY.max(difficulty.get() * factor));
        self.settings.policy = Policy::Following(next.unwrap_or(difficulty));
    }
}
