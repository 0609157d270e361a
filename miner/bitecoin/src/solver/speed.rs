//! How fast a device sifts and merges, by which lists are sized to the time there is.

use std::time::Duration;

/// A list shorter than this is not worth planning.
const MIN_LIST: u32 = 1 << 12;

/// The work of a merge is its items and its matches together.
#[derive(Clone, Copy)]
pub struct Speed {
    per_second: f64,
    /// The most work that it has been measured on.
    most: u32,
}

impl Default for Speed {
    fn default() -> Self {
        Self { per_second: 4e6, most: 0 }
    }
}

impl Speed {
    /// Records that `work` took `time`. Work far smaller than before is ignored, because it fits in a cache
    /// or is mostly the cost of starting.
    pub fn measure(&mut self, work: u32, time: Duration) {
        if work >= self.most / 4 {
            *self = Self {
                per_second: f64::from(work) / time.as_secs_f64(),
                most: work.max(self.most),
            };
        }
    }

    pub fn work_in(self, time: Duration) -> u32 {
        MIN_LIST.max((self.per_second * time.as_secs_f64()) as u32)
    }
}

#[derive(Default)]
pub struct Speeds {
    /// The most places a second that the sieve has done, or 0.
    pub sieve: f64,
    pub places: Speed,
    pub entries: Speed,
}
