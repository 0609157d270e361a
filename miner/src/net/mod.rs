//! The sockets. Each driver here gives one of `adit-protocol`'s state machines its I/O and its clock.

pub mod block_folder;
pub mod command;
pub mod connect;
pub mod exchange;
pub mod http;
pub mod http_server;
pub mod solo;
pub mod stratum;
pub mod tls;
pub mod unblock;

pub use command::ClientCommand;
pub use tls::Trust;
pub use unblock::unblock;
