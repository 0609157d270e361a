//! Listens for the clients of the API and the metrics, and gives each request one answer.

use super::access::{self, Access, Rule};
use super::config::{Api, Config};
use super::{commands, metrics, wire};
use crate::net::http_server;
use crate::views::link::Link;
use anyhow::{Context, Result};
use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::info;

const MAX_REQUEST: usize = 8 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// With more than this many, the oldest is dropped, so that idle connections never keep out a real client.
const MAX_CONNECTIONS: usize = 64;

pub struct Servers {
    api: Option<(TcpListener, Api)>,
    metrics: Option<TcpListener>,
}

async fn listen(what: &str, address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot serve {what} on {address}"))?;
    info!("Serving {what} on {}", listener.local_addr()?);
    Ok(listener)
}

impl Servers {
    pub async fn bind(config: &Config) -> Result<Self> {
        let mut servers = Servers { api: None, metrics: None };
        if let Some(api) = &config.api {
            let host = if api.rules.iter().all(Rule::is_local) {
                Ipv4Addr::LOCALHOST
            } else {
                Ipv4Addr::UNSPECIFIED
            };
            servers.api = Some((listen("the API", (host, api.port).into()).await?, api.clone()));
        }
        if let Some(address) = config.metrics {
            servers.metrics = Some(listen("metrics", address).await?);
        }
        Ok(servers)
    }

    pub fn is_any(&self) -> bool {
        self.api.is_some() || self.metrics.is_some()
    }

    /// Answers clients for ever.
    pub async fn serve(&self, link: &dyn Link) {
        let api = async {
            let Some((listener, api)) = &self.api else { return };
            serve_api(listener, api, link).await;
        };
        let metrics = async {
            let Some(listener) = &self.metrics else { return };
            let answer = |request| metrics::answer(&request, link);
            http_server::serve(listener, metrics::LIMITS, answer).await;
        };
        tokio::join!(api, metrics, std::future::pending::<()>());
    }
}

/// One request and one answer on each connection. Reading and writing are tasks of their own, so a
/// slow client holds up no other.
async fn serve_api(listener: &TcpListener, api: &Api, link: &dyn Link) {
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => if let Some(access) = access::of(&api.rules, peer) {
                    open.push_back(tasks.spawn(read(stream, access)));
                },
                // The system may be out of descriptors for a while.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
            Some(done) = tasks.join_next() => if let Ok(Some((mut stream, access, request))) = done {
                let answer = commands::answer(&request, access == Access::Control, api, link);
                // An answer that ends the run has to be on its way before this is dropped.
                let sent = stream.try_write(&answer).unwrap_or(0);
                let finish = async move { timeout(TIME_LIMIT, stream.write_all(&answer[sent..])).await.ok().and(None) };
                open.push_back(tasks.spawn(finish));
            },
        }
        open.retain(|task| !task.is_finished());
        open.drain(..open.len().saturating_sub(MAX_CONNECTIONS)).for_each(|task| task.abort());
        // A request that has come is read before a burst of new connections can push it out.
        tokio::task::yield_now().await;
    }
}

/// Returns `None` for a request that is too slow or too long.
async fn read(mut stream: TcpStream, access: Access) -> Option<(TcpStream, Access, Vec<u8>)> {
    let mut request = Vec::with_capacity(MAX_REQUEST + 1);
    let fill = async {
        while stream.read_buf(&mut request).await.ok()? > 0
            && request.len() <= MAX_REQUEST
            && !wire::is_whole(&request)
        {}
        Some(())
    };
    timeout(TIME_LIMIT, fill).await.ok()??;
    (request.len() <= MAX_REQUEST).then_some((stream, access, request))
}
