//! What the protocols share: addresses, connecting, and how long to wait before trying again.

mod url;

pub use url::{Address, Url};

use std::io;
use std::time::Duration;
use tokio::net::TcpStream;

/// The most time for connecting, and for sending one message.
const TIME_LIMIT: Duration = Duration::from_secs(15);

pub async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(TIME_LIMIT, work).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()))
}

pub async fn connect(address: &Address) -> io::Result<TcpStream> {
    let stream = in_time(TcpStream::connect((&*address.host, address.port))).await?;
    stream.set_nodelay(true).map(|()| stream)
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
