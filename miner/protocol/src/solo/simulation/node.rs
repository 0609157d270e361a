//! A made-up node that answers as the source of Litecoin 0.21 or 0.8 does, and remembers all that it
//! has ever shown, so that the simulation can tell whether a block was rightly let go.

use crate::job::sha256d;
use crate::solo::block::{BlockHash, reversed};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

pub const SCRIPT: &str = "76a914abababababababababababababababababababab88ac";

pub struct Node {
    pub is_old: bool,
    /// Each block that it has, with its parent and its height.
    blocks: HashMap<BlockHash, (BlockHash, u32)>,
    /// Its best chain, by height.
    chain: Vec<BlockHash>,
    /// The blocks that a crash has cost it, which the network may bring back. The lowest is last.
    lost: Vec<(BlockHash, BlockHash)>,
    /// It calls these invalid, and always fails on those.
    pub invalid: HashSet<BlockHash>,
    pub poisoned: HashSet<BlockHash>,
    pub ever_stored: HashSet<BlockHash>,
    pub ever_on_chain: HashSet<(u32, BlockHash)>,
}

pub fn shown(hash: BlockHash) -> String {
    hex::encode(reversed(hash))
}

pub fn hash_of(block_hex: &str) -> BlockHash {
    sha256d(&[&hex::decode(&block_hex[..160]).unwrap()])
}

impl Node {
    pub fn new(is_old: bool) -> Self {
        let genesis = [1; 32];
        Self {
            is_old,
            blocks: HashMap::from([(genesis, ([0; 32], 0))]),
            chain: vec![genesis],
            lost: Vec::new(),
            invalid: HashSet::new(),
            poisoned: HashSet::new(),
            ever_stored: HashSet::from([genesis]),
            ever_on_chain: HashSet::new(),
        }
    }

    pub fn tip(&self) -> BlockHash {
        self.chain[self.chain.len() - 1]
    }

    pub fn has(&self, hash: BlockHash) -> bool {
        self.blocks.contains_key(&hash)
    }

    /// Whether another block has ever held `height` in its best chain.
    pub fn has_shown_stale(&self, hash: BlockHash, height: u32) -> bool {
        self.ever_on_chain.iter().any(|&(at, other)| at == height && other != hash)
    }

    /// Stores a block whose parent it has, and follows it if it makes the longest chain.
    fn store(&mut self, hash: BlockHash, parent: BlockHash) {
        let height = self.blocks[&parent].1 + 1;
        self.blocks.insert(hash, (parent, height));
        self.ever_stored.insert(hash);
        if height as usize == self.chain.len() {
            self.chain.push(hash);
            for at in (1..height as usize).rev() {
                self.chain[at] = self.blocks[&self.chain[at + 1]].0;
            }
            self.ever_on_chain.extend((0..).zip(self.chain.iter().copied()));
        }
    }

    /// Others replace the last `depth` blocks with one more than that.
    pub fn hear_from_network(&mut self, depth: usize, random: &mut fastrand::Rng) {
        let depth = depth.min(self.chain.len() - 1);
        let mut parent = self.chain[self.chain.len() - 1 - depth];
        for _ in 0..=depth {
            let hash = std::array::from_fn(|_| random.u8(..));
            self.store(hash, parent);
            parent = hash;
        }
    }

    /// It loses the last `depth` heights, which it had not written yet.
    pub fn crash(&mut self, depth: usize) {
        self.chain.truncate(self.chain.len().saturating_sub(depth).max(1));
        let lost = self.blocks.extract_if(|_, (_, height)| *height as usize >= self.chain.len());
        let mut lost: Vec<_> =
            lost.map(|(hash, (parent, height))| (height, hash, parent)).collect();
        lost.sort();
        self.lost.extend(lost.into_iter().rev().map(|(_, hash, parent)| (hash, parent)));
    }

    pub fn catch_up(&mut self) {
        while let Some((hash, parent)) = self.lost.pop() {
            if !self.has(hash) && self.has(parent) {
                self.store(hash, parent);
            }
        }
    }

    /// The result, or the code of the error.
    pub fn answer(&mut self, method: &str, params: &Value) -> Result<Value, i64> {
        Ok(match (method, self.is_old) {
            ("getblockchaininfo", false) => json!({ "chain": "main" }),
            ("getmininginfo", true) => json!({ "testnet": false }),
            ("validateaddress", false) => json!({ "isvalid": true, "scriptPubKey": SCRIPT }),
            ("validateaddress", true) => json!({ "isvalid": true }),
            ("createrawtransaction", _) => {
                json!(format!("01000000000100e1f5050000000019{SCRIPT}00000000"))
            }
            ("getbestblockhash", _) => json!(shown(self.tip())),
            ("getblocktemplate", _) => json!({
                "version": 2, "previousblockhash": shown(self.tip()), "height": self.chain.len(),
                "transactions": [], "coinbasevalue": 50, "curtime": 1, "bits": "207fffff",
            }),
            ("getblock", _) => {
                let known = self.blocks.iter().find(|(hash, _)| params[0] == shown(**hash));
                let (hash, &(_, height)) = known.ok_or(-5)?;
                let is_on_chain = self.chain.get(height as usize) == Some(hash);
                json!({ "confirmations": if is_on_chain { 1 } else { -1 } })
            }
            ("submitblock", _) => json!(self.submit(params[0].as_str().unwrap())?),
            _ => return Err(-32601),
        })
    }

    fn submit(&mut self, block: &str) -> Result<Option<&'static str>, i64> {
        let (hash, parent) = (hash_of(block), hex::FromHex::from_hex(&block[8..72]).unwrap());
        assert!(block.contains(SCRIPT), "a block does not pay the address");
        // Each case has the answer of 0.21, and then that of 0.8.
        let (new, old) = if self.poisoned.contains(&hash) {
            return Err(-1);
        } else if self.has(hash) {
            (Some("duplicate"), Some("rejected"))
        } else if !self.has(parent) {
            (Some("prev-blk-not-found"), None)
        } else if self.invalid.contains(&hash) {
            (Some("bad-txns-inputs-missingorspent"), Some("rejected"))
        } else {
            self.store(hash, parent);
            ((self.tip() != hash).then_some("inconclusive"), None)
        };
        Ok(if self.is_old { old } else { new })
    }
}
