//! cgminer's `--sched-start` and `--sched-stop`.

use jiff::civil::Time;

/// With both times it mines between them each day. With one, it waits for it or ends at it.
#[derive(Clone, Copy, Default)]
pub struct Hours {
    start: Option<Time>,
    stop: Option<Time>,
    /// The time of the last look.
    seen: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    Mine,
    Wait,
    End,
}

/// Whether `time` lies from `from` up to `to`, on a clock that goes round.
fn is_between(time: Time, from: Time, to: Time) -> bool {
    if from <= to { from <= time && time < to } else { from <= time || time < to }
}

impl Hours {
    pub fn new(start: Option<Time>, stop: Option<Time>) -> Self {
        Self { start, stop, seen: None }
    }

    /// The same hours for a run that takes over from one whose time had come.
    pub fn without_lone_start(self) -> Self {
        Self { start: self.start.filter(|_| self.stop.is_some()), ..self }
    }

    pub fn due(&mut self, now: Time) -> Due {
        // A clock that is set back a little has not gone nearly all the way round.
        let seen = self
            .seen
            .replace(now)
            .filter(|&seen| seen <= now || seen.duration_since(now).as_hours() >= 2);
        let has_come = |time| seen.is_some_and(|seen| is_between(time, seen, now));
        match (self.start, self.stop) {
            (Some(start), Some(stop)) if !is_between(now, start, stop) => Due::Wait,
            (Some(start), None) if !has_come(start) => Due::Wait,
            (None, Some(stop)) if has_come(stop) => Due::End,
            (_, None) => {
                self.start = None;
                Due::Mine
            }
            _ => Due::Mine,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Due::*;
    use super::*;

    #[test]
    fn two_times_make_a_daily_window_and_one_a_start_or_an_end() {
        let at = |hour| jiff::civil::time(hour, 0, 0, 0);
        let day = |start: Option<i8>, stop: Option<i8>| {
            let mut hours = Hours::new(start.map(at), stop.map(at));
            [21, 20, 23, 5, 7].map(|hour| hours.due(at(hour)))
        };
        assert_eq!(day(Some(22), Some(6)), [Wait, Wait, Mine, Mine, Wait]);
        assert_eq!(day(Some(22), None), [Wait, Wait, Mine, Mine, Mine]);
        assert_eq!(day(None, Some(6)), [Mine, Mine, Mine, Mine, End]);
        let again = |stop: Option<i8>| {
            Hours::new(Some(at(22)), stop.map(at)).without_lone_start().due(at(7))
        };
        assert_eq!([again(None), again(Some(6))], [Mine, Wait]);
    }
}
