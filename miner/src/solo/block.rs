//! Makes a job of a node's template (BIP 22 and 145, with Litecoin's MWEB), and a block of a share.

use super::vault::Block;
use crate::job::{Extranonce, Job, Root, Share, Template, sha256d};
use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;

/// Litecoin Core wants both at every height.
pub const RULES: [&str; 2] = ["mweb", "segwit"];
const UNDERSTOOD_RULES: [&str; 4] = ["csv", "mweb", "segwit", "taproot"];

/// The first is random for each job, which keeps miners that pay one address apart.
const EXTRANONCE_SIZES: (usize, u8) = (8, 4);

pub struct Payout {
    pub chain: String,
    script: Vec<u8>,
}

impl Payout {
    /// From the node's answer to `validateaddress`. It fails with what is wrong with the address.
    pub fn new(verdict: &Value, chain: String) -> Result<Self, String> {
        if verdict["isvalid"] != true {
            return Err(format!(
                "is not valid on the node's {chain} chain: it is for another network, or mistyped"
            ));
        }
        // The node calls more addresses valid than are safe: anyone could spend the others' coins.
        let script =
            hex::decode(verdict["scriptPubKey"].as_str().unwrap_or_default()).unwrap_or_default();
        match (script.first(), script.len()) {
            (None, _) => Err("is an MWEB address, which a coinbase cannot pay".into()),
            (Some(0x76), 25) | (Some(0xa9), 23) | (Some(0), 22 | 34) | (Some(0x51), 34) => {
                Ok(Self { chain, script })
            }
            _ => Err("is of a kind that adit does not know".into()),
        }
    }
}

/// Hashes are in the node's order, which is the reverse of a block's.
#[derive(Deserialize)]
struct Offer {
    version: u32,
    #[serde(with = "hex")]
    previousblockhash: [u8; 32],
    transactions: Vec<Transaction>,
    coinbasevalue: u64,
    curtime: u32,
    #[serde(with = "hex")]
    bits: [u8; 4],
    height: u32,
    #[serde(default)]
    rules: Vec<String>,
    default_witness_commitment: Option<Hex>,
    mweb: Option<Hex>,
    longpollid: Option<String>,
}

#[derive(Deserialize)]
struct Hex(#[serde(with = "hex")] Vec<u8>);

#[derive(Deserialize)]
struct Transaction {
    data: Hex,
    #[serde(with = "hex")]
    txid: [u8; 32],
}

/// A block that lacks only its extranonce2 and its nonce.
pub struct Draft {
    pub job: Arc<Job>,
    pub long_poll_id: Option<String>,
    chain: String,
    height: u32,
    coinbase: [Vec<u8>; 2],
    /// How many transactions there are, and all the bytes after the coinbase.
    rest: (usize, Vec<u8>),
}

fn reversed(mut hash: [u8; 32]) -> [u8; 32] {
    hash.reverse();
    hash
}

fn compact_size(size: usize) -> Vec<u8> {
    match size {
        ..0xfd => vec![size as u8],
        0xfd..0x1_0000 => [&[0xfd][..], &(size as u16).to_le_bytes()].concat(),
        _ => [&[0xfe][..], &(size as u32).to_le_bytes()].concat(),
    }
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&compact_size(bytes.len()), bytes].concat()
}

/// The height as BIP 34 has it in a script: an opcode up to 16, and else a signed number.
fn height_script(height: u32) -> Vec<u8> {
    match height {
        1..=16 => vec![0x50 + height as u8],
        _ => sized(&u64::from(height).to_le_bytes()[..(40 - height.leading_zeros() as usize) / 8]),
    }
}

/// The siblings on the way from the coinbase to the root, given the other leaves.
fn merkle_branch(mut level: Vec<[u8; 32]>) -> Vec<[u8; 32]> {
    let mut branch = Vec::new();
    while let Some((sibling, others)) = level.split_first() {
        branch.push(*sibling);
        level = others.chunks(2).map(|pair| sha256d(&[&pair[0], &pair[pair.len() - 1]])).collect();
    }
    branch
}

