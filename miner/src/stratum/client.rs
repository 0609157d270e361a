//! Runs sessions one after another, with back-off between them.

use super::Config;
use super::session::{End, Phase, Session, Subscription};
use crate::job::Share;
use crate::net::{Address, Backoff, Stream, in_time};
use crate::upstream::{Event, Receipt, Verdict};
use anyhow::anyhow;
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::Receiver;
use tokio::time;

/// A coinbase with payouts in it makes for long lines, but not this long.
const LONGEST_LINE: usize = 1 << 20;

/// How many shares are held while there is no connection, and for how long.
const MOST_HELD: usize = 32;
const HELD_FOR: Duration = Duration::from_secs(120);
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
        subscription: None,
        held: VecDeque::new(),
    };
    let mut address = config.address.clone();
    loop {
        let end = client.connect(&address).await;
        let why = format!("{address}: {end}");
        let is_redirect = matches!(end, End::Redirect { .. });
        // A login that has worked may be refused for a while, say when the pool restarts.
        if matches!(end, End::Refused(_)) && !client.has_logged_in {
            return anyhow!(why);
        } else if !is_redirect && client.backoff.is_spent(config.options.retries) {
            return anyhow!("{why}; giving up, as --retries says");
        }

        let mut retry_in = client.backoff.fail();
        address = config.address.clone();
        if let End::Redirect { address: other, wait } = end {
            (address, retry_in) = (other, retry_in.max(wait));
            client.subscription = None;
        }
        (client.report)(Event::Lost { why, retry_in, may_resume: client.subscription.is_some() });
        client.holding_shares(time::sleep(retry_in)).await;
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
    subscription: Option<Subscription>,
    /// Shares that were found while there was no connection, each with when.
    held: VecDeque<(Share, Instant)>,
}

impl<R: Fn(Event)> Client<'_, R> {
    /// Takes the shares that come while `work` runs, so that no device waits for this pool.
    async fn holding_shares<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                Some(share) = self.shares.recv() => self.hold(share),
            }
        }
    }

    fn hold(&mut self, share: Share) {
        if self.subscription.is_some() && self.held.len() < MOST_HELD {
            self.held.push_back((share, Instant::now()));
        } else {
            self.discard(&share);
        }
    }

    fn discard(&self, share: &Share) {
        (self.report)(Event::Verdict(Receipt::of(share), Verdict::Discarded));
    }

    async fn connect(&mut self, address: &Address) -> End {
        let stream = match self.holding_shares(self.config.path.connect(address)).await {
            Ok(stream) => stream,
            Err(error) => return End::Broken(format!("cannot connect: {error}")),
        };
        let started = Instant::now();
        let mut session = Session::new(
            self.config,
            address.clone(),
            self.bare,
            self.subscription.clone(),
            started,
        );
        let Err(end) = self.converse(&mut session, stream).await;
        session.handle_close();
        self.report_events(&mut session);
        if session.phase() == Phase::Mining {
            self.subscription = session.subscription();
        }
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
        stream: Box<dyn Stream>,
    ) -> Result<std::convert::Infallible, End> {
        let broken = |error: io::Error| End::Broken(error.to_string());
        let (reader, mut writer) = tokio::io::split(stream);
        let (mut reader, mut line, mut ticks) =
            (BufReader::new(reader), Vec::new(), time::interval(TICK));
        loop {
            let is_mining = session.phase() == Phase::Mining;
            while is_mining && let Some((share, found)) = self.held.pop_front() {
                if found.elapsed() < HELD_FOR {
                    session.handle_share(&share, Instant::now())
                } else {
                    self.discard(&share)
                }
            }
            self.report_events(session);
            while let Some(line) = session.poll_line() {
                in_time(async {
                    writer.write_all(line.as_bytes()).await.and(writer.flush().await)
                })
                .await
                .map_err(broken)?;
            }
            tokio::select! {
                read = read_line(&mut reader, &mut line) => {
                    session.handle_line(&read.map_err(broken)?, Instant::now())?;
                }
                Some(share) = self.shares.recv(), if session.has_room(Instant::now()) => {
                    if is_mining { session.handle_share(&share, Instant::now()) } else { self.hold(share) }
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
                Event::Connected(_) => self.has_logged_in = true,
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
