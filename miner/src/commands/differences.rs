//! `adit differences`: whole searches, with no cache. It makes the table that is built in.

use super::{on_first_device, print};
use crate::bitecoin::solver::differences::{Search, to_json};
use crate::cli::Family;
use crate::device::{Algorithm, Bitecoin, Choice, Settings};
use crate::log;
use adit_protocol::puzzle::Hash;
use anyhow::Result;

pub fn run(family: &Family, choice: &Choice, settings: &Settings) -> Result<()> {
    let searches: Vec<_> = on_first_device::<Bitecoin, _>(choice, settings, &|device| {
        Bitecoin::self_test(device)?;
        let search = |steps| {
            log::line(format_args!("Searching with {}", adit_common::text::counted(steps, "step")));
            Search::complete(Hash::unseeded(family.multiplier, steps), device)
        };
        family.steps.clone().map(search).collect()
    })?;
    print(to_json(&searches))
}
