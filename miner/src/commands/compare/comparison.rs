//! The command from start to end: it reads the baseline, runs the trials, and gives out the results.

use super::baseline::{Baseline, Change, ChangeKind};
use super::hashes::{self, Conditions};
use super::report::Rerun;
use super::row::{Outcome, PROGRAMS, Row, WEBGPU};
use super::trial::Verdict;
use super::{browser, junit, listing, programs, report, schedule, table};
use crate::cli::{Compare, Language, Usage};
use crate::commands::kernels::export::{self, Hashes};
use crate::commands::provenance;
use crate::output::stdout::print;
use crate::run::{Setup, signal};
use adit_bitecoin::Bitecoin;
use adit_common::text;
use adit_engine::algorithm::Algorithm;
use adit_engine::device::{Device, Inventory, Scope};
use adit_gpu::Backend;
use adit_scrypt::Scrypt;
use anyhow::{Result, bail, ensure};
use serde_json::json;
use std::path::Path;
use tracing::{info, warn};

const STOPPED: &str = "the comparison was stopped before its end";

pub fn run(flags: &Compare, hashes: Hashes<'_>, setup: &Setup, as_json: bool) -> Result<()> {
    // Whatever is wrong with the flags is found before a long run, and not after it.
    let baseline = flags.baseline.as_deref().map(Baseline::read).transpose()?;
    let [read, written] =
        [&flags.baseline, &flags.junit].map(|path| path.as_ref()?.canonicalize().ok());
    ensure!(
        read.is_none() || read != written,
        Usage("--junit would overwrite the baseline".into())
    );
    flags.report.as_deref().map(report::check_writable).transpose()?;
    let junit = flags.junit.as_deref().map(junit::Writer::create).transpose()?;
    let seed = flags.seed.unwrap_or_else(|| flags.seconds.map_or(1, |_| fastrand::u32(..).into()));
    let inventory = &setup.choice.discover(&setup.settings.drivers);
    let verdicts = match verdicts(flags, hashes, seed, inventory, setup) {
        Ok(verdicts) => verdicts,
        Err(error) => {
            junit
                .map(|junit| junit.write(&[], &[("the run".into(), format!("{error:#}"))], seed))
                .transpose()?;
            return Err(error);
        }
    };
    let is_cut_short = setup.settings.stop().is_set();

    let rows: Vec<_> = verdicts.iter().map(|verdict| verdict.row.clone()).collect();
    let is_asked_for =
        |row: &Row| !is_cut_short && is_asked_for(row, flags, hashes, inventory, setup);
    let changes = baseline.as_ref().map(|baseline| baseline.changes(&rows, seed, is_asked_for));
    if as_json {
        let mut json =
            provenance::stamped(json!({ "seed": seed, "stopped": is_cut_short, "results": rows }));
        changes.iter().for_each(|changes| json["changes"] = json!(changes));
        print(format_args!("{json:#}"))?;
    } else {
        print(table::text(&verdicts))?;
        baseline
            .zip(changes.as_ref())
            .map(|(baseline, changes)| print(format_args!("\n{}", baseline.text(changes))))
            .transpose()?;
    }
    table::lack_of_gpu(&rows).filter(|_| !is_cut_short).inspect(|warning| warn!("{warning}"));

    let gone = changes.iter().flatten().filter(|change| change.kind == ChangeKind::Gone);
    let mut errors: Vec<_> = gone.map(|change| (change.what.clone(), change.how.clone())).collect();
    errors.extend(is_cut_short.then(|| ("the run".into(), STOPPED.into())));
    let junit = junit.map(|junit| junit.write(&verdicts, &errors, seed));
    flags.report.as_ref().map(|parent| write_reports(parent, &verdicts)).transpose()?;
    junit.transpose()?;
    match changes.map_or_else(|| judge(&rows), |changes| judge_changes(&changes)) {
        Err(failure) if is_cut_short => bail!("{failure}. Also, {STOPPED}"),
        Ok(()) if is_cut_short => bail!(STOPPED),
        judged => judged,
    }
}

