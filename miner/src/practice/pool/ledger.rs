//! What the pool has seen, of all its miners together and of each.

use adit_common::text;
use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The list shows only this many of the fastest miners.
const MAX_LISTED: usize = 20;
/// The switches of this many jobs are enough for a median.
const MAX_SWITCHES: usize = 10_000;

#[derive(Default)]
pub struct Ledger {
    pub total: Tally,
    /// If this is set, the total counts only the miners with this user name.
    pub counted_user: Option<&'static str>,
    /// Those that are logged in, by their extranonces.
    pub(super) miners: BTreeMap<[u8; 4], Miner>,
    /// How long each job but a miner's first waited for its first share.
    switches: Vec<Duration>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
    /// The hashes that the accepted shares stand for.
    hashes: f64,
    /// The sum of the squares of the same, which gives the uncertainty.
    squares: f64,
}

pub(super) struct Miner {
    /// Both of these are printable text.
    pub user: String,
    pub program: String,
    pub peer: SocketAddr,
    pub since: Instant,
    pub difficulty: f64,
    pub tally: Tally,
}

#[derive(Clone, Default)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().expect("nothing panics while holding the ledger")
    }
}

impl Miner {
    fn rate(&self) -> f64 {
        self.tally.hashes / self.since.elapsed().as_secs_f64().max(1e-3)
    }
}

impl Ledger {
    /// An accepted share stands for this many `hashes`, and a rejected one for `None`.
    pub(super) fn add_share(&mut self, miner: [u8; 4], hashes: Option<f64>) {
        let Some(miner) = self.miners.get_mut(&miner) else { return };
        let is_counted = self.counted_user.is_none_or(|user| user == miner.user);
        for tally in [&mut miner.tally].into_iter().chain(is_counted.then_some(&mut self.total)) {
            match hashes {
                Some(hashes) => {
                    tally.accepted += 1;
                    tally.hashes += hashes;
                    tally.squares += hashes * hashes;
                }
                None => tally.rejected += 1,
            }
        }
    }

    pub(super) fn add_switch(&mut self, wait: Duration) {
        self.switches.extend((self.switches.len() < MAX_SWITCHES).then_some(wait));
    }

    /// The counts so far, which then start again from nothing.
    pub fn take_counts(&mut self) -> Self {
        let miners = std::mem::take(&mut self.miners);
        std::mem::replace(self, Self { miners, counted_user: self.counted_user, ..Self::default() })
    }

    /// A table of the miners with their rates by their shares, unless there is no miner.
    pub fn list(&self) -> Option<String> {
        let mut miners = Vec::from_iter(self.miners.values().map(|miner| (miner.rate(), miner)));
        miners.sort_by(|one, other| other.0.total_cmp(&one.0));
        let row = |&(rate, miner): &(f64, &Miner)| {
            let Miner { user, program, peer, tally: Tally { accepted, rejected, .. }, .. } = miner;
            let (rate, difficulty) = (text::rate(rate), text::difficulty(miner.difficulty));
            [user as &dyn ToString, peer, &rate, accepted, rejected, &difficulty, program]
                .map(ToString::to_string)
        };
        let head = ["miner", "from", "hashrate", "accepted", "rejected", "difficulty", "program"]
            .map(String::from);
        let table = text::table(&Vec::from_iter(
            [head].into_iter().chain(miners.iter().take(MAX_LISTED).map(row)),
        ));
        let rate = text::rate(miners.iter().map(|miner| miner.0).sum());
        (!miners.is_empty()).then(|| {
            format!("{table}\n{}, {rate} in all", text::counted(miners.len() as u64, "miner"))
        })
    }

    /// The pool's lines of a summary, for mining that took `seconds`.
    pub fn summary(&self, seconds: f64) -> impl fmt::Display + use<> {
        let Tally { accepted, rejected, hashes, squares } = self.total;
        let mut text = format!(
            "The practice pool, checking with the scrypt crate\n  shares      {accepted} accepted, {rejected} rejected"
        );
        if accepted > 0 {
            let (rate, spread) = (text::rate(hashes / seconds), 100.0 * squares.sqrt() / hashes);
            text += &format!("\n  hashrate    {rate} by the shares, give or take {spread:.1}%");
        }
        let mut switches = self.switches.clone();
        switches.sort();
        if let Some(&longest) = switches.last() {
            let [median, longest] =
                [switches[switches.len() / 2], longest].map(|time| text::span(time.as_secs_f64()));
            text +=
                &format!("\n  new jobs    first share after {median} (median), {longest} at most");
        }
        text
    }
}
