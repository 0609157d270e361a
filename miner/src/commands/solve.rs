//! `adit solve`: the proof of work for one header.

use super::print;
use crate::cli::Usage;
use crate::device::{Choice, Settings};
use crate::mining::solve;
use adit_protocol::pow::Header;
use anyhow::{Result, ensure};

/// A thousand of the fastest GPUs would take years.
const MAX_HASHES: f64 = 1e18;

pub fn run(header: Header, choice: Choice, settings: &Settings) -> Result<()> {
    let job = solve::job(header);
    let nbits = job.template.nbits;
    ensure!(
        job.difficulty.hashes() < MAX_HASHES,
        Usage(format!("the header's nBits, {nbits:08x}, ask for more work than can be done"))
    );
    let outcome = solve::run(job, choice, settings)?;
    if let Some(share) = outcome.summary {
        let solved = share.job.header(&share.extranonce2).with_nonce(share.nonce);
        print(format_args!(
            "header  {solved}\nnonce   {}\ntime    {}\nscrypt  {}",
            share.nonce,
            solved.words()[17],
            share.digest
        ))?;
    }
    outcome.result.map(drop)
}
