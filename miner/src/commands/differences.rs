//! `adit differences`: whole searches, with no cache. It makes the table that is built in.

use super::on_device::on_first_device;
use crate::cli::Family;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_bitecoin::Bitecoin;
use adit_bitecoin::differences::{Search, to_json};
use adit_engine::algorithm::Algorithm;
use adit_protocol::puzzle::Hash;
use anyhow::Result;
use tracing::info;

pub fn run(bitecoin: &Bitecoin, family: &Family, setup: &Setup) -> Result<()> {
    let searches: Vec<_> = on_first_device(bitecoin, setup, &|device| {
        bitecoin.self_test(device)?;
        let search = |steps| {
            info!("Searching with {}", adit_common::text::counted(steps, "step"));
            Search::complete(Hash::unseeded(family.multiplier, steps), device)
        };
        family.steps.clone().map(search).collect()
    })?;
    print(to_json(&searches))
}
