//! Where the practice servers listen.

use adit_protocol::url::Address;
use std::io;
use std::net::Ipv4Addr;
use tokio::net::TcpListener;

/// Listens on a free port on loopback.
pub async fn listen() -> io::Result<(TcpListener, Address)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    Ok((listener, Address { host: Ipv4Addr::LOCALHOST.to_string(), port }))
}
