//! Makes a job of a node's template: BIP 22 and 145, with Litecoin's MWEB.

use super::block::{BlockHash, compact_size, reversed, sized};
use super::config::Options;
use super::payout::Payout;
use crate::coins::Coins;
use crate::job::{BlockBody, Extranonce, Job, Prize, Root, Template, sha256d};
use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use std::fmt;

/// Litecoin Core wants both at every height. Older nodes ignore them.
pub const RULES: [&str; 2] = ["mweb", "segwit"];
const UNDERSTOOD_RULES: [&str; 4] = ["csv", "mweb", "segwit", "taproot"];

/// The first is random for each job, which keeps miners that pay one address apart.
const EXTRANONCE_SIZES: (usize, u8) = (8, 4);

/// The answer to `getblocktemplate`. Its hashes are in the node's order.
///
/// Every item of a list in it takes less memory than its JSON did, so a hostile reply cannot blow up.
#[derive(Deserialize)]
pub struct BlockTemplate {
    version: u32,
    #[serde(with = "hex")]
    previousblockhash: [u8; 32],
    transactions: Vec<Transaction>,
    coinbasevalue: u64,
    curtime: u32,
    #[serde(with = "hex")]
    bits: [u8; 4],
    pub height: u32,
    /// The first rule that a miner has to understand and adit does not.
    #[serde(default, rename = "rules", deserialize_with = "first_unknown_rule")]
    pub unknown_rule: Option<String>,
    default_witness_commitment: Option<Hex>,
    mweb: Option<Hex>,
}

#[derive(Deserialize)]
pub struct Hex<T: hex::FromHex<Error: fmt::Display> = Vec<u8>>(#[serde(with = "hex")] pub T);

#[derive(Deserialize)]
#[serde(try_from = "ListedTransaction")]
struct Transaction {
    data: Vec<u8>,
    txid: [u8; 32],
    fee: Coins,
}

#[derive(Deserialize)]
struct ListedTransaction {
    data: Hex,
    txid: Option<Hex<[u8; 32]>>,
    hash: Option<Hex<[u8; 32]>>,
    /// It is only shown, so one that is left out or negative counts as 0.
    fee: Option<i64>,
}

impl TryFrom<ListedTransaction> for Transaction {
    type Error = &'static str;

    /// Nodes from before segwit give no `txid`, and there the `hash` is the same.
    fn try_from(listed: ListedTransaction) -> Result<Self, Self::Error> {
        let Hex(txid) =
            listed.txid.or(listed.hash).ok_or("a transaction has no txid and no hash")?;
        Ok(Self { data: listed.data.0, txid, fee: Coins(listed.fee.unwrap_or(0).max(0) as u64) })
    }
}

fn first_unknown_rule<'de, D: Deserializer<'de>>(rules: D) -> Result<Option<String>, D::Error> {
    struct Rules;

    impl<'de> Visitor<'de> for Rules {
        type Value = Option<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of rules")
        }

        fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut rules: A) -> Result<Self::Value, A::Error> {
            let mut first = None;
            while let Some(rule) = rules.next_element::<String>()? {
                let unknown =
                    rule.strip_prefix('!').filter(|rule| !UNDERSTOOD_RULES.contains(rule));
                first = first.or(unknown.map(String::from));
            }
            Ok(first)
        }
    }

    rules.deserialize_any(Rules)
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

impl BlockTemplate {
    pub fn parent(&self) -> BlockHash {
        reversed(self.previousblockhash)
    }

    pub fn into_job(self, chain: &str, payout: &Payout, options: &Options, random: u64) -> Job {
        let coinbase = self.coinbase(payout, &options.signature);
        let fees = self
            .transactions
            .iter()
            .map(|transaction| transaction.fee)
            .fold(Coins(0), Coins::saturating_add);
        let prize =
            Prize::new(self.height, Coins(self.coinbasevalue), Some(fees), options.maturity);
        let txids = self.transactions.iter().map(|transaction| reversed(transaction.txid));
        let template = Template {
            version: self.version,
            previous_block: self.parent(),
            root: Root::Open { coinbase, branch: merkle_branch(txids.collect()) },
            time: self.curtime,
            nbits: u32::from_be_bytes(self.bits),
        };
        let extranonce1: [u8; EXTRANONCE_SIZES.0] = random.to_le_bytes();
        let extranonce =
            Extranonce { extranonce1: extranonce1.into(), extranonce2_size: EXTRANONCE_SIZES.1 };

        let transactions = 1 + self.transactions.len();
        let mweb = self.mweb.into_iter().flat_map(|Hex(block)| [1].into_iter().chain(block));
        let data = self.transactions.into_iter().flat_map(|transaction| transaction.data);
        let bytes = data.chain(mweb).collect();
        let body = BlockBody { chain: chain.into(), prize, transactions, bytes };
        Job {
            body: Some(body.into()),
            ..Job::for_block(hex::encode(extranonce1), template, extranonce)
        }
    }

    /// The coinbase before the extranonce, and after it.
    fn coinbase(&self, payout: &Payout, signature: &str) -> [Vec<u8>; 2] {
        let gap = EXTRANONCE_SIZES.0 + usize::from(EXTRANONCE_SIZES.1);
        let script_start = [height_script(self.height), vec![gap as u8]].concat();
        let script_end = sized(signature.as_bytes());
        let script_size = compact_size(script_start.len() + gap + script_end.len());
        let before = [&[1, 0, 0, 0, 1][..], &[0; 32], &[0xff; 4], &script_size, &script_start];

        let output =
            |value: u64, script: &[u8]| [&value.to_le_bytes(), &sized(script)[..]].concat();
        let mut outputs = vec![output(self.coinbasevalue, payout.script())];
        outputs.extend(self.default_witness_commitment.iter().map(|Hex(script)| output(0, script)));
        let count = compact_size(outputs.len());
        let after = [&script_end[..], &[0xff; 4], &count, &outputs.concat(), &[0; 4]];
        [before.concat(), after.concat()]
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
