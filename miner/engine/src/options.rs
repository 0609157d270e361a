//! What the user may set about how a device launches its work.

use std::num::NonZeroU32;
use std::time::Duration;

/// The most SIMD registers that a CPU thread works on side by side.
pub const MAX_INTERLEAVE: usize = 4;

/// Most of these are cgminer's tuning flags. Where one is `None`, the hash chooses a value for the
/// device, and it ignores those that mean nothing to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchOptions {
    pub intensity: Option<NonZeroU32>,
    pub thread_concurrency: Option<NonZeroU32>,
    pub lookup_gap: Option<NonZeroU32>,
    pub worksize: Option<NonZeroU32>,
    /// How many registers the CPU works on side by side.
    pub interleave: Option<NonZeroU32>,
    /// How long a launch should take, on a GPU that also has to draw the desktop.
    pub launch_time: Option<Duration>,
    /// The most memory to take.
    pub bytes: Option<u64>,
}

/// cgminer's `-I`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intensity {
    /// Launches are so short that a desktop stays responsive.
    Dynamic,
    /// A launch has at most 2 to this power of hashes.
    Bits(u32),
}

impl LaunchOptions {
    pub fn intensity(self) -> Option<Intensity> {
        let fixed = self.intensity.map(|bits| Intensity::Bits(bits.get()));
        fixed.or(self.launch_time.map(|_| Intensity::Dynamic))
    }

    /// As in cgminer, an intensity of 0 is none.
    pub fn set_intensity(&mut self, intensity: Option<Intensity>, dynamic_launch_time: Duration) {
        (self.intensity, self.launch_time) = match intensity {
            Some(Intensity::Bits(bits)) => (NonZeroU32::new(bits), None),
            Some(Intensity::Dynamic) => (None, Some(dynamic_launch_time)),
            None => (None, None),
        };
    }
}
