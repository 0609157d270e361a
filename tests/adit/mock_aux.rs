//! An AuxPoW node. Its check of a proof is written from the specification, and uses no code of the miner's.

use crate::hashes::oracle;
use crate::mock_node::{Node, Reply, Version, sha256d};
use crate::program::eventually;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard};

pub struct Chain {
    id: u32,
    /// A hash meets the target if its last two bytes, as a number, are below this.
    odds: u16,
    /// The hashes of its blocks, as a node writes them.
    pub blocks: Vec<String>,
    /// The block that it offers. It forgets this when it restarts.
    offered: Option<String>,
    /// What is wrong with each proof that it has refused.
    pub refusals: Vec<&'static str>,
    /// It answers no call whose method starts with this.
    pub ignores: Option<&'static str>,
    /// Whether it takes a block, and then loses its answer.
    pub loses_answers: bool,
}

pub struct AuxNode {
    pub node: Node,
    chain: Arc<Mutex<Chain>>,
}

fn take<'b>(bytes: &mut &'b [u8], count: usize) -> &'b [u8] {
    bytes.split_off(..count).unwrap()
}

fn number(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(bytes.try_into().unwrap())
}

/// Bytes that follow their count. No count here needs more than a byte.
fn counted<'b>(bytes: &mut &'b [u8], item: usize) -> &'b [u8] {
    let count = take(bytes, 1)[0];
    take(bytes, usize::from(count) * item)
}

fn root_of(leaf: Vec<u8>, branch: &[u8], index: u32) -> Vec<u8> {
    branch.chunks(32).enumerate().fold(leaf, |node, (level, sibling)| {
        let pair = if index >> level & 1 == 1 { [sibling, &node] } else { [&node, sibling] };
        sha256d(&pair.concat())
    })
}

impl Chain {
    fn check(&self, hash: &str, proof: &[u8]) -> Result<(), &'static str> {
        let rest = &mut &proof[..];
        take(rest, 4 + 1 + 36);
        let script = counted(rest, 1);
        take(rest, 4);
        for _ in 0..take(rest, 1)[0] {
            take(rest, 8);
            counted(rest, 1);
        }
        take(rest, 4);
        let coinbase = &proof[..proof.len() - rest.len()];
        let (parent_hash, branch, index) =
            (take(rest, 32), counted(rest, 32), number(take(rest, 4)));
        let (aux_branch, aux_index, header) =
            (counted(rest, 32), number(take(rest, 4)), take(rest, 80));

        let marks =
            Vec::from_iter((0..script.len()).filter(|&at| script[at..].starts_with(b"\xfa\xbemm")));
        let [mark] = marks[..] else { return Err("not exactly one mark") };
        let commitment = &script[mark + 4..][..40];
        let (size, nonce) = (number(&commitment[32..36]), number(&commitment[36..]));
        let slot = (u128::from(nonce) * 1_103_515_245 + 12_345 + u128::from(self.id))
            * 1_103_515_245
            + 12_345;
        let leaf = hex::decode(hash).unwrap().into_iter().rev().collect();
        let pow = oracle(header);
        let rules = [
            (rest.is_empty() && script.len() <= 100, "too many bytes"),
            (
                index == 0 && root_of(sha256d(coinbase), branch, 0) == header[36..68],
                "the coinbase is not in the parent",
            ),
            (
                sha256d(header) == parent_hash && number(&header[..4]) >> 16 != self.id,
                "a wrong parent",
            ),
            (size == 1 << (aux_branch.len() / 32), "a wrong size"),
            (u128::from(aux_index) == slot % u128::from(size), "a wrong index"),
            (
                root_of(leaf, aux_branch, aux_index).iter().rev().eq(&commitment[..32]),
                "a wrong root",
            ),
            (u16::from_le_bytes([pow[30], pow[31]]) < self.odds, "too little work"),
        ];
        rules.into_iter().try_for_each(|(holds, fault)| holds.then_some(()).ok_or(fault))
    }

    fn answer(&mut self, method: &str, params: &Value) -> Option<Reply> {
        let first = params[0].as_str().unwrap_or_default();
        let away = || Reply::Http(503, String::new());
        Some(match method {
            _ if self.ignores.is_some_and(|start| method.starts_with(start)) => away(),
            "createauxblock" if first != "aux" => {
                Reply::Error(-8, "Invalid coinbase payout address".into())
            }
            "createauxblock" => {
                let hash = self
                    .offered
                    .get_or_insert_with(|| hex::encode(sha256d(&fastrand::u64(..).to_le_bytes())));
                let target = "ff".repeat(30) + &hex::encode((self.odds - 1).to_le_bytes());
                let (key, height) =
                    (if self.id == 1 { "_target" } else { "target" }, self.blocks.len() + 1);
                Reply::Result(json!({
                    "hash": hash, "chainid": self.id, "height": height, "coinbasevalue": 250_000_000, key: target,
                }))
            }
            "submitauxblock" if self.offered.as_deref() != Some(first) => {
                Reply::Error(-8, "block hash unknown".into())
            }
            "submitauxblock" => {
                let verdict = self.check(first, &hex::decode(params[1].as_str().unwrap()).unwrap());
                match verdict {
                    Ok(()) => self.blocks.extend(self.offered.take()),
                    Err(fault) => self.refusals.push(fault),
                }
                if self.loses_answers { away() } else { Reply::Result(verdict.is_ok().into()) }
            }
            "getblock" if self.blocks.iter().any(|hash| hash == first) => {
                Reply::Result(json!({ "confirmations": 1 }))
            }
            _ => return None,
        })
    }

    pub fn forget(&mut self) {
        self.offered = None;
    }

    pub fn set_odds(&mut self, odds: u16) {
        self.odds = odds;
    }
}

impl AuxNode {
    /// `odds` of 65,536 hashes are a block.
    pub fn new(id: u32, odds: u16) -> Self {
        let (blocks, refusals) = Default::default();
        let chain = Chain {
            id,
            odds,
            blocks,
            offered: None,
            refusals,
            ignores: None,
            loses_answers: false,
        };
        let (node, chain) = (Node::new(Version::V0_21), Arc::new(Mutex::new(chain)));
        let shared = Arc::clone(&chain);
        node.set_fault(move |method, params| shared.lock().unwrap().answer(method, params));
        Self { node, chain }
    }

    pub fn chain(&self) -> MutexGuard<'_, Chain> {
        self.chain.lock().unwrap()
    }

    pub fn address(&self) -> String {
        self.node.url().replace("http://", "")
    }

    pub fn flags(&self) -> String {
        format!("--aux-url http://miner:hunter33@{} --aux-addr aux", self.address())
    }

    pub fn height(&self) -> usize {
        self.chain().blocks.len()
    }

    pub fn await_more_blocks(&self, count: usize) {
        let wanted = self.height() + count;
        eventually(
            || format!("{wanted} aux blocks, and not {:?}", self.chain().refusals),
            || (self.height() >= wanted).then_some(()),
        );
    }
}
