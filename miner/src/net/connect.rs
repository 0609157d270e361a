//! Opens a connection: TCP, through SOCKS5 if need be, with TLS on top if need be.

use super::tls::Trust;
use super::unblock::unblock;
use adit_protocol::url::{Address, Proxy, Transport};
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

/// A proxy is given the server's name, so that nothing but the proxy is contacted.
pub async fn connect(
    address: &Address,
    transport: &Transport,
    trust: &Trust,
) -> io::Result<Box<dyn Stream>> {
    let first = transport.proxy.as_ref().map_or(address, |proxy| &proxy.address);
    in_time(async {
        let name = (first.host.clone(), first.port);
        let found = unblock("lookup", move || name.to_socket_addrs()).await??;
        let mut stream = TcpStream::connect(found.as_slice()).await?;
        stream.set_nodelay(true)?;
        if let Some(Proxy { login, .. }) = &transport.proxy {
            let target = (&*address.host, address.port);
            let tunnel = match login {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password_and_socket(stream, target, user, password)
                        .await
                }
                None => Socks5Stream::connect_with_socket(stream, target).await,
            };
            stream = tunnel
                .map_err(|error| io::Error::other(format!("the proxy failed: {error}")))?
                .into_inner();
        }
        Ok(match transport.is_tls {
            true => Box::new(trust.secure(&address.host, stream).await?) as Box<dyn Stream>,
            false => Box::new(stream),
        })
    })
    .await
}
