//! What has changed since a saved result.
//!
//! Devices are paired by their names. Those that are left, as when the baseline comes from another
//! machine, are paired by their back ends, in order.

use super::row::{LISTING, Outcome, PROGRAMS, Row};
use crate::commands::provenance;
use adit_common::text;
use adit_gpu::Kind;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tracing::warn;

/// A result of eight GPUs has under 100 KiB.
const MAX_BYTES: u64 = 1 << 20;
/// A speed is measured so briefly that a smaller change says nothing.
const NOTABLE_RATIO: f64 = 1.2;

#[derive(Deserialize)]
pub struct Baseline {
    version: Option<String>,
    date: Option<String>,
    system: Option<String>,
    #[serde(default)]
    stopped: bool,
    results: Vec<Row>,
}

#[derive(Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub what: String,
    pub how: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    NewFailure,
    Gone,
    KnownFailure,
    Fixed,
    Device,
    Driver,
    Speed,
    New,
    NotChecked,
}

/// The rows of one device through one back end.
type Group<'a> = Vec<&'a Row>;
/// A group of the baseline, which may be empty, and the group of this run that takes its place.
type Pair<'a> = (Group<'a>, Group<'a>);

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let baseline: Self = provenance::read(path, MAX_BYTES)?;
            ensure!(!baseline.results.is_empty(), "it holds no result");
            if baseline.stopped {
                warn!("The baseline's run was stopped before its end, so it may lack some checks");
            }
            Ok(Self {
                results: baseline.results.into_iter().map(Row::tidied).collect(),
                ..baseline
            })
        };
        read().with_context(|| format!("cannot use the baseline {}", path.display()))
    }

    /// The worst come first. `is_asked_for` tells whether this run would have had a row of the baseline,
    /// had its device been there. `seed` is the first that this run has tried.
    pub fn changes(
        &self,
        rows: &[Row],
        seed: u64,
        is_asked_for: impl Fn(&Row) -> bool,
    ) -> Vec<Change> {
        let (mut changes, (pairs, missing)) =
            (Vec::new(), pair(groups(&self.results), groups(rows)));
        for (old, new) in pairs {
            changes.extend(group_changes(&old, &new, seed, &is_asked_for));
        }
        for old in missing {
            let (kind, how) = match old.iter().any(|row| is_asked_for(row)) {
                true => (ChangeKind::Gone, "it is in the baseline, and is not here"),
                false => (ChangeKind::NotChecked, "this run has left it out"),
            };
            changes.push(Change {
                kind,
                what: format!("{} on {}", old[0].backend, old[0].name),
                how: how.into(),
            });
        }
        changes.sort_by_key(|change| change.kind);
        changes
    }

    pub fn text(&self, changes: &[Change]) -> String {
        let version = self.version.as_ref().map(|version| format!("adit {version}"));
        let facts: Vec<_> = [&version, &self.date, &self.system]
            .into_iter()
            .flatten()
            .map(|fact| text::printable(fact))
            .collect();
        let origin =
            if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
        if changes.is_empty() {
            return format!("Nothing has changed since the baseline{origin}.");
        }
        let cells = |change: &Change| {
            [format!("  {}", change.kind.label()), format!("{}: {}", change.what, change.how)]
        };
        format!(
            "Changes since the baseline{origin}:\n{}",
            text::table(&Vec::from_iter(changes.iter().map(cells)))
        )
    }
}

impl ChangeKind {
    fn label(self) -> &'static str {
        match self {
            Self::NewFailure => "NEW FAILURE",
            Self::Gone => "GONE",
            Self::KnownFailure => "still fails",
            Self::Fixed => "fixed",
            Self::Device => "device",
            Self::Driver => "driver",
            Self::Speed => "speed",
            Self::New => "new",
            Self::NotChecked => "not checked",
        }
    }
}

fn groups(rows: &[Row]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for row in rows {
        let is_its_own = |group: &&mut Group<'_>| {
            (group[0].device, &group[0].name, &group[0].backend)
                == (row.device, &row.name, &row.backend)
        };
        match groups.iter_mut().find(is_its_own) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

/// Returns a pair for each new group, and then the old groups that are left.
fn pair<'a>(mut old: Vec<Group<'a>>, new: Vec<Group<'a>>) -> (Vec<Pair<'a>>, Vec<Group<'a>>) {
    // A software driver is no successor to a card's. The first release did not record the kind.
    let is_software = |row: &Row| {
        row.kind.map_or(
            ["llvmpipe", "pthread-", "cpu-", "SwiftShader"]
                .iter()
                .any(|name| row.name.starts_with(name)),
            |kind| kind == Kind::Software,
        )
    };
    let likenesses = [
        &(|a: &Row, b: &Row| a.name == b.name && a.device == b.device)
            as &dyn Fn(&Row, &Row) -> bool,
        &|a, b| a.name == b.name,
        &|a, b| {
            (is_software(a) || !is_software(b)) && a.algorithm != LISTING && b.algorithm != LISTING
        },
    ];
    let mut pairs: Vec<_> = new.into_iter().map(|group| (Vec::new(), group)).collect();
    for is_like in likenesses {
        for (partner, new) in pairs.iter_mut().filter(|(partner, _)| partner.is_empty()) {
            if let Some(at) = old
                .iter()
                .position(|old| old[0].backend == new[0].backend && is_like(old[0], new[0]))
            {
                *partner = old.remove(at);
            }
        }
    }
    (pairs, old)
}

