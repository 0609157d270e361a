//! The exchange's scoreboard.

use adit_common::text;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

/// Beyond this many names, one that has left is forgotten.
const MAX_NAMES: usize = 1024;
const MAX_LISTED: usize = 20;

#[derive(Default)]
pub struct Ledger {
    /// How many bids the exchange has found right, and how many wrong.
    pub right: u64,
    pub wrong: u64,
    /// Whether the log tells of players and rounds.
    pub is_logging: bool,
    pub(super) players: BTreeMap<String, Record>,
}

#[derive(Default)]
pub(super) struct Record {
    pub is_present: bool,
    pub wins: u64,
    /// These three count only the bids that were on time.
    pub bids: u64,
    pub scores: u64,
    pub best: u64,
    pub late: u64,
}

#[derive(Clone, Default)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().expect("nothing panics while holding the ledger")
    }
}

impl Ledger {
    pub(super) fn tell(&self, news: impl std::fmt::Display) {
        if self.is_logging {
            tracing::info!("{news}");
        }
    }

    pub(super) fn record(&mut self, name: &str) -> &mut Record {
        if self.players.len() >= MAX_NAMES && !self.players.contains_key(name) {
            let absent = self.players.iter().filter(|(_, record)| !record.is_present);
            let least = absent.min_by_key(|(_, record)| record.bids).map(|(name, _)| name.clone());
            least.and_then(|name| self.players.remove(&name));
        }
        self.players.entry(name.into()).or_default()
    }

    /// A table of the players with the most wins, unless nobody has played.
    pub fn scoreboard(&self) -> Option<String> {
        let mut players =
            Vec::from_iter(self.players.iter().filter(|(_, record)| record.bids + record.late > 0));
        players.sort_by_key(|(_, record)| std::cmp::Reverse((record.wins, record.scores)));
        let row = |&(name, Record { wins, bids, scores, best, late, .. }): &(&String, &Record)| {
            let mean = format!("{:.1}", *scores as f64 / (*bids).max(1) as f64);
            [name as &dyn ToString, wins, bids, late, &mean, best].map(ToString::to_string)
        };
        let head = ["player", "wins", "bids", "late", "mean score", "best"].map(String::from);
        let rows =
            Vec::from_iter([head].into_iter().chain(players.iter().take(MAX_LISTED).map(row)));
        (!players.is_empty()).then(|| text::table(&rows))
    }
}
