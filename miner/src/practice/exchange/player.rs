//! The conversation with each player, within the exchange's limits.

use super::game::{self, Bid, Deal, Seat};
use super::ledger::SharedLedger;
use super::round::Rules;
use crate::output::traffic::{self, Direction};
use crate::practice::listener::{self, LOGIN_LIMIT};
use adit_protocol::exchange::packet::{Packet, Submission};
use adit_protocol::exchange::session::wall_clock;
use anyhow::{Context, Result, bail, ensure};
use num_bigint::BigUint;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

const MAX_PLAYERS: usize = 256;
const MAX_NAME_BYTES: usize = 100;
/// A frame may have this many bytes, besides those of a bid's indices.
const MAX_FRAME: usize = 8 << 10;
/// A player whose bid is this late is dropped. The round does not wait for it.
const MAX_LATENESS: Duration = Duration::from_secs(30);

struct Player {
    stream: TcpStream,
    peer: SocketAddr,
    received: Vec<u8>,
    /// Its name, once it has joined under it.
    name: Option<String>,
    rules: Rules,
    lobby: mpsc::UnboundedSender<Seat>,
    ledger: SharedLedger,
}

fn frame(packet: &Packet) -> Vec<u8> {
    packet.encode(fastrand::u32(1..))
}

pub async fn serve(listener: TcpListener, rules: Rules, ledger: SharedLedger) -> Infallible {
    let (lobby, seats) = mpsc::unbounded_channel();
    let full = frame(&Packet::ServerError { message: "the exchange is full".into() });
    let players = listener::accept_all(listener, MAX_PLAYERS, &full, |stream, peer| {
        let (rules, lobby, ledger) = (rules.clone(), lobby.clone(), ledger.clone());
        Player { stream, peer, received: Vec::new(), name: None, rules, lobby, ledger }.attend()
    });
    tokio::join!(players, game::hold_rounds(&rules, seats, &ledger)).0
}

impl Player {
    async fn attend(mut self) {
        let Err(why) = self.play().await;
        {
            let mut ledger = self.ledger.lock();
            self.name.iter().for_each(|name| ledger.record(name).is_present = false);
            ledger.tell(format_args!(
                "{} ({}) has left: {why}",
                self.peer,
                self.name.as_deref().unwrap_or("no name")
            ));
        }
        // The player may have left already.
        let _ = self.send(&Packet::ServerError { message: why.to_string() }).await;
    }

    /// In the demo, the player's side of the same traffic is shown.
    fn dump(&self, direction: Direction, packet: &Packet) {
        if self.ledger.lock().is_logging {
            traffic::packet(direction, self.peer, packet);
        }
    }

    async fn send(&mut self, packet: &Packet) -> Result<()> {
        self.dump(Direction::To, packet);
        Ok(listener::write(&mut self.stream, &frame(packet)).await?)
    }

    async fn receive(&mut self) -> Result<Packet> {
        let limit = MAX_FRAME.saturating_add(self.rules.max_indices as usize * 4);
        loop {
            ensure!(
                !self.received.starts_with(b"{"),
                "it speaks Stratum, and this is a Bitecoin exchange"
            );
            let length =
                self.received.first_chunk().map_or(0, |&length| u64::from_be_bytes(length));
            ensure!(length <= limit as u64, "it sent a frame of over {limit} bytes");
            if let Some(packet) = Packet::decode(&mut self.received)? {
                self.dump(Direction::From, &packet);
                return Ok(packet);
            }
            self.received.reserve(1 << 10);
            ensure!(
                self.stream.read_buf(&mut self.received).await? > 0,
                "it closed the connection"
            );
        }
    }

    async fn join(&mut self) -> Result<String> {
        let greeting = timeout(LOGIN_LIMIT, self.receive())
            .await
            .context("it sent no greeting within a minute")?;
        let Packet::ClientBeginConnect { client_id: name, .. } = greeting? else {
            bail!("expected a greeting")
        };
        let is_allowed =
            name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        ensure!(is_allowed, "a name is up to {MAX_NAME_BYTES} printable ASCII characters");
        {
            let mut ledger = self.ledger.lock();
            let is_taken = std::mem::replace(&mut ledger.record(&name).is_present, true);
            ensure!(!is_taken, "another player has the name {name}");
            ledger.tell(format_args!("{} has joined as {name}", self.peer));
        }
        self.name = Some(name.clone());
        let (server_id, exchange_id) = ("adit".into(), "practice".into());
        self.send(&Packet::ServerCompleteConnect { protocol_version: 0, server_id, exchange_id })
            .await?;
        Ok(name)
    }

    fn take_seat(&self) -> oneshot::Receiver<Deal> {
        let (seat, deal) = oneshot::channel();
        let _ = self.lobby.send(seat);
        deal
    }

    async fn play(&mut self) -> Result<Infallible> {
        let name = self.join().await?;
        let mut next_deal = self.take_seat();
        loop {
            let deal = next_deal.await?;
            let (round_id, submission) = (deal.round.id, self.ask_for_bid(&deal, &name).await?);
            let ((outcome, result), (next_seat, seated)) = (oneshot::channel(), oneshot::channel());
            if submission.time_received <= deal.deadline {
                let _ = deal.bids.send(Bid { submission: submission.clone(), outcome, next_seat });
            } else {
                drop(outcome);
            }
            drop(deal.bids);
            let (winner, submissions) = match result.await {
                Ok(outcome) => {
                    next_deal = seated;
                    (outcome.winner.clone(), outcome.submissions.clone())
                }
                // The round has gone on without this bid. Its time of receipt tells the player so.
                Err(_) => {
                    self.ledger.lock().record(&name).late += 1;
                    next_deal = self.take_seat();
                    (deal.winner.get().unwrap_or(&submission).clone(), vec![submission])
                }
            };
            self.send(&Packet::ServerCompleteRound { round_id, winner, submissions }).await?;
        }
    }

    /// Fails unless the bid is right.
    async fn ask_for_bid(
        &mut self,
        Deal { round, deadline, .. }: &Deal,
        name: &str,
    ) -> Result<Submission> {
        self.send(&round.packet()).await?;
        self.send(&Packet::ServerRequestBid {
            time_request: wall_clock(),
            time_deadline: *deadline,
        })
        .await?;
        let bid = timeout(self.rules.length + MAX_LATENESS, self.receive())
            .await
            .context("it sent no bid")?;
        let Packet::ClientSendBid { indices, proof, time_sent, .. } = bid? else {
            bail!("expected a bid")
        };
        let (time_received, round, checked) = (wall_clock(), Arc::clone(round), indices.clone());
        // On this thread, the check would make the bids behind it late.
        let verdict = tokio::task::spawn_blocking(move || {
            round.check(&checked, &BigUint::from_slice(&proof))
        })
        .await?;
        let mut ledger = self.ledger.lock();
        verdict.inspect_err(|_| ledger.wrong += 1)?;
        ledger.right += 1;
        Ok(Submission { client_id: name.into(), indices, proof, time_sent, time_received })
    }
}
