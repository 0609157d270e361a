//! The distances between indices that make good pairs: those for which the hash gains a number D
//! with few signed binary digits. They depend only on the multiplier and the steps.
//!
//! A search is spread over as many rounds as it takes, and kept in the cache. A table for the standard
//! multiplier is built in. `adit differences` makes it, in the same format.

use super::sifting::Sifting;
use crate::device::BitecoinDevice;
use crate::progression::{Progression, bases};
use adit_common::fault::Fault;
use adit_common::store;
use adit_common::u256::{U256, U256Ext};
use adit_protocol::puzzle::Hash;
use adit_shared::bitecoin::Sieve;
use serde::{Deserialize, Serialize};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

const FORMAT: u32 = 1;
const FILE: &str = "differences.json";
/// The cache keeps this many searches, the latest first.
const MAX_CACHED: usize = 256;
/// A longer distance leaves too few bases.
const MAX_DISTANCE: u64 = 3 << 30;
/// How many top bits a search with one, two, or more merges gets to clear.
const SPANS: [u32; 3] = [204, 228, 252];
/// How many distances are kept for each span.
const KEPT: usize = 4;

/// What is known for one multiplier and number of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    multiplier: String,
    steps: u32,
    /// Every distance below this has been looked at.
    searched: u64,
    pub distances: Vec<i64>,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    format: u32,
    searches: Vec<Search>,
}

/// The file that holds `searches`, with a line for each.
pub fn to_json(searches: &[Search]) -> String {
    let line = |search| serde_json::to_string(search).expect("it holds only strings and numbers");
    let lines: Vec<_> = searches.iter().map(line).collect();
    format!("{{\"format\":{FORMAT},\"searches\":[\n{}\n]}}", lines.join(",\n"))
}

/// A file that is damaged or of a later format holds nothing.
fn from_json(json: &[u8]) -> Vec<Search> {
    let File { format, mut searches } = serde_json::from_slice(json).unwrap_or_default();
    let is_distance = |distance: &i64| (1..MAX_DISTANCE).contains(&distance.unsigned_abs());
    searches.retain(|search| {
        format == FORMAT && search.searched > 0 && search.distances.iter().all(is_distance)
    });
    searches
}

/// The searches that are built in or cached. Every device's solver shares them.
pub struct DifferenceCache {
    built_in: Vec<Search>,
    cached: Mutex<Vec<Search>>,
    folder: Option<std::path::PathBuf>,
}

impl DifferenceCache {
    /// With what is saved in `folder`, if there is one.
    pub fn open(folder: Option<std::path::PathBuf>) -> Self {
        let saved = folder.as_ref().and_then(|folder| store::read_cache(&folder.join(FILE)));
        let cached = Mutex::new(from_json(saved.unwrap_or_default().as_bytes()));
        Self { built_in: from_json(include_bytes!("standard.json")), cached, folder }
    }

    fn cached(&self) -> MutexGuard<'_, Vec<Search>> {
        self.cached.lock().expect("nothing panics while holding the cache")
    }

    /// The search for `hash`. If it is not complete, it is first carried on for about `time`.
    pub fn improve(
        &self,
        hash: Hash,
        device: &mut dyn BitecoinDevice,
        time: Duration,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Search, Fault> {
        let blank = Search::new(hash);
        let is_same =
            |other: &Search| (&other.multiplier, other.steps) == (&blank.multiplier, blank.steps);
        let known =
            self.built_in.iter().chain(&*self.cached()).find(|known| is_same(known)).cloned();
        let mut search = known.unwrap_or_else(|| blank.clone());
        if search.searched < MAX_DISTANCE {
            let survivors = (time.as_secs_f64() * 4000.0).clamp(64.0, 8192.0) as u32;
            search.carry_on(hash, device, MAX_DISTANCE, survivors, time, is_cancelled)?;
            let mut cached = self.cached();
            cached.retain(|other| !is_same(other));
            cached.insert(0, search.clone());
            cached.truncate(MAX_CACHED);
            if let Some(folder) = &self.folder {
                // A cache that cannot be written only costs the time to search again.
                let _ = store::write(folder, FILE, to_json(&cached).as_bytes());
            }
        }
        Ok(search)
    }
}

impl Search {
    /// The distance 1 stands in until there is a better one.
    fn new(hash: Hash) -> Self {
        let multiplier = format!("{:#x}", hash.multiplier());
        Self { multiplier, steps: hash.steps, searched: 1, distances: vec![1] }
    }

    /// A whole search, with no time limit.
    pub fn complete(hash: Hash, device: &mut dyn BitecoinDevice) -> Result<Self, Fault> {
        let mut search = Self::new(hash);
        search.carry_on(hash, device, MAX_DISTANCE, 1 << 16, Duration::MAX, &|| false)?;
        Ok(search)
    }

