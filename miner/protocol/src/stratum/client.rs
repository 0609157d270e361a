//! One session after another, with back-off between them, as a state machine. It holds the shares that
//! cannot be sent yet, so it takes each one at once whatever the pool does.

use super::config::Config;
use super::session::{End, Phase, Session, Subscription};
use crate::backoff::Backoff;
use crate::event::{Event, Receipt, Verdict};
use crate::job::Share;
use crate::url::Address;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How many shares are held while the pool is slow or away, and for how long.
const MAX_HELD: usize = 256;
const HELD_FOR: Duration = Duration::from_secs(120);
/// With this many held, the pool counts as congested.
const CONGESTED: usize = MAX_HELD / 2;
/// Once a pool has hung up on this many subscriptions that carry the miner's name, the name is left out.
const MAX_NAMED_HANG_UPS: u32 = 3;
/// A connection that was logged in for this long was a success, and the back-off starts again.
const STEADY: Duration = Duration::from_secs(30);

pub enum Action {
    /// It is answered with [`Client::handle_connected`] or [`Client::handle_broken`].
    Connect(Address),
    /// A line, with its newline.
    Send(String),
    Close,
}

enum State<'c> {
    Waiting { until: Instant },
    Connecting,
    Open { session: Box<Session<'c>>, since: Instant },
    GaveUp,
}

pub struct Client<'c> {
    config: &'c Config,
    /// Where the connection goes, which after a redirection is not the configured place.
    address: Address,
    state: State<'c>,
    /// Whether to subscribe without naming the miner.
    bare: bool,
    /// How many subscriptions that named the miner the pool has hung up on since it last took one.
    named_hang_ups: u32,
    has_logged_in: bool,
    backoff: Backoff,
    /// What the next session at `address` may try to resume.
    subscription: Option<Subscription>,
    /// The held shares, each with its receipt and when it was found. The next to go is first.
    held: VecDeque<(Share, Receipt, Instant)>,
    must_close: bool,
    was_congested: bool,
    events: VecDeque<Event>,
}

impl<'c> Client<'c> {
    pub fn new(config: &'c Config, now: Instant) -> Self {
        Self {
            config,
            address: config.address.clone(),
            state: State::Waiting { until: now },
            bare: false,
            named_hang_ups: 0,
            has_logged_in: false,
            backoff: Backoff::default(),
            subscription: None,
            held: VecDeque::new(),
            must_close: false,
            was_congested: false,
            events: VecDeque::new(),
        }
    }