fn verdicts(
    flags: &Compare,
    hashes: Hashes<'_>,
    seed: u64,
    inventory: &Inventory,
    Setup { choice, settings }: &Setup,
) -> Result<Vec<Verdict>> {
    let listener = flags.browser.map(browser::listen).transpose()?;
    let devices = &choice.select_from(inventory, Scope::All)?;
    ensure!(
        flags.programs.is_none() || !devices.iter().all(Device::is_cpu),
        "no GPU was checked, because --programs found none. `adit devices` shows each driver that was tried"
    );
    let conditions = Conditions { devices, settings, seed, wants_reports: flags.report.is_some() };
    let mut trials = Vec::new();
    trials.extend(hashes.scrypt.into_iter().flat_map(|scrypt| hashes::trials(scrypt, conditions)));
    trials.extend(
        hashes.bitecoin.into_iter().flat_map(|bitecoin| hashes::trials(bitecoin, conditions)),
    );
    trials.extend(flags.programs.into_iter().flat_map(|count| programs::trials(count, conditions)));
    if flags.seconds.is_some() {
        info!("The first seed is {seed}. Ctrl-C gives the results so far");
    }
    signal::stop_on_signal(settings.stop())?;
    let mut verdicts = listing::failures(inventory, choice);
    verdicts.extend(schedule::run(&trials, flags.seconds, settings)?);
    // The browser comes last, so that its speed is measured alone too.
    if let Some(listener) = listener.filter(|_| !settings.stop().is_set()) {
        let page = export::sources(Language::Webgpu, hashes, settings)?;
        verdicts.extend(browser::verdicts(listener, page, settings.stop())?);
    }
    Ok(verdicts)
}

/// Whether the flags of this run let it have `row`, which comes from another run.
fn is_asked_for(
    row: &Row,
    flags: &Compare,
    hashes: Hashes<'_>,
    inventory: &Inventory,
    Setup { choice, settings }: &Setup,
) -> bool {
    let algorithms = [
        hashes.scrypt.map(|_| Scrypt::NAME),
        hashes.bitecoin.map(|_| Bitecoin::NAME),
        flags.programs.map(|_| PROGRAMS),
    ];
    let could_be_it = |device: &Device| {
        let mut backends = Backend::ALL.iter().filter(|backend| backend.name() == row.backend);
        !choice.numbers.contains(&device.number)
            && backends.any(|&backend| device.through(&[backend]).is_some())
    };
    let is_chosen = match &*row.backend {
        WEBGPU => flags.browser.is_some(),
        // Its number there need not be the one here, so it may be any device that `-d` has left out.
        _ if !choice.numbers.is_empty() && inventory.devices.iter().any(could_be_it) => false,
        _ => {
            choice.backends.is_empty()
                || choice.backends.iter().any(|backend| backend.name() == row.backend)
        }
    };
    let only_form = if row.is_on_cpu() {
        settings.isa.map(|isa| isa.to_string())
    } else {
        settings.form.map(|form| form.to_string())
    };
    is_chosen
        && algorithms.contains(&Some(&row.algorithm))
        && only_form.is_none_or(|form| form == row.form)
}

fn write_reports(parent: &Path, verdicts: &[Verdict]) -> Result<()> {
    for Verdict { row, explanation, report } in verdicts {
        if let Some((report, explanation)) = report.as_ref().zip(explanation.as_ref()) {
            let is_in_doubt = report.rerun == Rerun::Passed;
            let doubt =
                if is_in_doubt { ", but its test cases did not repeat the failure" } else { "" };
            info!(
                "Wrote a bug report to {}{doubt}",
                report.write(parent, row, explanation)?.display()
            );
        } else if row.backend == WEBGPU && row.has_failed() {
            info!(
                "The browser's failure has no folder. `adit kernels export --format webgpu` writes the page that shows it"
            );
        }
    }
    Ok(())
}

fn judge(rows: &[Row]) -> Result<()> {
    let count = |outcome| rows.iter().filter(|row| row.result == outcome).count();
    let failures = [
        (count(Outcome::Mismatch), "gave a different result than the CPU"),
        (count(Outcome::Error), "could not run"),
    ];
    let failures = failures
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"));
    let failures = Vec::from_iter(failures).join(" and ");
    ensure!(
        failures.is_empty(),
        "the comparison failed: of {}, {failures}",
        text::counted(rows.len() as u64, "check")
    );
    Ok(())
}

fn judge_changes(changes: &[Change]) -> Result<()> {
    let named = |kind, how: &'static str| {
        changes
            .iter()
            .filter(move |change| change.kind == kind)
            .map(move |change| format!("{} {how}", change.what))
    };
    let worse: Vec<_> = named(ChangeKind::NewFailure, "has a new failure")
        .chain(named(ChangeKind::Gone, "has gone"))
        .collect();
    ensure!(worse.is_empty(), "worse than the baseline: {}", text::printable(&worse.join("; ")));
    Ok(())
}
