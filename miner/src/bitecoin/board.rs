//! Where the solvers find the current round.

use adit_common::stop::Stop;
use adit_protocol::round::Contest;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Where the solvers find the current contest.
#[derive(Default)]
pub struct Board {
    current: Mutex<Option<Arc<Contest>>>,
    changed: Condvar,
}

impl Board {
    pub fn post(&self, contest: Arc<Contest>) {
        *self.current.lock().expect("nothing panics while holding the board") = Some(contest);
        self.changed.notify_all();
    }

    /// Each contest from the current one on, until the program stops.
    pub fn contests(&self, stop: &Stop) -> impl Iterator<Item = Arc<Contest>> {
        let mut seen = None::<Arc<Contest>>;
        std::iter::from_fn(move || {
            let mut current = self.current.lock().ok()?;
            while !stop.is_set() {
                if current.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr) {
                    seen.clone_from(&current);
                    return seen.clone();
                }
                current = self.changed.wait_timeout(current, Duration::from_millis(20)).ok()?.0;
            }
            None
        })
    }
}
