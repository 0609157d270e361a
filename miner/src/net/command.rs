//! What a running client can be told.

use adit_protocol::job::Share;

/// What the client of a pool or node is told. It takes each command at once, whatever its server does, so
/// it never holds up a device or another client.
pub enum ClientCommand {
    Submit(Share),
    /// The connection is given up, and another is made.
    Reconnect,
    /// No more jobs are wanted. A node's client still saves and sends the blocks that come.
    Stop,
}
