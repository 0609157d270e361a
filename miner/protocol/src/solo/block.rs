//! A solved block, in the form in which it is saved and sent.

use crate::job::{Root, Share, sha256d};
use adit_common::text::printable;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const FORMAT: u32 = 1;
/// The name of the chain of a node that does not tell it.
pub const UNKNOWN_CHAIN: &str = "unknown";

/// A block's hash, with its bytes in the order of a header.
pub type BlockHash = [u8; 32];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub format: u32,
    pub chain: String,
    pub height: u32,
    /// The hash is displayed as a node writes it.
    pub hash: String,
    /// What `submitblock` takes.
    pub hex: String,
}

impl Block {
    /// It returns `None` for a share of a job that is not a node's.
    pub fn assemble(share: &Share) -> Option<Self> {
        let job = &share.job;
        let (Some(body), Root::Open { coinbase: [before, after], .. }) =
            (&job.body, &job.template.root)
        else {
            return None;
        };
        let header = share.header();
        // The coinbase has no witness. The node adds that.
        let parts = [
            &header.0[..],
            &compact_size(body.transactions),
            before,
            &job.extranonce.extranonce1,
            &share.extranonce2,
            after,
            &body.bytes,
        ];
        Some(Self {
            format: FORMAT,
            chain: body.chain.clone(),
            height: body.prize.height,
            hash: hex::encode(reversed(sha256d(&[&header.0]))),
            hex: hex::encode(parts.concat()),
        })
    }

    /// Its hash as its hex gives it, unless that is damaged.
    pub fn hash(&self) -> Option<BlockHash> {
        Some(sha256d(&[&hex::decode(self.hex.get(..160)?).ok()?]))
    }

    /// The block that it builds on, unless its hex is damaged.
    pub fn parent(&self) -> Option<BlockHash> {
        hex::FromHex::from_hex(self.hex.get(8..72)?).ok()
    }

    /// Whether the block could be for a node of `chain`. That is not certain, because different coins give
    /// their chains the same names.
    pub fn may_belong_to(&self, chain: &str) -> bool {
        self.chain == chain || self.chain == UNKNOWN_CHAIN || chain == UNKNOWN_CHAIN
    }
}

/// Its name in the log.
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {} ({})", self.height, printable(&self.hash))
    }
}

/// A node writes a hash in the reverse of the order that it has in a block.
pub fn reversed(mut hash: [u8; 32]) -> [u8; 32] {
    hash.reverse();
    hash
}

pub fn compact_size(size: usize) -> Vec<u8> {
    match size {
        ..0xfd => vec![size as u8],
        0xfd..0x1_0000 => [&[0xfd][..], &(size as u16).to_le_bytes()].concat(),
        _ => [&[0xfe][..], &(size as u32).to_le_bytes()].concat(),
    }
}

/// `bytes` with their number before them.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&compact_size(bytes.len()), bytes].concat()
}
