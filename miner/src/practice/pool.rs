//! The practice pool behind `adit demo`: a real Stratum server on loopback, with made-up blocks.

use super::block::{self, Block};
use adit_common::text;
use adit_protocol::pow::Difficulty;
use adit_protocol::url::Address;
use adit_shared::scrypt::NFactor;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const JOB_EVERY: Duration = Duration::from_secs(2);
const KEPT_JOBS: usize = 16;
/// The share rate that a varying difficulty aims at. At this rate, the log can be read as it goes by.
const SHARES_PER_SECOND: f64 = 2.0;
/// After this many shares of one job, such a difficulty changes without waiting for the next.
const EARLY_RETARGET: u32 = 12;

#[derive(Clone, Copy)]
pub enum Policy {
    Fixed(Difficulty),
    /// It starts here and follows the hashrate.
    Following(Difficulty),
}

/// What the pool has seen.
#[derive(Default)]
pub struct Ledger {
    pub accepted: u64,
    pub rejected: u64,
    /// The hashes that the accepted shares stand for.
    hashes: f64,
    /// The sum of the squares of the same, which gives the uncertainty.
    squares: f64,
    /// How long each job but the first waited for its first share.
    switches: Vec<Duration>,
}

impl Ledger {
    /// The pool's lines of a summary, for mining that took `seconds`.
    pub fn summary(&self, seconds: f64) -> impl fmt::Display {
        let Self { accepted, rejected, .. } = self;
        let mut text = format!(
            "The practice pool, checking with the scrypt crate\n  shares      {accepted} accepted, {rejected} rejected"
        );
        if *accepted > 0 {
            let spread = 100.0 * self.squares.sqrt() / self.hashes;
            text += &format!(
                "\n  hashrate    {} by the shares, give or take {spread:.1}%",
                text::rate(self.hashes / seconds)
            );
        }
        let mut switches = self.switches.clone();
        switches.sort();
        if let Some(&longest) = switches.last() {
            let [median, longest] =
                [switches[switches.len() / 2], longest].map(|time| text::span(time.as_secs_f64()));
            text +=
                &format!("\n  new jobs    first share after {median} (median), {longest} at most");
        }
        text
    }
}

/// Starts the pool, which lives as long as `tasks`. It serves one miner at a time.
pub async fn start(
    policy: Policy,
    nfactor: NFactor,
    ledger: Arc<Mutex<Ledger>>,
    tasks: &mut JoinSet<()>,
) -> io::Result<Address> {
    let (listener, address) = super::loopback::listen().await?;
    tasks.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            // An error only means that this miner has left.
            let _ = Connection::new(policy, nfactor, Arc::clone(&ledger)).serve(stream).await;
        }
    });
    Ok(address)
}

struct Job {
    id: String,
    block: Block,
    sent: Instant,
    shares: u32,
}

struct Connection {
    policy: Policy,
    nfactor: NFactor,
    ledger: Arc<Mutex<Ledger>>,
    /// The newest is first.
    jobs: VecDeque<Job>,
    jobs_made: u64,
    /// When the newest job's shares began to be counted, once the miner has sent any at all.
    counting_since: Option<Instant>,
    outbox: Vec<Value>,
}

impl Connection {
    fn new(policy: Policy, nfactor: NFactor, ledger: Arc<Mutex<Ledger>>) -> Self {
        Self {
            policy,
            nfactor,
            ledger,
            jobs: VecDeque::new(),
            jobs_made: 0,
            counting_since: None,
            outbox: Vec::new(),
        }
    }

    async fn serve(mut self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (reader, mut writer) = stream.split();
        let (mut reader, mut partial) = (BufReader::new(reader), Vec::new());
        loop {
            let due = self.jobs.front().map_or(Instant::now(), |job| job.sent) + JOB_EVERY;
            tokio::select! {
                line = crate::net::stratum::read_line(&mut reader, &mut partial) => self.answer(&serde_json::from_slice(&line?)?),
                () = tokio::time::sleep_until(due.into()) => self.new_job(),
            }
            let lines: String =
                self.outbox.drain(..).map(|message| format!("{message}\n")).collect();
            writer.write_all(lines.as_bytes()).await?;
        }
    }

    fn answer(&mut self, request: &Value) {
        let method = request["method"].as_str().unwrap_or_default();
        let (result, error) = match method {
            "mining.subscribe" => (json!([[], block::EXTRANONCE1, block::EXTRANONCE2_SIZE]), None),
            "mining.authorize" => (json!(true), None),
            "mining.submit" => self
                .submit(&request["params"])
                .map_or_else(|error| (json!(null), Some(error)), |()| (json!(true), None)),
            _ => (json!(null), Some((20, "unsupported method"))),
        };
        self.outbox.push(json!({ "id": request["id"], "result": result, "error": error }));
        let is_too_easy = matches!(self.policy, Policy::Following(_))
            && self.jobs.front().is_some_and(|job| job.shares >= EARLY_RETARGET);
        if method == "mining.authorize" || is_too_easy {
            self.new_job();
        }
    }

    fn submit(&mut self, params: &Value) -> Result<(), (i32, &'static str)> {
        let mut ledger = self.ledger.lock().expect("nothing panics while holding the ledger");
        let field = |i: usize| params[i].as_str().unwrap_or_default();
        let job =
            self.jobs.iter_mut().find(|job| job.id == field(1)).ok_or((21, "job not found"))?;
        job.block.check(field(2), field(3), field(4)).inspect_err(|_| ledger.rejected += 1)?;

        let hashes = job.block.difficulty.hashes();
        ledger.accepted += 1;
        ledger.hashes += hashes;
        ledger.squares += hashes * hashes;
        // A job that was sent before the miner had started says nothing about how fast it switches.
        if job.shares == 0 && self.counting_since.is_some_and(|since| since <= job.sent) {
            ledger.switches.push(job.sent.elapsed());
        }
        job.shares += 1;
        self.counting_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    fn new_job(&mut self) {
        let (Policy::Fixed(difficulty) | Policy::Following(difficulty)) = self.retarget();
        self.jobs_made += 1;
        let (id, block) =
            (format!("{:x}", self.jobs_made), Block::random(difficulty, self.nfactor));
        let notification =
            |method, params| json!({ "id": null, "method": method, "params": params });
        self.outbox.push(notification("mining.set_difficulty", json!([difficulty.get()])));
        self.outbox.push(notification("mining.notify", block.notify(&id, self.jobs.is_empty())));
        self.jobs.truncate(KEPT_JOBS - 1);
        self.jobs.push_front(Job { id, block, sent: Instant::now(), shares: 0 });
    }

    /// Moves the difficulty by a power of two, if the newest job's shares were far off the aim.
    fn retarget(&mut self) -> Policy {
        if let (Policy::Following(difficulty), Some(job)) = (self.policy, self.jobs.front()) {
            let since = self.counting_since.map_or(job.sent, |since| since.max(job.sent));
            let excess = (f64::from(job.shares) + 1.0)
                / (since.elapsed().as_secs_f64() * SHARES_PER_SECOND + 1.0);
            let factor = excess.log2().trunc().clamp(-1.0, 4.0).exp2();
            let floor = 2_f64.powi(-16);
            self.policy = Policy::Following(
                Difficulty::new(floor.max(difficulty.get() * factor)).unwrap_or(difficulty),
            );
        }
        self.policy
    }
}
