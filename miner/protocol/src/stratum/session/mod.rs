//! One connection to a pool, as a state machine. Lines, shares and the time go in through
//! `handle_*`, and lines and events come out through `poll_*`.
//!
//! Its memory is bounded whatever the pool does, as long as both are polled after each input.

mod jobs;
#[cfg(test)]
pub mod scripted;
mod submissions;
#[cfg(test)]
mod tests;

use super::config::{Config, Redirects};
use super::message::{self, Call, Malformed, Message, Notify};
use super::refusal::Refusal;
use crate::event::{Event, Receipt, Verdict};
use crate::job::{Extranonce, Job, Share};
use crate::pow::Difficulty;
use crate::secret;
use crate::url::Address;
use adit_common::text;
use jobs::LiveJobs;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use submissions::Submissions;

const AGENT: &str = concat!("adit/", env!("CARGO_PKG_VERSION"));

/// How long a pool may take to let us in.
const LOGIN_LIMIT: Duration = Duration::from_secs(30);

/// The ids of requests. Those of shares come after them.
const SUBSCRIBE: u64 = 1;
const AUTHORIZE: u64 = 2;
const EXTRANONCE_SUBSCRIBE: u64 = 3;
const SUGGEST_DIFFICULTY: u64 = 4;
const FIRST_SHARE: u64 = 5;

/// Why a session is over.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum End {
    #[error("{0}")]
    Broken(String),
    #[error("the pool refused the login: wrong user name or password{0}")]
    Refused(String),
    #[error("the pool asked for a reconnection to {address}")]
    Redirect { address: Address, wait: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Some pools turn down a subscription that names the miner, so a bare one may follow.
    Subscribing {
        bare: bool,
    },
    Authorizing,
    Mining,
}

/// What a pool knows a miner by. It has resumed only if it gives both the id and the extranonce
/// again, because a pool that has restarted may hand out the same extranonce and job ids anew.
#[derive(Clone, Debug)]
pub struct Subscription {
    id: String,
    extranonce: Extranonce,
    jobs: LiveJobs,
}

pub struct Session<'c> {
    config: &'c Config,
    address: Address,
    phase: Phase,
    subscription_id: Option<String>,
    /// The subscription to resume. It is dropped if the pool does not, or else at the first job.
    earlier: Option<Subscription>,
    /// This field and the next apply to the next job. The difficulty is unknown until the pool names one.
    extranonce: Option<Extranonce>,
    difficulty: Option<Difficulty>,
    /// A job that came before the extranonce did.
    early: Option<Notify>,
    live: LiveJobs,
    is_resumed: bool,
    submissions: Submissions,
    /// When the pool's time to say something runs out.
    patience: Instant,
    lines: VecDeque<String>,
    events: VecDeque<Event>,
}

