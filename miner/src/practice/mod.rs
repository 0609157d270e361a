//! The servers behind `adit demo`. They share no hash code with the miner.

pub mod block;
pub mod exchange;
pub mod pool;

use adit_protocol::url::Address;
use std::io;
use std::net::Ipv4Addr;
use tokio::net::TcpListener;

/// A free port on loopback.
async fn listen() -> io::Result<(TcpListener, Address)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    Ok((listener, Address { host: Ipv4Addr::LOCALHOST.to_string(), port }))
}
