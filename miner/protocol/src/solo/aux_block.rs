//! An aux chain's block: as its node offers it, and as it is saved and sent once it is solved.

use super::block::{compact_size, reversed};
use super::template::Hex;
use crate::coins::Coins;
use crate::job::{AuxLeaf, AuxWork, Prize, Root, Share, sha256d};
use crate::pow::{Digest, Target};
use adit_common::text::printable;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const FORMAT: u32 = 1;

/// The answer to `createauxblock`.
#[derive(Deserialize)]
pub struct AuxTemplate {
    hash: Hex<[u8; 32]>,
    chainid: u32,
    height: u32,
    #[serde(default)]
    coinbasevalue: u64,
    bits: Option<Hex<[u8; 4]>>,
    /// Both of these have their least significant byte first. Namecoin's name has the underscore.
    target: Option<Hex<[u8; 32]>>,
    #[serde(rename = "_target")]
    old_target: Option<Hex<[u8; 32]>>,
}

impl AuxTemplate {
    /// It returns `None` if the template has no target.
    pub fn into_work(self, maturity: u32) -> Option<AuxWork> {
        let whole =
            self.target.or(self.old_target).map(|Hex(bytes)| Target::of(Digest::from_bytes(bytes)));
        let target =
            whole.or(self.bits.map(|Hex(bits)| Target::from_nbits(u32::from_be_bytes(bits))))?;
        let prize = Prize::new(self.height, Coins(self.coinbasevalue), None, maturity);
        Some(AuxWork { hash: reversed(self.hash.0), chain_id: self.chainid, target, prize })
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct AuxBlock {
    pub format: u32,
    /// The address of the node that made the block. No other node knows its contents.
    pub node: String,
    pub chain_id: u32,
    pub height: u32,
    /// These two are what `submitauxblock` takes.
    pub hash: String,
    pub auxpow: String,
}

fn branch_bytes(branch: &[[u8; 32]], index: u32) -> Vec<u8> {
    [compact_size(branch.len()), branch.concat(), index.to_le_bytes().into()].concat()
}

impl AuxBlock {
    /// `leaf` is one of those of the share's job.
    pub fn assemble(share: &Share, leaf: &AuxLeaf, node: String) -> Self {
        let Root::Open { coinbase: [before, after], branch } = &share.job.template.root else {
            unreachable!("a merged job has a coinbase")
        };
        let header = share.header();
        let parts = [
            before,
            &share.job.extranonce.extranonce1,
            &share.extranonce2,
            after,
            &sha256d(&[&header.0])[..],
            &branch_bytes(branch, 0),
            &branch_bytes(&leaf.branch, leaf.index),
            &header.0,
        ];
        Self {
            format: FORMAT,
            node,
            chain_id: leaf.work.chain_id,
            height: leaf.work.prize.height,
            hash: hex::encode(reversed(leaf.work.hash)),
            auxpow: hex::encode(parts.concat()),
        }
    }
}

/// Its name in the log.
impl fmt::Display for AuxBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "aux block {} ({})", self.height, printable(&self.hash))
    }
}
