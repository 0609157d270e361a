//! Keeps each submission near a length of time, by choosing how many of ROMix's steps it has.

use std::time::Duration;

pub struct Pace {
    target: Duration,
    pub steps: u32,
}

impl Pace {
    pub fn new((target, steps): (Duration, u32)) -> Self {
        Self { target, steps }
    }

    /// Allows for a change of the hashes in flight, as if the device were full.
    pub fn scale(&mut self, old: u32, new: u32) {
        if new > old {
            self.steps = ((u64::from(self.steps) * u64::from(old) / u64::from(new)) as u32).max(1);
        }
    }

    /// Records that `steps` took `time`. It slows down at once and speeds up by degrees, because a
    /// submission that is too long may make the system reset the device.
    pub fn observe(&mut self, steps: u32, time: Duration) {
        let fitting = f64::from(steps) * self.target.div_duration_f64(time);
        self.steps = (fitting as u32).clamp(1, self.steps.saturating_mul(4));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_on_the_target_and_follows_a_device_that_slows_down() {
        let mut pace = Pace::new((Duration::from_millis(100), 64));
        let steps = [200, 200, 200, 4000, 900_000, 0].map(|milliseconds| {
            pace.observe(2048, Duration::from_millis(milliseconds));
            pace.steps
        });
        assert_eq!(steps, [256, 1024, 1024, 51, 1, 4]);
        let resized = [(256, 512), (512, 256), (1, 100)].map(|(old, new)| {
            pace.scale(old, new);
            pace.steps
        });
        assert_eq!(resized, [2, 2, 1]);
    }
}