impl<'c> Session<'c> {
    pub fn new(
        config: &'c Config,
        address: Address,
        bare: bool,
        earlier: Option<Subscription>,
        now: Instant,
    ) -> Self {
        let mut session = Self {
            config,
            address,
            phase: Phase::Subscribing { bare },
            subscription_id: None,
            earlier,
            extranonce: None,
            difficulty: None,
            early: None,
            live: LiveJobs::default(),
            is_resumed: false,
            submissions: Submissions::new(FIRST_SHARE),
            patience: now + LOGIN_LIMIT.min(config.options.silence_limit),
            lines: VecDeque::new(),
            events: VecDeque::new(),
        };
        session.subscribe(bare);
        session
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// What a later session may try to resume.
    pub fn subscription(&self) -> Option<Subscription> {
        Some(Subscription {
            id: self.subscription_id.clone()?,
            extranonce: self.extranonce.clone()?,
            jobs: self.earlier.as_ref().map_or(&self.live, |earlier| &earlier.jobs).clone(),
        })
    }

    /// The next line to send, with its newline.
    pub fn poll_line(&mut self) -> Option<String> {
        self.lines.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Whether the pool has let us in and sent a job. Until then, no share can be judged fit to send.
    pub fn is_mining(&self) -> bool {
        self.phase == Phase::Mining && self.live.newest().is_some()
    }

    /// Whether the pool has answered enough shares for another to be sent.
    pub fn has_room(&self, now: Instant) -> bool {
        self.submissions.has_room(now)
    }

    pub fn handle_tick(&mut self, now: Instant) -> Result<(), End> {
        let expired = self.submissions.expire(now);
        self.events.extend(
            expired.into_iter().map(|receipt| Event::Verdict(receipt, Verdict::Unanswered)),
        );
        if self.submissions.is_hopeless(now) {
            return Err(End::Broken("the pool has stopped answering shares".into()));
        }
        self.events.extend(self.submissions.poll_stall(now).then_some(Event::Stalled));
        if now < self.patience {
            return Ok(());
        }
        Err(End::Broken(match self.phase {
            Phase::Mining => format!(
                "the pool was silent for {} s",
                self.config.options.silence_limit.as_secs_f64()
            ),
            _ => "no Stratum login came in time; is the port right, and does it take TLS or not?"
                .into(),
        }))
    }

    /// Gives up on the shares that still wait for an answer.
    pub fn handle_close(&mut self) {
        self.events.extend(
            self.submissions.drain().map(|receipt| Event::Verdict(receipt, Verdict::Unanswered)),
        );
    }

    pub fn handle_share(&mut self, share: &Share, now: Instant) {
        let Some((job, difficulty)) = self.live.taking(share) else {
            return self.events.push_back(Event::Verdict(Receipt::of(share), Verdict::Discarded));
        };
        let receipt = Receipt { difficulty, target: difficulty.target(), ..Receipt::of(share) };
        let [time, nonce] = [job.template.time, share.nonce].map(|word| format!("{word:08x}"));
        let params =
            json!([self.config.user, job.id, hex::encode(&share.extranonce2), time, nonce]);
        let id = self.submissions.add(receipt, now);
        self.request(id, "mining.submit", params);
    }

    pub fn handle_line(&mut self, line: &[u8], now: Instant) -> Result<(), End> {
        let line = String::from_utf8_lossy(line);
        if line.trim().is_empty() {
            return Ok(());
        }
        match message::decode(&line) {
            Ok(Message::Call { id, call }) => self.handle_call(id, call)?,
            Ok(Message::Reply { id, result }) => self.handle_reply(id, result, now)?,
            // Every later share would be wrong without the new extranonce.
            Err(what @ (Malformed::Extranonce1 | Malformed::Extranonce2Size)) => {
                return Err(broken_by(&what));
            }
            Err(Malformed::Json) if self.phase != Phase::Mining && line.starts_with("HTTP/") => {
                return Err(End::Broken(
                    "it speaks HTTP, not Stratum. To mine solo on a node, give --coinbase-addr"
                        .into(),
                ));
            }
            Err(Malformed::Json) => {
                let start: String = self.safe(&line).chars().take(60).collect();
                self.notice(format!("ignored {}: {start}", Malformed::Json));
                return Ok(());
            }
            Err(what) => self.notice(format!("ignored {what}")),
        }
        if self.phase == Phase::Mining {
            self.patience = now + self.config.options.silence_limit;
        }
        Ok(())
    }

    fn handle_call(&mut self, id: Value, call: Call) -> Result<(), End> {
        let redirects = self.config.options.redirects;
        match call {
            Call::Notify(notify) => self.handle_notify(notify),
            Call::SetDifficulty(difficulty) => self.handle_difficulty(difficulty),
            Call::SetExtranonce(extranonce) => self.extranonce = Some(extranonce),
            Call::Reconnect { .. } if redirects == Redirects::Nowhere => {
                self.notice("refused to reconnect, as --no-redirect says".into())
            }
            Call::Reconnect { host, port, wait } => {
                let port = port.map_or(self.address.port, u16::from);
                match Address::new(host.as_ref().unwrap_or(&self.address.host), port) {
                    Ok(address)
                        if redirects == Redirects::Anywhere
                            || address.host == self.address.host =>
                    {
                        return Err(End::Redirect { address, wait });
                    }
                    Ok(address) => self.notice(format!(
                        "refused to move to another host, {} (--allow-redirect allows it)",
                        self.safe(&address.to_string())
                    )),
                    Err(error) => self.notice(format!("ignored a request to reconnect: {error}")),
                }
            }
            Call::ShowMessage(text) => self.notice(format!("it says: {}", self.safe(&text))),
            _ if id.is_null() => {}
            Call::GetVersion => self.send(&json!({ "id": id, "result": AGENT, "error": null })),
            Call::Ping => self.send(&json!({ "id": id, "result": "pong", "error": null })),
            Call::Unknown => self.send(
                &json!({ "id": id, "result": null, "error": [20, "Unsupported method", null] }),
            ),
        }
        Ok(())
    }

    fn handle_notify(&mut self, notify: Notify) {
        let Some(extranonce) = self.extranonce.clone() else {
            self.early = Some(notify);
            return;
        };
        // A pool calls the first job of a connection clean, though once it has resumed it still knows
        // the earlier jobs on the same block.
        if let Some(earlier) = self.earlier.take() {
            self.live = earlier.jobs;
            self.live.keep_on(notify.template.previous_block);
            self.live.raise_to(self.scaled_difficulty());
        } else if notify.clean {
            self.live.clear();
        }
        self.adopt(Job::new(notify.id, notify.template, extranonce, self.scaled_difficulty()));
    }

    /// A lower difficulty applies from the next job. A higher one applies at once, as Miningcore
    /// enforces it, and so does the first, which replaces our guess.
    fn handle_difficulty(&mut self, difficulty: Difficulty) {
        let was_guessed = self.difficulty.replace(difficulty).is_none();
        let scaled = self.scaled_difficulty();
        self.live.raise_to(scaled);
        self.earlier.iter_mut().for_each(|earlier| earlier.jobs.raise_to(scaled));
        if let Some(job) = self.live.newest().filter(|job| was_guessed || job.difficulty < scaled) {
            let (template, extranonce) = (job.template.clone(), job.extranonce.clone());
            self.adopt(Job::new(job.id.clone(), template, extranonce, scaled));
        }
    }

    fn scaled_difficulty(&self) -> Difficulty {
        let scaled =
            self.difficulty.unwrap_or(Difficulty::ONE).get() * self.config.options.diff_multiplier;
        Difficulty::new(scaled.clamp(f64::MIN_POSITIVE, f64::MAX)).expect("it was clamped")
    }

    fn adopt(&mut self, job: Job) {
        self.live.add(job);
        self.announce_job();
    }

    /// Work starts only after the login, so that no share is sent before it.
    fn announce_job(&mut self) {
        let newest = self.live.newest().filter(|_| self.phase == Phase::Mining);
        self.events.extend(newest.cloned().map(Event::Job));
    }

    fn handle_reply(
        &mut self,
        id: Option<u64>,
        result: Result<Value, Refusal>,
        now: Instant,
    ) -> Result<(), End> {
        match (self.phase, id, result) {
            (Phase::Subscribing { .. }, Some(SUBSCRIBE), Ok(Value::Null)) => {
                return self.handle_reply(id, Err(Refusal::default()), now);
            }
            (Phase::Subscribing { .. }, Some(SUBSCRIBE), Ok(result)) => {
                let extranonce =
                    message::extranonce(&result[1], &result[2]).map_err(|what| broken_by(&what))?;
                self.subscription_id = message::subscription_id(&result[0]);
                self.earlier.take_if(|earlier| {
                    earlier.extranonce != extranonce
                        || self.subscription_id.as_ref() != Some(&earlier.id)
                });
                self.is_resumed = self.earlier.is_some();
                self.extranonce = Some(extranonce);
                self.phase = Phase::Authorizing;
                self.request(
                    AUTHORIZE,
                    "mining.authorize",
                    json!([self.config.user, self.config.password]),
                );
                self.early.take().into_iter().for_each(|notify| self.handle_notify(notify));
            }
            (Phase::Subscribing { bare: false }, Some(SUBSCRIBE), Err(_)) => self.subscribe(true),
            (Phase::Subscribing { bare: true }, Some(SUBSCRIBE), Err(refusal)) => {
                return Err(End::Broken(format!(
                    "the pool refused the subscription{}",
                    self.aside(&refusal)
                )));
            }
            // p2pool says `null` where others say `true`.
            (Phase::Authorizing, Some(AUTHORIZE), Ok(_)) => self.handle_login(),
            (Phase::Authorizing, Some(AUTHORIZE), Err(refusal)) if refusal.blames_the_login() => {
                return Err(End::Refused(self.aside(&refusal)));
            }
            (Phase::Authorizing, Some(AUTHORIZE), Err(refusal)) => {
                let aside = self.aside(&refusal);
                return Err(End::Broken(format!("the pool did not let the miner in{aside}")));
            }
            (_, Some(id), result) => {
                if let Some((receipt, sent)) = self.submissions.remove(id) {
                    self.events
                        .push_back(Event::Verdict(receipt, self.verdict(result, now - sent)));
                }
            }
            (_, None, Err(refusal)) if !refusal.text.is_empty() => {
                self.notice(format!("it reports an error{}", self.aside(&refusal)));
            }
            (_, None, _) => {}
        }
        Ok(())
    }

    /// Neither of the optional requests is waited for, since many pools never answer them.
    fn handle_login(&mut self) {
        self.phase = Phase::Mining;
        let (address, user) = (&self.address, text::printable(&self.config.user));
        let resumed = if self.is_resumed { ", with the subscription resumed" } else { "" };
        self.events.push_back(Event::Connected(format!("{address}: logged in as {user}{resumed}")));
        if self.config.extranonce_subscribe {
            self.request(EXTRANONCE_SUBSCRIBE, "mining.extranonce.subscribe", json!([]));
        }
        if let Some(difficulty) = self.config.options.suggest_difficulty {
            self.request(
                SUGGEST_DIFFICULTY,
                "mining.suggest_difficulty",
                json!([difficulty.get()]),
            );
        }
        self.announce_job();
    }

    fn verdict(&self, result: Result<Value, Refusal>, after: Duration) -> Verdict {
        let refusal = match result {
            Ok(result) if result == true => return Verdict::Accepted { after },
            Ok(Value::Null) => Refusal::default(),
            Ok(result) => Refusal { text: result.to_string(), ..Refusal::default() },
            Err(refusal) => refusal,
        };
        let reason = Some(self.safe(&refusal.text)).filter(|text| !text.is_empty());
        let reason = reason
            .or(refusal.code.map(|code| format!("error {code}")))
            .unwrap_or("no reason given".into());
        if refusal.is_stale() {
            return Verdict::Stale { reason };
        }
        Verdict::Rejected { reason, for_low_difficulty: refusal.is_for_low_difficulty() }
    }

    /// The pool's text, fit to be shown. A pool may echo the password.
    fn safe(&self, text: &str) -> String {
        secret::masked(text, &[&self.config.password])
    }

    fn aside(&self, refusal: &Refusal) -> String {
        if refusal.text.is_empty() {
            String::new()
        } else {
            format!(" (it says: {})", self.safe(&refusal.text))
        }
    }

    fn notice(&mut self, notice: String) {
        self.events.push_back(Event::Notice(notice));
    }

    fn subscribe(&mut self, bare: bool) {
        self.phase = Phase::Subscribing { bare };
        let params = [AGENT].into_iter().chain(self.earlier.as_ref().map(|earlier| &*earlier.id));
        self.request(SUBSCRIBE, "mining.subscribe", params.filter(|_| !bare).collect());
    }

    fn request(&mut self, id: u64, method: &str, params: Value) {
        self.send(&json!({ "id": id, "method": method, "params": params }));
    }

    fn send(&mut self, message: &Value) {
        self.lines.push_back(format!("{message}\n"));
    }
}

fn broken_by(what: &Malformed) -> End {
    End::Broken(format!("the pool sent {what}"))
}
