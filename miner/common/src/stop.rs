//! Tells every thread that the program is stopping.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps for about `time`, or until the program stops.
    pub fn sleep(&self, time: Duration) {
        const NAP: Duration = Duration::from_millis(20);
        let naps = 0..time.as_millis() / NAP.as_millis();
        naps.take_while(|_| !self.is_set()).for_each(|_| std::thread::sleep(NAP));
    }
}
