//! `adit solve`: the proof of work for one header.

use crate::cli::Usage;
use crate::output::stdout::print;
use crate::run::{Setup, solve};
use adit_engine::algorithm::Algorithm;
use adit_protocol::pow::Header;
use anyhow::{Result, ensure};

/// A header that needs more hashes than this is refused. A thousand of the fastest GPUs would take years.
const MAX_HASHES: f64 = 1e18;

pub fn run(algorithm: &impl Algorithm, header: Header, setup: &Setup) -> Result<()> {
    let job = solve::job(header);
    let nbits = job.template.nbits;
    ensure!(
        job.difficulty.hashes() < MAX_HASHES,
        Usage(format!("the header's nBits, {nbits:08x}, ask for more work than can be done"))
    );
    if let Some(share) = solve::run(algorithm, job, setup)? {
        let solved = share.job.header(&share.extranonce2).with_nonce(share.nonce);
        print(format_args!(
            "header  {solved}\nnonce   {}\ntime    {}\nscrypt  {}",
            share.nonce,
            solved.words()[17],
            share.digest
        ))?;
    }
    Ok(())
}
