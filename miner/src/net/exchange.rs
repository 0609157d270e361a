//! Runs sessions with an exchange over TCP, one after another, with back-off between them.

use super::command::ClientCommand;
use super::connect::{Stream, connect, in_time};
use super::tls::Trust;
use crate::output::traffic::{self, Direction};
use adit_common::text;
use adit_protocol::backoff::Backoff;
use adit_protocol::event::Event;
use adit_protocol::exchange::Config;
use adit_protocol::exchange::packet::Packet;
use adit_protocol::exchange::session::{Event as SessionEvent, Session};
use anyhow::{Context, Result, ensure};
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time;

const RECONNECT_DELAY: Duration = Duration::from_millis(100);

/// Plays on the exchange until it is given up or the client is stopped.
pub async fn run(
    config: &Config,
    trust: &Trust,
    mut commands: UnboundedReceiver<ClientCommand>,
    report: impl Fn(Event),
) {
    loop {
        let command = tokio::select! {
            biased;
            command = commands.recv() => command,
            why = play(config, trust, &report) => return report(Event::GaveUp(why)),
        };
        match command {
            Some(ClientCommand::Reconnect) => {
                let why = format!("{}: it has begun no round for a long time", config.address);
                report(Event::Lost { why, retry_in: RECONNECT_DELAY, may_resume: false });
                time::sleep(RECONNECT_DELAY).await;
            }
            Some(ClientCommand::Submit(_)) => unreachable!("a round has no shares"),
            Some(ClientCommand::Stop) | None => return,
        }
    }
}

/// Plays for as long as that is possible, and then returns why it is not.
async fn play(config: &Config, trust: &Trust, report: &impl Fn(Event)) -> String {
    let (Config { address, name, .. }, mut backoff) = (config, Backoff::default());
    loop {
        let Err(end) = converse(config, trust, |event| {
            report(match event {
                SessionEvent::Joined { exchange, round_trip } => {
                    let trip = text::span(round_trip.as_secs_f64());
                    Event::Connected(format!(
                        "{address} ({exchange}): joined as {name}, round trip {trip}"
                    ))
                }
                SessionEvent::Begun(round) => Event::RoundBegun(round),
                SessionEvent::Ended(ending) => {
                    backoff = Backoff::default();
                    Event::RoundEnded(ending)
                }
            });
        })
        .await;
        let why = format!("{address}: {end:#}");
        if backoff.is_spent(config.retries) {
            return format!("{why}; giving up, as --retries says");
        }
        let retry_in = backoff.fail();
        report(Event::Lost { why, retry_in, may_resume: false });
        time::sleep(retry_in).await;
    }
}

async fn converse(
    config: &Config,
    trust: &Trust,
    mut report: impl FnMut(SessionEvent),
) -> Result<Infallible> {
    let mut stream =
        connect(&config.address, &config.transport, trust).await.context("cannot connect")?;
    let (mut session, mut received) = (Session::new(&config.name, Instant::now()), Vec::new());
    loop {
        if let Some(packet) = session.poll_packet() {
            traffic::packet(Direction::To, &config.address, &packet);
            write_packet(&mut stream, &packet).await?;
        }
        tokio::select! {
            packet = read_packet(&mut stream, &mut received) => {
                let packet = packet?;
                traffic::packet(Direction::From, &config.address, &packet);
                session.handle_packet(packet, Instant::now())?.map(&mut report);
            }
            () = time::sleep_until(session.poll_tick(Instant::now()).into()) => {
                session.handle_tick(Instant::now())?;
            }
        }
        // A flood of rounds must not keep signals waiting.
        tokio::task::yield_now().await;
    }
}

/// The next packet. If this is cancelled, `received` keeps what has come so far for the next call.
async fn read_packet(stream: &mut impl Stream, received: &mut Vec<u8>) -> Result<Packet> {
    loop {
        if let Some(packet) = Packet::decode(received)? {
            return Ok(packet);
        }
        received.reserve(1 << 12);
        ensure!(stream.read_buf(received).await? > 0, "it closed the connection");
    }
}

async fn write_packet(stream: &mut impl Stream, packet: &Packet) -> Result<()> {
    let frame = packet.encode(fastrand::u32(1..));
    Ok(in_time(async { stream.write_all(&frame).await.and(stream.flush().await) }).await?)
}