fn group_changes(
    old: &[&Row],
    new: &[&Row],
    seed: u64,
    is_asked_for: impl Fn(&Row) -> bool,
) -> Vec<Change> {
    let (mut changes, now) = (Vec::new(), new[0]);
    let mut note = |kind, how| {
        changes.push(Change {
            kind,
            what: format!("{} on {}", now.backend, now.device_label()),
            how,
        })
    };
    match old.first() {
        None if now.algorithm == LISTING => {}
        None => note(ChangeKind::New, format!("{} is not in the baseline", now.name)),
        Some(before) if before.name != now.name => {
            note(ChangeKind::Device, format!("was {}, is {}", before.name, now.name))
        }
        Some(_) => {}
    }
    if let Some((before, after)) = old
        .first()
        .and_then(|row| row.driver.as_ref())
        .zip(now.driver.as_ref())
        .filter(|(a, b)| a != b)
    {
        note(ChangeKind::Driver, format!("was {before}, is {after}"));
    }

    let mut unpaired = old.to_vec();
    for row in new {
        // A trial that could not start has no gap, unless it was asked to take one.
        let gap = |row: &Row| row.lookup_gap.map_or(1, u32::from);
        let is_same = |old: &&Row| {
            (&old.algorithm, &old.form, gap(old)) == (&row.algorithm, &row.form, gap(row))
                && old
                    .parameters
                    .as_ref()
                    .zip(row.parameters.as_ref())
                    .is_none_or(|(then, now)| then == now)
        };
        let before = unpaired.iter().position(is_same).map(|at| unpaired.remove(at));
        let found = row_changes(before, row, seed)
            .into_iter()
            .filter(|&(kind, _)| kind != ChangeKind::New || !old.is_empty());
        changes.extend(found.map(|(kind, how)| Change { kind, what: row.title(), how }));
    }
    let left_out = |row: &Row| Change {
        kind: ChangeKind::NotChecked,
        what: Row { device: now.device, ..row.clone() }.title(),
        how: row.parameters.iter().fold("only the baseline has it".into(), |text, parameters| {
            format!("{text}, with {parameters}")
        }),
    };
    changes.extend(unpaired.into_iter().filter(|row| is_asked_for(row)).map(left_out));
    changes
}

fn row_changes(before: Option<&Row>, row: &Row, seed: u64) -> Vec<(ChangeKind, String)> {
    let state = |row: &Row| match (row.result, row.stage()) {
        (Outcome::Agrees, _) => "agreement".into(),
        (Outcome::Mismatch | Outcome::Error, _)
            if row.algorithm == PROGRAMS && row.seed.is_some() =>
        {
            format!("a failure of the program with seed {}", row.seed.unwrap_or_default())
        }
        (Outcome::Mismatch, Some(stage)) => format!("a mismatch in {stage}"),
        (Outcome::Mismatch, None) => "a mismatch".into(),
        (Outcome::Error, _) => "a failure to run".to_owned(),
    };
    let Some(before) = before else {
        let kind = if row.has_failed() { ChangeKind::NewFailure } else { ChangeKind::New };
        return vec![(kind, format!("{}, which the baseline does not have", state(row)))];
    };
    let turn = format!("from {} to {}", state(before), state(row));
    match (before.has_failed(), row.has_failed()) {
        (true, true) if state(before) == state(row) && has_same_cause(before, row) => {
            vec![(ChangeKind::KnownFailure, state(row))]
        }
        (true, true) if state(before) == state(row) => {
            vec![(
                ChangeKind::NewFailure,
                format!("its cause used to be \"{}\"", before.error.as_deref().unwrap_or_default()),
            )]
        }
        (_, true) => vec![(ChangeKind::NewFailure, turn)],
        (true, false) => match before
            .seed
            .filter(|failing| failing.wrapping_sub(seed) >= row.programs.unwrap_or(1))
        {
            Some(failing) => vec![(
                ChangeKind::NotChecked,
                format!("it agrees, but the baseline failed with --seed {failing}"),
            )],
            None => vec![(ChangeKind::Fixed, turn)],
        },
        (false, false) => {
            let rates = row.rates().filter_map(|(rate, now)| Some((rate, before.rate(rate)?, now)));
            let notable =
                rates.filter(|(_, then, now)| (now / then).max(then / now) >= NOTABLE_RATIO);
            notable
                .map(|(rate, then, now)| {
                    (
                        ChangeKind::Speed,
                        format!(
                            "from {} to {} ({:+.0}%)",
                            rate.show(then),
                            rate.show(now),
                            100.0 * (now / then - 1.0)
                        ),
                    )
                })
                .collect()
        }
    }
}

/// Compares adit's own words for two failures to run, without numbers or what the driver has said. The first
/// release, which recorded no driver, had other words, so its failures match any.
fn has_same_cause(before: &Row, row: &Row) -> bool {
    let words = |row: &Row| {
        let error = text::printable(row.error.as_deref().unwrap_or_default());
        error.split(['.', '"']).next().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "")
    };
    before.driver.is_none() || words(before) == words(row)
}