    pub fn has_given_up(&self) -> bool {
        matches!(self.state, State::GaveUp)
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<Action> {
        if std::mem::take(&mut self.must_close) {
            return Some(Action::Close);
        }
        match &mut self.state {
            State::Waiting { until } if now >= *until => {
                self.state = State::Connecting;
                Some(Action::Connect(self.address.clone()))
            }
            State::Open { session, .. } => loop {
                if let Some(line) = session.poll_line() {
                    return Some(Action::Send(line));
                }
                if !session.is_mining() || !session.has_room(now) {
                    return None;
                }
                match self.held.pop_front()? {
                    (share, _, found) if now < found + HELD_FOR => {
                        session.handle_share(&share, now)
                    }
                    (_, receipt, _) => {
                        self.events.push_back(Event::Verdict(receipt, Verdict::Discarded))
                    }
                }
            },
            _ => None,
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.collect_events();
        let is_congested = self.is_mining() && self.held.len() >= CONGESTED;
        if std::mem::replace(&mut self.was_congested, is_congested) != is_congested {
            self.events.push_back(Event::Congested(is_congested));
        }
        self.events.pop_front()
    }

    fn is_mining(&self) -> bool {
        matches!(&self.state, State::Open { session, .. } if session.is_mining())
    }

    pub fn handle_connected(&mut self, now: Instant) {
        let (address, earlier) = (self.address.clone(), self.subscription.clone());
        let session = Box::new(Session::new(self.config, address, self.bare, earlier, now));
        self.state = State::Open { session, since: now };
    }

    /// The connection could not be made, has failed, or is to be given up.
    pub fn handle_broken(&mut self, why: String, now: Instant) {
        if matches!(self.state, State::Connecting | State::Open { .. }) {
            self.end(End::Broken(why), now);
        }
    }

    pub fn handle_line(&mut self, line: &[u8], now: Instant) {
        if let State::Open { session, .. } = &mut self.state
            && let Err(end) = session.handle_line(line, now)
        {
            self.end(end, now);
        }
    }

    pub fn handle_tick(&mut self, now: Instant) {
        if let State::Open { session, .. } = &mut self.state
            && let Err(end) = session.handle_tick(now)
        {
            self.end(end, now);
        }
    }

    /// A share that is a whole block goes first, and is the last to be dropped.
    pub fn handle_share(&mut self, share: Share, now: Instant) {
        let receipt = Receipt::of(&share);
        if receipt.meets_block_target {
            self.held.push_front((share, receipt, now));
        } else {
            self.held.push_back((share, receipt, now));
        }
        if !self.is_mining() && self.subscription.is_none() {
            self.discard_held();
        } else if self.held.len() > MAX_HELD {
            let oldest = self.held.iter().position(|(_, receipt, _)| !receipt.meets_block_target);
            let dropped = self.held.remove(oldest.unwrap_or(MAX_HELD));
            self.events
                .extend(dropped.map(|(_, receipt, _)| Event::Verdict(receipt, Verdict::Discarded)));
        }
    }

    fn discard_held(&mut self) {
        let receipts = self.held.drain(..).map(|(_, receipt, _)| receipt);
        self.events.extend(receipts.map(|receipt| Event::Verdict(receipt, Verdict::Discarded)));
    }

    fn collect_events(&mut self) {
        let State::Open { session, .. } = &mut self.state else { return };
        while let Some(event) = session.poll_event() {
            match event {
                Event::Connected(_) => self.has_logged_in = true,
                Event::Verdict(_, Verdict::Accepted { .. }) => self.backoff = Backoff::default(),
                _ => {}
            }
            self.events.push_back(event);
        }
    }

    fn close_session(&mut self, now: Instant) {
        let State::Open { session, since } = &mut self.state else { return };
        session.handle_close();
        if let Phase::Subscribing { .. } = session.phase() {
            // Some pools hang up on a subscription that they dislike, so the other kind is next.
            self.named_hang_ups += u32::from(!self.bare);
            self.bare = !self.bare;
        } else {
            // Only a subscription that names the miner can resume, and one hang-up may be a restart.
            self.named_hang_ups *= u32::from(self.bare);
            self.bare = self.named_hang_ups >= MAX_NAMED_HANG_UPS;
            self.subscription = session.subscription();
        }
        if session.phase() == Phase::Mining && now >= *since + STEADY {
            self.backoff = Backoff::default();
        }
        self.collect_events();
    }

    fn end(&mut self, end: End, now: Instant) {
        self.close_session(now);
        self.must_close = true;
        let why = format!("{}: {end}", self.address);
        let (next, wait) = match end {
            End::Redirect { address, wait } => (address, wait),
            // A login that has worked may be refused for a while, say when the pool restarts.
            End::Refused(_) if !self.has_logged_in => return self.give_up(why),
            _ if self.backoff.is_spent(self.config.options.retries) => {
                return self.give_up(format!("{why}; giving up, as --retries says"));
            }
            _ => (self.config.address.clone(), Duration::ZERO),
        };
        // A subscription means nothing to another server.
        if std::mem::replace(&mut self.address, next) != self.address {
            self.subscription = None;
        }
        let (retry_in, may_resume) = (self.backoff.fail().max(wait), self.subscription.is_some());
        if !may_resume {
            self.discard_held();
        }
        self.state = State::Waiting { until: now + retry_in };
        self.events.push_back(Event::Lost { why, retry_in, may_resume });
    }

    fn give_up(&mut self, why: String) {
        self.discard_held();
        self.state = State::GaveUp;
        self.events.push_back(Event::GaveUp(why));
    }
}
