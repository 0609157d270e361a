//! `adit pool`: the practice pool or exchange by itself, for any miner.

use crate::cli::Pool;
use crate::output::stderr;
use crate::output::stdout::print;
use crate::practice::pool::{Audience, MAX_MINERS, Policy, Settings};
use crate::practice::{exchange, pool};
use crate::run::signal::signal;
use adit_common::system;
use adit_protocol::pow::Difficulty;
use adit_shared::scrypt::NFactor;
use anyhow::{Context, Result};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Instant;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time;
use tracing::{info, warn};

/// Besides its connections, the process has a few files open.
const OTHER_FILES: u32 = 64;

pub fn run(flags: &Pool, nfactor: NFactor, is_bitecoin: bool) -> Result<()> {
    stderr::start_writer()?;
    let most = system::allow_open_files(MAX_MINERS as u32 + OTHER_FILES)
        .saturating_sub(OTHER_FILES.into());
    if most < MAX_MINERS as u64 {
        warn!(
            "the system's limit on open files leaves room for about {most} miners. See `ulimit -n`"
        );
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let summary = runtime.block_on(async {
        let listener =
            listen(flags.listen).with_context(|| format!("cannot listen on {}", flags.listen))?;
        match is_bitecoin {
            true => host_game(listener, flags).await,
            false => host_pool(listener, flags, nfactor).await,
        }
    })?;
    stderr::flush();
    print(summary)
}

/// The backlog holds every miner, since they all come back at once after a restart.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let it share a port that is in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MAX_MINERS as u32)
}

/// Returns the summary.
async fn host_pool(listener: TcpListener, flags: &Pool, nfactor: NFactor) -> Result<String> {
    let (stop, started, ledger) = (signal()?, Instant::now(), pool::SharedLedger::default());
    info!(
        "The practice pool is at stratum+tcp://{} and takes any user name",
        listener.local_addr()?
    );
    info!("Its blocks are made up, so it pays nothing");
    let guess = Difficulty::new(128.0 / f64::from(nfactor.n())).expect("it is above 0");
    let policy = flags.difficulty.map_or(Policy::Following(guess), Policy::Fixed);
    let server = pool::serve(
        listener,
        Settings { policy, nfactor, audience: Audience::Public },
        ledger.clone(),
    );
    let list = until(stop, flags, server, || ledger.lock().list()).await;
    let summary = ledger.lock().summary(started.elapsed().as_secs_f64());
    Ok(format!("{list}{summary}"))
}

async fn host_game(listener: TcpListener, flags: &Pool) -> Result<String> {
    let (stop, ledger) = (signal()?, exchange::SharedLedger::default());
    ledger.lock().is_logging = true;
    info!("The practice exchange is at {} and takes any name", listener.local_addr()?);
    info!("It is a game, so it pays nothing");
    let server = exchange::serve(listener, flags.game.rules(), ledger.clone());
    let scoreboard = until(stop, flags, server, || ledger.lock().scoreboard()).await;
    let exchange::Ledger { right, wrong, .. } = *ledger.lock();
    Ok(format!("{scoreboard}The practice exchange has found {right} bids right and {wrong} wrong"))
}

/// Runs `server` until `stop` or the end of its time, and logs `table` at intervals. Returns the last table.
async fn until(
    stop: impl Future<Output = ()>,
    flags: &Pool,
    server: impl Future<Output = Infallible>,
    table: impl Fn() -> Option<String>,
) -> String {
    let log_tables = async {
        loop {
            time::sleep(flags.log).await;
            table().iter().flat_map(|table| table.lines()).for_each(|line| info!("{line}"));
        }
    };
    tokio::select! {
        () = stop => {}
        () = time::sleep(flags.seconds.unwrap_or_default()), if flags.seconds.is_some() => {}
        never = server => match never {},
        () = log_tables => {}
    }
    table().map_or(String::new(), |table| table + "\n")
}
