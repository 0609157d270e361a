//! How long to wait before connecting again.

use std::time::Duration;

/// Counts the connections that have ended since one was a success.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    /// Whether the reconnections that `--retries` allows are used up.
    pub fn is_spent(&self, retries: Option<u32>) -> bool {
        retries.is_some_and(|retries| self.0 >= retries)
    }

    /// Counts a failure, and returns the time to wait: from half a second up to half a minute.
    pub fn fail(&mut self) -> Duration {
        let wait = Duration::from_millis(500 << self.0.min(6)).min(Duration::from_secs(30));
        self.0 = self.0.saturating_add(1);
        wait
    }
}
