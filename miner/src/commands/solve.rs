//! `adit solve`: the proof of work for one header.

use crate::cli::Usage;
use crate::output::stdout::print;
use crate::run::{Setup, solve};
use adit_engine::scan::Reference;
use adit_protocol::job::sha256d;
use adit_protocol::pow::{Digest, Header, Target};
use adit_protocol::solo::block::reversed;
use adit_scrypt::Scrypt;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tracing::{info, warn};

/// A header that needs more hashes than this is refused. A thousand of the fastest GPUs would take years.
const MAX_HASHES: f64 = 1e18;

pub struct Solution {
    pub header: Header,
    digest: Digest,
}

pub enum Outcome {
    Solved(Solution),
    /// The user has stopped the search, which could go on from this header.
    Stopped(Header),
}

impl Solution {
    /// The block's hash, as a node writes it.
    pub fn hash(&self) -> String {
        hex::encode(reversed(sha256d(&[&self.header.0])))
    }

    pub fn json(&self) -> Value {
        let header = self.header;
        json!({
            "hash": self.hash(),
            "merkle_root": hex::encode(Vec::from_iter(header.0[36..68].iter().rev().copied())),
            "pow_hash": hex::encode(reversed(self.digest.to_bytes())),
            "nonce": header.nonce(),
            "time": header.time(),
            "bits": format!("{:08x}", header.nbits()),
            "header": header.to_string(),
        })
    }
}

/// Tries `first`, and then the nonces and the times that follow it.
pub fn search(scrypt: &Scrypt, first: Header, setup: &Setup) -> Result<Outcome> {
    let job = solve::job(first);
    ensure!(
        job.difficulty.hashes() < MAX_HASHES,
        Usage(format!(
            "the header's nBits, {:08x}, ask for more work than can be done",
            first.nbits()
        ))
    );
    // Of several solutions the devices may report any, so a header that is one already is kept from them.
    let digest = scrypt.scalar().digest(first);
    if digest.meets(job.target) {
        return Ok(Outcome::Solved(Solution { header: first, digest }));
    }
    Ok(match solve::run(scrypt, job, first.nonce(), setup)? {
        solve::End::Solved(share) => {
            Outcome::Solved(Solution { header: share.header(), digest: share.digest })
        }
        solve::End::Stopped { hashes } => Outcome::Stopped(first.advanced_with_time(hashes)),
    })
}

pub fn run(scrypt: &Scrypt, first: Header, setup: &Setup, as_json: bool) -> Result<()> {
    if let Err(why) = Target::check_nbits(first.nbits()) {
        warn!(
            "no node takes the nBits {:08x}: {why}. In a header their bytes are reversed",
            first.nbits()
        );
    }
    match search(scrypt, first, setup)? {
        Outcome::Solved(solution) if as_json => print(format_args!("{:#}", solution.json())),
        Outcome::Solved(solution @ Solution { header, digest }) => {
            let (nonce, time, hash) = (header.nonce(), header.time(), solution.hash());
            print(format_args!(
                "header  {header}\nnonce   {nonce}\ntime    {time}\nscrypt  {digest}\nhash    {hash}"
            ))
        }
        Outcome::Stopped(next) => {
            info!("Stopped. To go on from here, solve this header: {next}");
            Ok(())
        }
    }
}
