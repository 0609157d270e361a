//! One connection to an exchange: packets 2 and 3, and then 4, 5, 6 and 7 for ever.
//!
//! The two clocks are never compared. The exchange says how long the round is, and the bid goes out
//! that long after its request came, less a margin for the way there and back.

use super::packet::{Packet, Submission};
use crate::puzzle::{Bid, Hash, MAX_STEPS, Puzzle};
use crate::round::{Arrival, Ending, Round};
use adit_common::text::{self, printable};
use adit_common::u256::{U256, U256Ext};
use anyhow::{Context, Result, bail, ensure};
use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// The margin is this plus 1.5 times the longest recent round trip. The original server sends a
/// packet in pieces, which TCP may hold up for 40 ms without warning.
const MIN_MARGIN: Duration = Duration::from_millis(50);
const REMEMBERED_TRIPS: usize = 8;
const GREETING_LIMIT: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(600);
/// How often a round looks whether its proof has become zero.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub fn wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

/// What happens at the exchange. All its text is safe to show.
#[derive(Debug)]
pub enum Event {
    Joined { exchange: String, round_trip: Duration },
    Begun(Arc<Round>),
    Ended(Box<Ending>),
}

pub struct Session<'n> {
    name: &'n str,
    state: State,
    /// When the state began.
    since: Instant,
    round_trips: VecDeque<Duration>,
    outbox: Option<Packet>,
}

enum State {
    Greeting,
    Between,
    Begun(OpenRound),
    Asked { round: OpenRound, request: Request, send_at: Instant },
    Answered { round: OpenRound, request: Request, bid: Bid, after: Duration },
}

/// Dropping this closes the shared round, which stops its solvers.
struct OpenRound {
    id: u64,
    shared: Arc<Round>,
}

impl Drop for OpenRound {
    fn drop(&mut self) {
        self.shared.close();
    }
}

/// The times of a request for a bid, by the exchange's clock.
#[derive(Clone, Copy)]
struct Request {
    made: u64,
    deadline: u64,
}

impl<'n> Session<'n> {
    pub fn new(name: &'n str, now: Instant) -> Self {
        let miner_id = concat!("adit/", env!("CARGO_PKG_VERSION")).into();
        let outbox = Some(Packet::ClientBeginConnect { client_id: name.into(), miner_id });
        Self { name, state: State::Greeting, since: now, round_trips: VecDeque::new(), outbox }
    }

    pub fn poll_packet(&mut self) -> Option<Packet> {
        self.outbox.take()
    }

    /// When [`Self::handle_tick`] is next due.
    pub fn poll_tick(&self, now: Instant) -> Instant {
        match self.state {
            State::Greeting => self.since + GREETING_LIMIT,
            State::Asked { send_at, .. } => send_at.min(now + POLL_INTERVAL),
            _ => self.since + SILENCE_LIMIT,
        }
    }

    pub fn handle_tick(&mut self, now: Instant) -> Result<()> {
        let waited = now - self.since;
        self.state = match std::mem::replace(&mut self.state, State::Between) {
            State::Asked { round, request, send_at }
                if now >= send_at || round.shared.score() == 256 =>
            {
                round.shared.close();
                let bid = round.shared.best();
                let (round_id, indices, proof) =
                    (round.id, bid.indices().into(), bid.proof().limbs());
                self.outbox = Some(Packet::ClientSendBid {
                    round_id,
                    indices,
                    proof,
                    time_sent: wall_clock(),
                });
                self.since = now;
                State::Answered { round, request, bid, after: waited }
            }
            state => state,
        };
        ensure!(
            self.poll_tick(now) > now,
            "it said nothing for {}",
            text::span(waited.as_secs_f64())
        );
        Ok(())
    }

    pub fn handle_packet(&mut self, packet: Packet, now: Instant) -> Result<Option<Event>> {
        let waited = now - std::mem::replace(&mut self.since, now);
        let (state, event) = match (std::mem::replace(&mut self.state, State::Between), packet) {
            (_, Packet::ServerError { message }) => {
                bail!("it sent the error \"{}\"", printable(&message))
            }
            (
                State::Greeting,
                Packet::ServerCompleteConnect { protocol_version, exchange_id, .. },
            ) => {
                ensure!(
                    protocol_version == 0,
                    "it speaks version {protocol_version} of the protocol, not 0"
                );
                self.round_trips.push_front(waited);
                (
                    State::Between,
                    Some(Event::Joined { exchange: printable(&exchange_id), round_trip: waited }),
                )
            }
            (
                State::Between,
                Packet::ServerBeginRound {
                    round_id,
                    salt,
                    chain_data,
                    max_indices,
                    multiplier,
                    steps,
                },
            ) => {
                ensure!(
                    steps <= MAX_STEPS,
                    "it asked for {steps} steps, and the limit is {MAX_STEPS}"
                );
                let max_indices =
                    NonZeroU32::new(max_indices).context("it allowed no index at all")?;
                let hash = Hash { multiplier, ..Hash::new(round_id, salt, &chain_data, 0, steps) };
                let shared = Arc::new(Round::new(Puzzle { hash, max_indices }));
                (
                    State::Begun(OpenRound { id: round_id, shared: Arc::clone(&shared) }),
                    Some(Event::Begun(shared)),
                )
            }
            (
                State::Begun(round),
                Packet::ServerRequestBid { time_request: made, time_deadline: deadline },
            ) => {
                let length = Duration::from_nanos(deadline.saturating_sub(made)).min(SILENCE_LIMIT);
                let send_at = now + length.saturating_sub(self.margin());
                round.shared.set_deadline(send_at);
                (State::Asked { round, request: Request { made, deadline }, send_at }, None)
            }
            (
                State::Answered { round, request, bid, after },
                Packet::ServerCompleteRound { winner, submissions, .. },
            ) => {
                let is_ours = |submission: &Submission| submission.client_id == self.name;
                let received = submissions
                    .iter()
                    .find(|listed| is_ours(listed))
                    .map(|ours| ours.time_received);
                let ending = Ending {
                    round_id: round.id,
                    puzzle: round.shared.puzzle,
                    bid,
                    has_won: is_ours(&winner),
                    arrival: self.arrival(request, received, after),
                    winner: printable(&winner.client_id),
                    winning_proof: U256::from_limbs(winner.proof),
                };
                (State::Between, Some(Event::Ended(Box::new(ending))))
            }
            (_, packet) => bail!("it sent {} out of turn", packet.name()),
        };
        self.state = state;
        Ok(event)
    }

    fn margin(&self) -> Duration {
        MIN_MARGIN + self.round_trips.iter().max().map_or(Duration::ZERO, |&trip| trip * 3 / 2)
    }

    /// Also learns the round trip: the time from request to receipt, less the time that it was `held`.
    fn arrival(&mut self, request: Request, received: Option<u64>, held: Duration) -> Arrival {
        let trip = received.map_or(self.margin(), |received| {
            Duration::from_nanos(received.saturating_sub(request.made)).saturating_sub(held)
        });
        self.round_trips.truncate(REMEMBERED_TRIPS - 1);
        self.round_trips.push_front(trip.min(GREETING_LIMIT));
        match received
            .map(|received| (received, Duration::from_nanos(received.abs_diff(request.deadline))))
        {
            Some((received, by)) if received <= request.deadline => Arrival::Early(by),
            Some((_, by)) => Arrival::Late(by),
            None => Arrival::Missing,
        }
    }
}

#[cfg(test)]
mod tests;
