//! The results as text for people.

use super::row::{Outcome, Row};
use super::trial::Verdict;
use crate::commands::rates;
use adit_common::text;
use adit_gpu::Kind;

/// The table, what its rates mean, and what is wrong with each trial that has failed.
pub fn text(verdicts: &[Verdict]) -> String {
    let rows = || verdicts.iter().map(|verdict| &verdict.row);
    let heading =
        ["hash", "device", "name", "back end", "form", "result", "speed"].map(String::from);
    let cells = |row: &Row| {
        [
            row.algorithm.clone(),
            row.device_label(),
            row.name.clone(),
            row.backend.clone(),
            row.form_label(),
            row.verdict(),
            row.speed(),
        ]
    };
    let mut parts =
        vec![text::table(&Vec::from_iter([heading].into_iter().chain(rows().map(cells))))];

    let explained = rates::ALL
        .iter()
        .filter(|rate| !rate.meaning.is_empty() && rows().any(|row| row.rate(rate).is_some()));
    let legend: Vec<_> = explained
        .map(|rate| format!("{} is Bitecoin's {}: {}.", rate.unit, rate.name, rate.meaning))
        .collect();
    parts.extend((!legend.is_empty()).then(|| legend.join("\n")));
    parts.extend(verdicts.iter().filter_map(Verdict::failure));
    parts.join("\n\n")
}

/// A warning, unless a real GPU is among the `rows`.
pub fn lack_of_gpu(rows: &[Row]) -> Option<&'static str> {
    let gpus = || {
        rows.iter().filter(|row| {
            !row.is_on_cpu() && (row.device.is_some() || row.result != Outcome::Error)
        })
    };
    if gpus().next().is_none() {
        Some("No GPU was checked. `adit devices` shows each driver that was tried")
    } else if gpus().all(|row| row.kind == Some(Kind::Software)) {
        Some("No hardware GPU was checked: each driver here runs its kernels on the CPU")
    } else {
        None
    }
}