impl Draft {
    pub fn new(template: Value, payout: &Payout, signature: &str) -> Result<Self> {
        let offer: Offer =
            serde_json::from_value(template).context("its template cannot be read")?;
        let mut demanded = offer.rules.iter().filter_map(|rule| rule.strip_prefix('!'));
        if let Some(rule) = demanded.find(|rule| !UNDERSTOOD_RULES.contains(rule)) {
            bail!("its chain has the rule {rule}, which adit does not know");
        }

        let gap = EXTRANONCE_SIZES.0 + usize::from(EXTRANONCE_SIZES.1);
        let (start, end) =
            ([height_script(offer.height), vec![gap as u8]].concat(), sized(signature.as_bytes()));
        let input = [
            &[1, 0, 0, 0, 1][..],
            &[0; 32],
            &[0xff; 4],
            &compact_size(start.len() + gap + end.len()),
            &start,
        ]
        .concat();
        let outputs = [
            (offer.coinbasevalue, Some(&payout.script)),
            (0, offer.default_witness_commitment.as_ref().map(|script| &script.0)),
        ];
        let outputs: Vec<_> = outputs
            .iter()
            .filter_map(|&(value, script)| {
                Some([&value.to_le_bytes(), &sized(script?)[..]].concat())
            })
            .collect();
        let coinbase = [
            input,
            [&end[..], &[0xff; 4], &compact_size(outputs.len()), &outputs.concat(), &[0; 4]]
                .concat(),
        ];

        let branch = merkle_branch(
            offer.transactions.iter().map(|transaction| reversed(transaction.txid)).collect(),
        );
        let template = Template {
            version: offer.version,
            previous_block: reversed(offer.previousblockhash),
            root: Root::Open { coinbase: coinbase.clone(), branch },
            time: offer.curtime,
            nbits: u32::from_be_bytes(offer.bits),
        };
        let extranonce1 = Vec::from_iter((0..EXTRANONCE_SIZES.0).map(|_| fastrand::u8(..)));
        let job = Job::for_block(
            hex::encode(&extranonce1),
            template,
            Extranonce { extranonce1, extranonce2_size: EXTRANONCE_SIZES.1 },
        );

        let count = 1 + offer.transactions.len();
        let mweb = offer.mweb.into_iter().flat_map(|Hex(block)| [1].into_iter().chain(block));
        let bytes = offer
            .transactions
            .into_iter()
            .flat_map(|transaction| transaction.data.0)
            .chain(mweb)
            .collect();
        Ok(Self {
            job: job.into(),
            long_poll_id: offer.longpollid,
            chain: payout.chain.clone(),
            height: offer.height,
            coinbase,
            rest: (count, bytes),
        })
    }

    /// The coinbase has no witness. The node adds that.
    pub fn block(&self, share: &Share) -> Block {
        let (header, [before, after], (count, rest)) = (
            self.job.header(&share.extranonce2).with_nonce(share.nonce),
            &self.coinbase,
            &self.rest,
        );
        let bytes = [
            &header.0[..],
            &compact_size(*count),
            before,
            &self.job.extranonce.extranonce1,
            &share.extranonce2,
            after,
            rest,
        ]
        .concat();
        Block::new(
            self.chain.clone(),
            self.height,
            hex::encode(reversed(sha256d(&[&header.0]))),
            hex::encode(bytes),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heights_and_sizes_take_their_shortest_forms() {
        assert_eq!(
            [1, 16, 17, 127, 128, 256, 32_768].map(|height| hex::encode(height_script(height))),
            ["51", "60", "0111", "017f", "028000", "020001", "03008000"]
        );
        assert_eq!(
            [252, 253, 65_536].map(|size| hex::encode(compact_size(size))),
            ["fc", "fdfd00", "fe00000100"]
        );
    }

    #[test]
    fn the_branch_leads_to_the_root_of_the_whole_tree() {
        for count in 1..20 {
            let mut level: Vec<_> = (0..count).map(|i| [i; 32]).collect();
            let by_branch = merkle_branch(level[1..].into())
                .iter()
                .fold(level[0], |node, sibling| sha256d(&[&node, sibling]));
            while level.len() > 1 {
                level = level
                    .chunks(2)
                    .map(|pair| sha256d(&[&pair[0], pair.last().unwrap()]))
                    .collect();
            }
            assert_eq!(by_branch, level[0]);
        }
    }
}
