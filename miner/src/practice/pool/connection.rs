//! Carries lines between each miner and its session, within the pool's limits.

use super::ledger::SharedLedger;
use super::session::{Audience, Session, Settings};
use crate::net::stratum::read_line;
use crate::output::traffic::{self, Direction};
use crate::practice::listener::{self, LOGIN_LIMIT};
use serde_json::json;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time;

pub const MAX_MINERS: usize = 2000;
/// A miner's longest line is a share, which has about 150 bytes.
const MAX_LINE: usize = 8 << 10;
/// How many shares are hashed at once.
const CHECKERS: usize = 2;
/// A refused request holds up the next by this long, since finding out what is wrong takes many hashes.
const REFUSAL_DELAY: Duration = Duration::from_millis(20);
const FULL: &[u8] =
    b"{\"id\":null,\"method\":\"client.show_message\",\"params\":[\"The pool is full.\"]}\n";

pub async fn serve(listener: TcpListener, settings: Settings, ledger: SharedLedger) -> Infallible {
    let (checkers, mut extranonce) = (Arc::new(Semaphore::new(CHECKERS)), fastrand::u32(..));
    listener::accept_all(listener, MAX_MINERS, FULL, |stream, peer| {
        extranonce = extranonce.wrapping_add(1);
        let mut session = Session::new(
            settings,
            ledger.clone(),
            Arc::clone(&checkers),
            peer,
            extranonce.to_be_bytes(),
        );
        async move {
            // In the demo, the miner's side of the same traffic is shown.
            let shown_as = (settings.audience == Audience::Public).then_some(peer);
            let mut stream = BufReader::with_capacity(1 << 10, stream);
            let Err(why) = converse(&mut stream, &mut session, shown_as).await;
            session.handle_end(&why);
            // The miner may have left already, or may not be reading.
            let message = json!({ "id": null, "method": "client.show_message", "params": [format!("Dropping this miner: {why}")] });
            let _ = stream.get_ref().try_write(format!("{message}\n").as_bytes());
        }
    })
    .await
}

async fn converse(
    stream: &mut BufReader<TcpStream>,
    session: &mut Session,
    shown_as: Option<SocketAddr>,
) -> io::Result<Infallible> {
    let mut partial = Vec::new();
    let login_deadline = Instant::now() + LOGIN_LIMIT;
    loop {
        let (job_due, mut is_prompt) = (session.next_job_at(), true);
        tokio::select! {
            biased;
            () = time::sleep_until(job_due.unwrap_or(login_deadline).into()) => match job_due {
                Some(_) => session.send_job(),
                None => return Err(io::Error::other("it did not subscribe and log in within a minute")),
            },
            line = read_line(stream, &mut partial, MAX_LINE) => {
                let line = line?;
                shown_as.inspect(|peer| traffic::request(Direction::From, peer, &line));
                is_prompt = line.trim_ascii().is_empty() || session.handle_line(&line).await;
            }
        }
        let lines = Vec::from_iter(session.outbox.drain(..).map(|message| format!("{message}\n")));
        shown_as.inspect(|peer| {
            lines
                .iter()
                .for_each(|line| traffic::message(Direction::To, peer, line.as_bytes(), &[]))
        });
        listener::write(stream.get_mut(), lines.concat().as_bytes()).await?;
        match is_prompt {
            true => tokio::task::yield_now().await,
            false => time::sleep(REFUSAL_DELAY).await,
        }
    }
}