    /// Sifts the next distances below `end`, forwards and backwards, and ranks the survivors.
    fn carry_on(
        &mut self,
        hash: Hash,
        device: &mut dyn BitecoinDevice,
        mut end: u64,
        survivors: u32,
        time: Duration,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(), Fault> {
        let progression = Progression::of(hash);
        // The second sieve gets more time, so that it can cover the same range as the first.
        for (is_backwards, sign, time) in [(false, 1, time / 2), (true, -1, time)] {
            let pairing = progression.differences(is_backwards).pairing(0);
            let range = self.searched..end;
            let sieve = Sieve::Differences;
            let sifting = Sifting {
                speed: 0.0,
                sieve,
                pairing,
                range,
                wanted: survivors,
                time,
                is_cancelled,
            };
            let sifted = sifting.run(device)?;
            let places = device.places(&[0..sifted.length])?;
            let is_inside = |place: &u32| sifting.range.contains(&u64::from(*place));
            if !places.iter().all(is_inside) {
                return Err(Fault::Wrong("the sieve gave a place outside its range".into()));
            }
            self.distances.extend(places.into_iter().map(|place| sign * i64::from(place)));
            end = sifted.reached;
        }
        let best = |merges| ranked(&progression, &self.distances, merges).into_iter().take(KEPT);
        self.distances = (1..=SPANS.len()).flat_map(best).collect();
        self.distances.sort_unstable();
        self.distances.dedup();
        self.searched = end;
        Ok(())
    }
}

/// `distances`, with the best for a search of `merges` merges first.
pub fn ranked(progression: &Progression, distances: &[i64], merges: usize) -> Vec<i64> {
    let span = SPANS[merges.min(SPANS.len()) - 1];
    let mut rated: Vec<_> = distances.iter().map(|&d| (merit(progression, d, span), d)).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    rated.into_iter().map(|(_, distance)| distance).collect()
}

/// Estimates in how many ways two pairs at `distance` can be chosen so that their top `span` bits agree.
fn merit(progression: &Progression, distance: i64, span: u32) -> f64 {
    let gain = progression.gain(distance);
    // The chances that two pairs have agreed so far with no carry, and with one.
    let (mut agreeing, number) = ([0.5, 0.5], U256::from_big(&gain));
    for bit in (256 - span..256).map(|bit| usize::from(number.has_bit(bit))) {
        agreeing[1 - bit] /= 4.0;
        agreeing[bit] += agreeing[1 - bit];
    }
    // A pair is of no use if its second hash passes the modulus.
    let below = 1.0 - f64::from(progression.fraction(&gain)) / 2_f64.powi(32);
    let bases = bases(distance);
    agreeing[0] * (below * (bases.end - bases.start) as f64).powi(2)
}

/// The bit above each digit of the non-adjacent form of `number`.
pub fn digits(number: U256) -> U256 {
    U256::from_big(&(number.big() * 3_u8)) ^ number
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::small_cpu;
    use adit_protocol::puzzle::STANDARD_MULTIPLIER;

    /// A whole search takes too long here, so this sifts only the surroundings of each entry.
    #[test]
    fn the_built_in_table_is_complete_and_each_best_distance_is_found_again() {
        let (table, mut device) = (DifferenceCache::open(None).built_in, small_cpu());
        assert_eq!(Vec::from_iter(table.iter().map(|search| search.steps)), Vec::from_iter(2..=64));
        for entry in table {
            let hash = Hash::unseeded(STANDARD_MULTIPLIER, entry.steps);
            let best = |search: &Search| ranked(&Progression::of(hash), &search.distances, 3)[0];
            let middle = best(&entry).unsigned_abs();
            let mut nearby =
                Search { searched: middle.saturating_sub(1 << 17).max(1), ..Search::new(hash) };
            nearby
                .carry_on(hash, &mut device, middle + (1 << 17), 512, Duration::MAX, &|| false)
                .unwrap();
            assert_eq!((&entry.multiplier, entry.searched), (&nearby.multiplier, MAX_DISTANCE));
            assert_eq!(best(&nearby), best(&entry), "{entry:?}");
        }
    }

    #[test]
    fn a_search_goes_on_from_the_cache_and_a_damaged_cache_only_starts_it_again() {
        let (folder, hash) = (tempfile::tempdir().unwrap(), Hash::unseeded(u128::MAX / 7, 9));
        let searched = || {
            let cache = DifferenceCache::open(Some(folder.path().into()));
            cache.improve(hash, &mut small_cpu(), Duration::ZERO, &|| false).unwrap().searched
        };
        let first = searched();
        assert!(first > 1 && searched() > first);
        for damage in [
            r#"{"format":1,"sear"#.into(),
            to_json(&[Search { distances: vec![0], searched: 99, ..Search::new(hash) }]),
        ] {
            std::fs::write(folder.path().join(FILE), damage).unwrap();
            assert_eq!(searched(), first);
        }
    }

    /// A file of format 1, which every later release has to open.
    #[test]
    fn format_1_opens_whole() {
        let line = r#"{"multiplier":"0x5","steps":3,"searched":77,"distances":[-9,70]}"#;
        let file = format!("{{\"format\":1,\"searches\":[\n{line}\n]}}");
        assert_eq!(to_json(&from_json(file.as_bytes())), file);
    }
}
