//! How fast a device is, measured through the same checks as in mining.

use super::algorithm::{Algorithm, Bitecoin, Scrypt};
use super::pipeline::Pipeline;
use super::variant::Running;
use crate::bitecoin::check;
use crate::bitecoin::device::Run;
use adit_common::fault::Fault;
use adit_common::text;
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use std::time::{Duration, Instant};

pub trait Measured: Algorithm + Sized {
    /// The name of its rate in JSON.
    const RATE: &str;

    /// The rate over about `time`, after a warm-up. It is measured again for as long as `wants_more`,
    /// which is told each rate, says so.
    fn measure(
        open: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault>;

    fn show(rate: f64) -> String;

    /// The device's copy bandwidth, and the bytes that it moves for each unit of its rate.
    fn traffic(_: &mut Running<Self>) -> Option<(f64, f64)> {
        None
    }
}

impl Measured for Scrypt {
    const RATE: &str = "hashes_per_second";

    fn measure(
        scanner: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        Pipeline::new(scanner).measure(time, wants_more)
    }

    fn show(rate: f64) -> String {
        text::rate(rate)
    }

    /// A hash reads N blocks, and writes those that its lookup gap keeps.
    fn traffic(running: &mut Running<Self>) -> Option<(f64, f64)> {
        let (n, gap) = (
            running.open.nfactor().n(),
            running.plan.map_or(1, |plan| plan.shape.lookup_gap.get()),
        );
        // A scratchpad may be too small to copy anything in.
        let copy = running.open.copy_bandwidth().ok().filter(|&copy| copy > 0.0)?;
        Some((copy, 128.0 * f64::from(n + n.div_ceil(gap))))
    }
}

/// The raw step, in hashes that are long enough for their seeds and stores not to count.
impl Measured for Bitecoin {
    const RATE: &str = "steps_per_second";

    fn measure(
        device: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        const STEPS: u32 = 1000;
        let (most, mut count) = (device.capacity().entries(0), 1 << 8);
        let mut run = |count| {
            let hash =
                Hash::new(fastrand::u64(..), fastrand::u64(..), b"", STANDARD_MULTIPLIER, STEPS);
            let (sample, start) = (fastrand::u32(..count), Instant::now());
            let run = Run { hash, first: 0, count, show: sample..sample + 1 };
            check::hashes(device, &run)
                .map(|_| start.elapsed())
                .map_err(|failure| failure.into_fault(Fault::Wrong))
        };
        while run(count)? < (time / 4).min(Duration::from_millis(80)) && count < most {
            count = most.min(2 * count);
        }
        loop {
            let (mut runs, mut taken) = (0.0, Duration::ZERO);
            while taken < time {
                (runs, taken) = (runs + 1.0, taken + run(count)?);
            }
            let rate = runs * f64::from(count) * f64::from(STEPS) / taken.as_secs_f64();
            if !wants_more(rate) {
                return Ok(rate);
            }
        }
    }

    fn show(rate: f64) -> String {
        text::rate(rate).replace("H/s", "step/s")
    }
}
