//! A view's only way to the engine.

use adit_engine::run::{Command, Snapshot};

pub trait Link {
    /// A copy of the run's state as it is now.
    fn snapshot(&self) -> Snapshot;

    /// The command has taken effect when this returns.
    fn send(&self, command: Command);
}
