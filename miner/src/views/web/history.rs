//! The hashrate and the temperature of the last hour and the last day, in a fixed amount of memory.

use serde_json::{Value, json};
use std::collections::VecDeque;

const POINTS: i64 = 360;

/// The samples of one interval.
struct Point {
    /// The Unix time at which the interval starts.
    start: i64,
    rate_sum: f64,
    samples: u32,
    highest_celsius: Option<f64>,
}

struct Series {
    interval_seconds: i64,
    points: VecDeque<Point>,
}

impl Series {
    fn over(seconds: i64) -> Self {
        Self { interval_seconds: seconds / POINTS, points: VecDeque::new() }
    }

    fn add(&mut self, time: i64, rate: f64, celsius: Option<f64>) {
        let start = time - time.rem_euclid(self.interval_seconds);
        // The clock may also have been set back.
        let span = start - (POINTS - 1) * self.interval_seconds..=start;
        self.points.retain(|point| span.contains(&point.start));
        if self.points.back().is_none_or(|last| last.start != start) {
            self.points.push_back(Point {
                start,
                rate_sum: 0.0,
                samples: 0,
                highest_celsius: None,
            });
        }
        let point = self.points.back_mut().expect("one was just made");
        (point.rate_sum, point.samples) = (point.rate_sum + rate, point.samples + 1);
        point.highest_celsius = point.highest_celsius.into_iter().chain(celsius).reduce(f64::max);
    }

    fn json(&self) -> Value {
        let point = |point: &Point| {
            let rate = point.rate_sum / f64::from(point.samples);
            json!([point.start, (rate * 1000.0).round() / 1000.0, point.highest_celsius])
        };
        json!({ "interval_seconds": self.interval_seconds, "points": Value::from_iter(self.points.iter().map(point)) })
    }
}

pub struct History {
    hour: Series,
    day: Series,
}

impl History {
    pub fn new() -> Self {
        Self { hour: Series::over(3600), day: Series::over(24 * 3600) }
    }

    pub fn add(&mut self, time: i64, rate: f64, celsius: Option<f64>) {
        self.hour.add(time, rate, celsius);
        self.day.add(time, rate, celsius);
    }

    /// Each point is a Unix time, the average hashrate and the highest temperature.
    pub fn json(&self) -> Value {
        json!({ "hour": self.hour.json(), "day": self.day.json() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_days_of_samples_leave_the_last_hour_and_the_last_day() {
        let mut history = History::new();
        for time in (0..2 * 86_400).step_by(5) {
            history.add(time, (time % 10) as f64, (time % 10 == 0).then_some(60.0));
        }
        for (name, first) in [("hour", 2 * 86_400 - 3600), ("day", 86_400)] {
            let points = history.json()[name]["points"].take();
            assert_eq!(points.as_array().unwrap().len(), 360);
            assert_eq!(points[0], json!([first, 2.5, 60.0]));
        }
        // After the clock is set back, no point lies in the future.
        history.add(100, 1.0, None);
        assert_eq!(history.json()["hour"]["points"], json!([[100, 1.0, null]]));
    }
}
