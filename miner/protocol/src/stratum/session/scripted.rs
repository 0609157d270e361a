//! A pool for tests, which says what it is told to, with a clock that they move.

use super::*;
use crate::pow::Digest;
use std::sync::Arc;

pub struct Pool<'c> {
    pub session: Session<'c>,
    pub now: Instant,
}

impl<'c> Pool<'c> {
    pub fn new(config: &'c Config) -> Self {
        let now = Instant::now();
        Self { session: Session::new(config, config.address.clone(), false, None, now), now }
    }

    /// A session that has logged in, with nothing left to poll.
    pub fn mining(config: &'c Config) -> Self {
        let mut pool = Self::new(config);
        pool.say(json!({ "id": 1, "result": [null, "f800", 4], "error": null }));
        pool.say(json!({ "id": 2, "result": true, "error": null }));
        pool.call("mining.set_difficulty", json!([1]));
        pool.heard();
        pool.events();
        pool
    }

    pub fn try_say(&mut self, message: impl ToString) -> Result<(), End> {
        self.session.handle_line(message.to_string().as_bytes(), self.now)
    }

    pub fn say(&mut self, message: impl ToString) {
        self.try_say(message).unwrap();
    }

    pub fn try_call(&mut self, method: &str, params: Value) -> Result<(), End> {
        self.try_say(json!({ "id": null, "method": method, "params": params }))
    }

    pub fn call(&mut self, method: &str, params: Value) {
        self.try_call(method, params).unwrap();
    }

    /// Sends the job `id`, whose work is set apart by `time`, and returns it as it was announced.
    pub fn notify(&mut self, id: &str, time: u32, clean: bool) -> Option<Arc<Job>> {
        self.call("mining.notify", job(id, time, clean));
        self.job()
    }

    pub fn job(&mut self) -> Option<Arc<Job>> {
        let job = |event| if let Event::Job(job) = event { Some(job) } else { None };
        self.events().into_iter().filter_map(job).next_back()
    }

    pub fn heard(&mut self) -> Vec<Value> {
        let lines = std::iter::from_fn(|| self.session.poll_line());
        lines.map(|line| serde_json::from_str(line.strip_suffix('\n').unwrap()).unwrap()).collect()
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.session.poll_event()).collect()
    }

    pub fn verdicts(&mut self) -> Vec<Verdict> {
        let verdict =
            |event| if let Event::Verdict(_, verdict) = event { Some(verdict) } else { None };
        self.events().into_iter().filter_map(verdict).collect()
    }

    pub fn notices(&mut self) -> Vec<String> {
        let notice = |event| if let Event::Notice(notice) = event { Some(notice) } else { None };
        self.events().into_iter().filter_map(notice).collect()
    }

    /// Hands over a share whose hash has the top word `top`, and returns what was sent for it.
    pub fn submit(&mut self, job: &Arc<Job>, top: u32) -> Option<Value> {
        let (extranonce2, digest) =
            (job.extranonce2(1), Digest::from_words([0, 0, 0, 0, 0, 0, 0, top]));
        let share = Share { job: Arc::clone(job), extranonce2, nonce: 0xabc, digest, device: 0 };
        self.session.handle_share(&share, self.now);
        self.heard().pop()
    }

    pub fn wait(&mut self, seconds: u64) -> Result<(), End> {
        self.now += Duration::from_secs(seconds);
        self.session.handle_tick(self.now)
    }
}

pub fn job(id: &str, time: u32, clean: bool) -> Value {
    json!([
        id,
        "00".repeat(32),
        "01",
        "02",
        [],
        "00000002",
        "1b148272",
        format!("{time:08x}"),
        clean,
        "extra"
    ])
}
