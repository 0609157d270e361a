//! Runs sessions over TCP, one after another, with back-off between them.

use super::connect::{Stream, connect, in_time};
use super::tls::Trust;
use adit_protocol::backoff::Backoff;
use adit_protocol::exchange::Config;
use adit_protocol::exchange::packet::Packet;
use adit_protocol::exchange::session::{Event, Session};
use anyhow::{Context, Result, anyhow, ensure};
use std::convert::Infallible;
use std::time::Instant;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time;

/// Plays on the exchange for as long as that is possible, and then says why it is not.
pub async fn run(config: &Config, trust: &Trust, report: impl Fn(Event)) -> anyhow::Error {
    let mut backoff = Backoff::default();
    loop {
        let Err(end) = converse(config, trust, |event| {
            if matches!(event, Event::Ended(_)) {
                backoff = Backoff::default();
            }
            report(event);
        })
        .await;
        let why = format!("{}: {end:#}", config.address);
        if backoff.is_spent(config.retries) {
            return anyhow!("{why}; giving up, as --retries says");
        }
        let retry_in = backoff.fail();
        report(Event::Lost { why, retry_in });
        time::sleep(retry_in).await;
    }
}

async fn converse(
    config: &Config,
    trust: &Trust,
    mut report: impl FnMut(Event),
) -> Result<Infallible> {
    let mut stream =
        connect(&config.address, &config.transport, trust).await.context("cannot connect")?;
    let (mut session, mut received) = (Session::new(&config.name, Instant::now()), Vec::new());
    loop {
        if let Some(packet) = session.poll_packet() {
            write_packet(&mut stream, &packet).await?;
        }
        tokio::select! {
            packet = read_packet(&mut stream, &mut received) => {
                session.handle_packet(packet?, Instant::now())?.map(&mut report);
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
pub async fn read_packet(stream: &mut impl Stream, received: &mut Vec<u8>) -> Result<Packet> {
    loop {
        if let Some(packet) = Packet::decode(received)? {
            return Ok(packet);
        }
        received.reserve(1 << 12);
        ensure!(stream.read_buf(received).await? > 0, "it closed the connection");
    }
}

pub async fn write_packet(stream: &mut impl Stream, packet: &Packet) -> Result<()> {
    let frame = packet.encode(fastrand::u32(1..));
    Ok(in_time(async { stream.write_all(&frame).await.and(stream.flush().await) }).await?)
}
