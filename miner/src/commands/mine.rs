//! `adit mine`: on the user's pools, nodes or exchanges.

use crate::cli::pools::Listed;
use crate::cli::{Mine, Usage};
use crate::output::stdout::print;
use crate::output::{log, stderr};
use crate::run::{self, Finished, RunOptions, Setup};
use adit_common::threads;
use adit_engine::algorithm::Algorithm;
use adit_engine::run::AfterRun;
use anyhow::Result;
use std::sync::mpsc;

pub fn options(mine: &Mine, pools: &[Listed], are_exchanges: bool) -> Result<RunOptions, Usage> {
    if mine.run.real_quiet {
        log::silence();
    }
    mine.run_options(pools, are_exchanges).map_err(|error| Usage(format!("{error:#}")))
}

pub fn run(algorithm: &impl Algorithm, options: RunOptions, setup: &Setup) -> Result<AfterRun> {
    conclude(run::mine(algorithm, setup, async |_| Ok(options))?)
}

/// Prints the summary of a run, however it ended. A reader that has stopped does not hold up the exit.
pub fn conclude(Finished { summary, result, .. }: Finished) -> Result<AfterRun> {
    stderr::flush();
    let Some(summary) = summary else { return result };
    let (sender, printed) = mpsc::channel();
    let printer = threads::spawn("summary", move || drop(sender.send(print(summary))));
    let printed = printed.recv_timeout(stderr::READER_PATIENCE).unwrap_or(Ok(()));
    let then = result?;
    printer?;
    printed.map(|()| then)
}
