//! Runs sessions over TCP, one after another, with back-off between them.

use super::session::{End, Phase, Session};
use super::{Config, Event, Receipt, Verdict};
use crate::job::Share;
use crate::net::{self, Address, Backoff, in_time};
use anyhow::anyhow;
use std::io;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::Receiver;
use tokio::time::{self, timeout};

/// A coinbase with payouts in it makes for long lines, but not this long.
const LONGEST_LINE: usize = 1 << 20;

const TICK: Duration = Duration::from_millis(250);
/// A connection that was logged in for this long was a success, and the back-off starts again.
const STEADY: Duration = Duration::from_secs(30);

/// Mines on the pool for as long as that is possible, and then says why it is not.
pub async fn run(
    config: &Config,
    shares: Receiver<Share>,
    report: impl Fn(Event),
) -> anyhow::Error {
    let mut client = Client {
        config,
        shares,
        report,
        bare: false,
        has_logged_in: false,
        backoff: Backoff::default(),
    };
    let mut address = config.address.clone();
    loop {
        let end = client.connect(&address).await;
        let why = format!("{address}: {end}");
        let is_redirect = matches!(end, End::Redirect { .. });
        // A login that has worked may be refused for a while, say when the pool restarts.
        if matches!(end, End::Refused(_)) && !client.has_logged_in {
            return anyhow!(why);
        } else if !is_redirect && client.backoff.is_spent(config.retries) {
            return anyhow!("{why}; giving up, as --retries says");
        }

        let mut retry_in = client.backoff.fail();
        address = config.address.clone();
        if let End::Redirect { address: other, wait } = end {
            (address, retry_in) = (other, retry_in.max(wait));
        }
        (client.report)(Event::Lost { why, retry_in });
        let _ = timeout(retry_in, client.discard_shares()).await;
    }
}

struct Client<'c, R> {
    config: &'c Config,
    shares: Receiver<Share>,
    report: R,
    /// Whether to subscribe without naming the miner.
    bare: bool,
    has_logged_in: bool,
    backoff: Backoff,
}

impl<R: Fn(Event)> Client<'_, R> {
    async fn discard_shares(&mut self) {
        while let Some(share) = self.shares.recv().await {
            (self.report)(Event::Verdict(Receipt::of(&share), Verdict::Discarded));
        }
        std::future::pending().await
    }

    async fn connect(&mut self, address: &Address) -> End {
        let mut stream = match net::connect(address).await {
            Ok(stream) => stream,
            Err(error) => return End::Broken(format!("cannot connect: {error}")),
        };
        let started = Instant::now();
        let mut session = Session::new(self.config, address.clone(), self.bare, started);
        let Err(end) = self.converse(&mut session, &mut stream).await;
        session.handle_close();
        self.report_events(&mut session);
        match session.phase() {
            // Some pools hang up on a subscription that they dislike, so the other kind is next.
            Phase::Subscribing { .. } => self.bare = !self.bare,
            Phase::Mining if started.elapsed() >= STEADY => self.backoff = Backoff::default(),
            _ => {}
        }
        end
    }

    async fn converse(
        &mut self,
        session: &mut Session<'_>,
        stream: &mut TcpStream,
    ) -> Result<std::convert::Infallible, End> {
        let broken = |error: io::Error| End::Broken(error.to_string());
        let (reader, mut writer) = stream.split();
        let (mut reader, mut line, mut ticks) =
            (BufReader::new(reader), Vec::new(), time::interval(TICK));
        loop {
            self.report_events(session);
            while let Some(line) = session.poll_line() {
                in_time(writer.write_all(line.as_bytes())).await.map_err(broken)?;
            }
            tokio::select! {
                read = read_line(&mut reader, &mut line) => {
                    session.handle_line(&read.map_err(broken)?, Instant::now())?;
                }
                Some(share) = self.shares.recv(), if session.has_room(Instant::now()) => {
                    session.handle_share(&share, Instant::now());
                }
                _ = ticks.tick() => session.handle_tick(Instant::now())?,
            }
            // A flood of lines must not keep signals and the devices' news waiting.
            tokio::task::yield_now().await;
        }
    }

    fn report_events(&mut self, session: &mut Session<'_>) {
        while let Some(event) = session.poll_event() {
            match event {
                Event::LoggedIn { .. } => self.has_logged_in = true,
                Event::Verdict(_, Verdict::Accepted { .. }) => self.backoff = Backoff::default(),
                _ => {}
            }
            (self.report)(event);
        }
    }
}

/// The next line. If this is cancelled, `partial` keeps what has come so far for the next call.
pub async fn read_line(
    reader: &mut (impl AsyncBufRead + Unpin),
    partial: &mut Vec<u8>,
) -> io::Result<Vec<u8>> {
    let room = LONGEST_LINE + 1 - partial.len();
    reader.take(room as u64).read_until(b'\n', partial).await?;
    match partial.last() {
        Some(b'\n') => Ok(std::mem::take(partial)),
        _ if partial.len() > LONGEST_LINE => Err(io::Error::other("it sent a line of over 1 MiB")),
        _ => Err(io::Error::other("it closed the connection")),
    }
}
