//! Gives the [`Client`] its connection and its clock. It waits for nothing but the next thing to
//! happen, so a pool that does not read holds up no one.

use super::command::ClientCommand;
use super::connect::{Stream, connect};
use super::tls::Trust;
use crate::output::traffic::{self, Direction};
use adit_protocol::event::Event;
use adit_protocol::stratum::Config;
use adit_protocol::stratum::client::{Action, Client};
use std::io;
use std::time::{Duration, Instant};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf,
};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{self, MissedTickBehavior};

/// A coinbase with payouts in it makes for long lines, but not this long.
const MAX_LINE: usize = 1 << 20;
/// A pool that leaves this many bytes unread has stopped reading.
const MAX_UNSENT: usize = 2 * MAX_LINE;
const TICK: Duration = Duration::from_millis(100);

/// Mines on the pool until it is given up or the client is stopped.
pub async fn run(
    config: &Config,
    trust: &Trust,
    mut commands: UnboundedReceiver<ClientCommand>,
    report: impl Fn(Event),
) {
    let (mut client, mut ticks) = (Client::new(config, Instant::now()), time::interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut connecting, mut connection, mut taken) = (None, None::<Connection>, Vec::new());
    loop {
        while let Some(action) = client.poll_action(Instant::now()) {
            match action {
                Action::Connect(address) => {
                    connecting =
                        Some(Box::pin(
                            async move { connect(&address, &config.transport, trust).await },
                        ));
                }
                Action::Send(line) => {
                    for line in line.lines() {
                        traffic::request(Direction::To, &config.address, line.as_bytes());
                    }
                    connection.iter_mut().for_each(|open| open.send(&line));
                }
                Action::Close => (connecting, connection) = (None, None),
            }
        }
        std::iter::from_fn(|| client.poll_event()).for_each(&report);
        if client.has_given_up() {
            return;
        }
        tokio::select! {
            count = commands.recv_many(&mut taken, usize::MAX) => {
                if count == 0 {
                    return;
                }
                for command in taken.drain(..) {
                    match command {
                        ClientCommand::Submit(share) => client.handle_share(share, Instant::now()),
                        ClientCommand::Reconnect => {
                            client.handle_broken("it answers no share".into(), Instant::now());
                        }
                        ClientCommand::Stop => return,
                    }
                }
            }
            Some(stream) = async { Some(connecting.as_mut()?.await) } => {
                connecting = None;
                match stream {
                    Ok(stream) => {
                        connection = Some(Connection::new(stream));
                        client.handle_connected(Instant::now());
                    }
                    Err(error) => client.handle_broken(format!("cannot connect: {error}"), Instant::now()),
                }
            }
            Some(line) = async { Some(connection.as_mut()?.next_line().await) } => match line {
                Ok(line) => {
                    traffic::message(Direction::From, &config.address, &line, &[&config.password]);
                    client.handle_line(&line, Instant::now());
                }
                Err(error) => client.handle_broken(error.to_string(), Instant::now()),
            },
            _ = ticks.tick() => client.handle_tick(Instant::now()),
        }
        // A flood of lines must not keep signals and the devices' news waiting.
        tokio::task::yield_now().await;
    }
}

struct Connection {
    reader: BufReader<ReadHalf<Box<dyn Stream>>>,
    partial_line: Vec<u8>,
    writer: WriteHalf<Box<dyn Stream>>,
    unsent: Vec<u8>,
}

impl Connection {
    fn new(stream: Box<dyn Stream>) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self {
            reader: BufReader::new(reader),
            partial_line: Vec::new(),
            writer,
            unsent: Vec::new(),
        }
    }

    fn send(&mut self, line: &str) {
        self.unsent.extend(line.as_bytes());
    }

    /// Waits for a line, and writes what is unsent meanwhile. It loses nothing if it is cancelled.
    async fn next_line(&mut self) -> io::Result<Vec<u8>> {
        if self.unsent.len() > MAX_UNSENT {
            return Err(io::Error::other("it has stopped reading"));
        }
        let write = async {
            while !self.unsent.is_empty() {
                match self.writer.write(&self.unsent).await? {
                    0 => return Err(io::ErrorKind::WriteZero.into()),
                    count => drop(self.unsent.drain(..count)),
                }
            }
            self.writer.flush().await
        };
        tokio::select! {
            biased;
            Err(error) = write => Err(error),
            line = read_line(&mut self.reader, &mut self.partial_line, MAX_LINE) => line,
        }
    }
}

/// The next line. If this is cancelled, `partial` keeps what has come so far for the next call.
pub async fn read_line(
    reader: &mut (impl AsyncBufRead + Unpin),
    partial: &mut Vec<u8>,
    max_bytes: usize,
) -> io::Result<Vec<u8>> {
    let room = max_bytes + 1 - partial.len();
    reader.take(room as u64).read_until(b'\n', partial).await?;
    match partial.last() {
        Some(b'\n') => Ok(std::mem::take(partial)),
        _ if partial.len() > max_bytes => {
            let limit = match max_bytes >> 20 {
                0 => format!("{} KiB", max_bytes >> 10),
                whole => format!("{whole} MiB"),
            };
            Err(io::Error::other(format!("it sent a line of over {limit}")))
        }
        _ => Err(io::Error::other("it closed the connection")),
    }
}
