//! Gives each connection to a practice server a task of its own, so that none waits for another.

use adit_protocol::url::Address;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time;

/// A client has this long to log in.
pub const LOGIN_LIMIT: Duration = Duration::from_secs(60);
/// A client is dropped when its socket has been full for this long. Nothing more is queued for it meanwhile.
const WRITE_LIMIT: Duration = Duration::from_secs(10);
/// The pause after the system has refused a connection, as when the process has no file descriptor left.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Listens on a free port on loopback.
pub async fn on_loopback() -> io::Result<(TcpListener, Address)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    Ok((listener, Address { host: Ipv4Addr::LOCALHOST.to_string(), port }))
}

/// Beyond `most` clients at once, a new one gets only the `refusal`. Dropping this ends every connection.
pub async fn accept_all<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    most: usize,
    refusal: &[u8],
    mut serve: impl FnMut(TcpStream, SocketAddr) -> F,
) -> Infallible {
    let mut clients = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while clients.try_join_next().is_some() {}
        match accepted {
            Ok((stream, peer)) if clients.len() < most => {
                let _ = stream.set_nodelay(true);
                clients.spawn(serve(stream, peer));
            }
            // A new socket has room for the refusal, so this does not wait.
            Ok((stream, _)) => {
                drop(stream.into_std().map(|mut stream| io::Write::write(&mut stream, refusal)))
            }
            Err(_) => time::sleep(ACCEPT_RETRY).await,
        }
    }
}

pub async fn write(stream: &mut TcpStream, bytes: &[u8]) -> io::Result<()> {
    let written = time::timeout(WRITE_LIMIT, stream.write_all(bytes)).await;
    written.unwrap_or_else(|_| Err(io::Error::other("it has stopped reading")))
}
