//! What the protocols share: addresses, connecting, and how long to wait before trying again.

mod tls;
mod url;

pub use tls::Trust;
pub use url::{Address, Proxy, Scheme, Url};

use crate::unblock::unblock;
use std::io;
use std::net::ToSocketAddrs;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

/// The most time for connecting, and for sending one message.
const TIME_LIMIT: Duration = Duration::from_secs(15);

pub async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(TIME_LIMIT, work).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()))
}

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// How to reach a server.
#[derive(Clone, Default)]
pub struct Path {
    pub proxy: Option<Proxy>,
    /// With this, the connection is TLS.
    pub trust: Option<Trust>,
}

impl Path {
    /// A proxy is given the server's name, so that nothing but the proxy is contacted.
    pub async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>> {
        let first = self.proxy.as_ref().map_or(address, |proxy| &proxy.address);
        in_time(async {
            let name = (first.host.clone(), first.port);
            let found = unblock("lookup", move || name.to_socket_addrs()).await??;
            let mut stream = TcpStream::connect(found.as_slice()).await?;
            stream.set_nodelay(true)?;
            if let Some(Proxy { login, .. }) = &self.proxy {
                let target = (&*address.host, address.port);
                let tunnel = match login {
                    Some((user, password)) => {
                        Socks5Stream::connect_with_password_and_socket(
                            stream, target, user, password,
                        )
                        .await
                    }
                    None => Socks5Stream::connect_with_socket(stream, target).await,
                };
                stream = tunnel
                    .map_err(|error| io::Error::other(format!("the proxy failed: {error}")))?
                    .into_inner();
            }
            Ok(match &self.trust {
                Some(trust) => {
                    Box::new(trust.secure(&address.host, stream).await?) as Box<dyn Stream>
                }
                None => Box::new(stream),
            })
        })
        .await
    }
}

/// Counts the connections that have ended since one was a success.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    /// Whether the reconnections that `--retries` allows are used up.
    pub fn is_spent(&self, retries: Option<u32>) -> bool {
        retries.is_some_and(|retries| self.0 >= retries)
    }

    /// Counts a failure, and gives the time to wait: from half a second up to half a minute.
    pub fn fail(&mut self) -> Duration {
        let wait = Duration::from_millis(500 << self.0.min(6)).min(Duration::from_secs(30));
        self.0 = self.0.saturating_add(1);
        wait
    }
}
