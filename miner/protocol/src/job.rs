//! A job: the recipe for headers, and how low their hashes have to be.

use crate::coins::Coins;
use crate::pow::{Difficulty, Digest, Header, Target};
use sha2::{Digest as _, Sha256};
use std::sync::Arc;

/// A header with no nonce yet. Bytes are in the order of the header.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub version: u32,
    pub previous_block: [u8; 32],
    pub root: Root,
    pub time: u32,
    pub nbits: u32,
}

/// Where a header's merkle root comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// The coinbase before its gap and after it, and the branch from there to the root.
    Open { coinbase: [Vec<u8>; 2], branch: Vec<[u8; 32]> },
    /// With no coinbase to change, extranonce2 counts seconds that are added to the time.
    Fixed([u8; 32]),
}

/// What fills the gap: the pool's own bytes, and then bytes that the miner counts through.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extranonce {
    pub extranonce1: Vec<u8>,
    pub extranonce2_size: u8,
}

/// Equal for two jobs if they make the same headers, whatever their names and difficulties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

#[derive(Debug)]
pub struct Job {
    /// The pool's name for it, which is only ever sent back.
    pub id: String,
    pub template: Template,
    pub extranonce: Extranonce,
    pub difficulty: Difficulty,
    pub target: Target,
    pub fingerprint: Fingerprint,
    /// A job from a node has this, so a share of it makes a block however old the job is.
    pub body: Option<Arc<BlockBody>>,
    /// The aux blocks that its coinbase commits to. The job's target is the easiest of theirs and its own.
    pub aux: Vec<AuxLeaf>,
}

/// What a block has besides its header and its coinbase.
#[derive(Debug)]
pub struct BlockBody {
    /// The node's name for its chain.
    pub chain: String,
    pub prize: Prize,
    /// How many transactions there are, the coinbase included.
    pub transactions: usize,
    /// All the bytes after the coinbase.
    pub bytes: Vec<u8>,
}

/// What a block pays, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prize {
    pub height: u32,
    /// It includes the fees.
    pub reward: Coins,
    /// An aux node does not tell them.
    pub fees: Option<Coins>,
    /// The height of the first block in which the reward can be spent.
    pub matures_at: u32,
}

impl Prize {
    pub fn new(height: u32, reward: Coins, fees: Option<Coins>, maturity: u32) -> Self {
        Self { height, reward, fees, matures_at: height.saturating_add(maturity) }
    }

    /// What this block and a `later` one pay together, and when all of that has matured.
    pub fn plus(self, later: Self) -> Self {
        let fees = self.fees.zip(later.fees).map(|(one, other)| one.saturating_add(other));
        Self { reward: self.reward.saturating_add(later.reward), fees, ..later }
    }
}

/// A block that an aux node has made, and that lacks only its proof of work.
#[derive(Debug, PartialEq)]
pub struct AuxWork {
    /// Its bytes are in the order of a header.
    pub hash: [u8; 32],
    pub chain_id: u32,
    pub target: Target,
    pub prize: Prize,
}

/// An aux block's place in the tree that a coinbase commits to.
#[derive(Debug)]
pub struct AuxLeaf {
    /// The place of its chain among those of the parent's node.
    pub chain: usize,
    pub work: Arc<AuxWork>,
    pub index: u32,
    pub branch: Vec<[u8; 32]>,
}

pub fn sha256d(parts: &[&[u8]]) -> [u8; 32] {
    let once = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    Sha256::digest(once).into()
}

impl Job {
    pub fn new(
        id: String,
        template: Template,
        extranonce: Extranonce,
        difficulty: Difficulty,
    ) -> Self {
        let fingerprint = Fingerprint([0; 32]);
        let (target, body) = (difficulty.target(), None);
        let job = Self {
            id,
            template,
            extranonce,
            difficulty,
            target,
            fingerprint,
            body,
            aux: Vec::new(),
        };
        Self { fingerprint: Fingerprint(sha256d(&[&job.header(&job.extranonce2(0)).0])), ..job }
    }

    /// A job whose shares are whole blocks.
    pub fn for_block(id: String, template: Template, extranonce: Extranonce) -> Self {
        let target = Target::from_nbits(template.nbits);
        Self { target, ..Self::new(id, template, extranonce, target.difficulty()) }
    }

    /// How many different values extranonce2 can take, or as many as will ever be needed.
    pub fn extranonce2_values(&self) -> u128 {
        1 << (8 * self.extranonce.extranonce2_size.min(8))
    }

    /// The bytes of a little-endian counter.
    pub fn extranonce2(&self, counter: u64) -> Vec<u8> {
        let mut bytes = counter.to_le_bytes().to_vec();
        bytes.resize(self.extranonce.extranonce2_size.into(), 0);
        bytes
    }

    /// The header for `extranonce2`, with a nonce of 0.
    pub fn header(&self, extranonce2: &[u8]) -> Header {
        let Template { version, previous_block, root, time, nbits } = &self.template;
        let (root, later) = match root {
            Root::Open { coinbase: [before, after], branch } => {
                let leaf = sha256d(&[before, &self.extranonce.extranonce1, extranonce2, after]);
                (branch.iter().fold(leaf, |node, sibling| sha256d(&[&node, sibling])), 0)
            }
            Root::Fixed(root) => {
                (*root, extranonce2.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte)))
            }
        };
        let [version, time, nbits, nonce] =
            [*version, time.wrapping_add(later), *nbits, 0].map(u32::to_le_bytes);
        let bytes = [&version[..], previous_block, &root, &time, &nbits, &nonce].concat();
        Header(bytes.try_into().expect("the fields add up to 80 bytes"))
    }
}

/// A hash that meets its job's target, as the CPU has computed it.
#[derive(Clone, Debug)]
pub struct Share {
    pub job: Arc<Job>,
    pub extranonce2: Vec<u8>,
    pub nonce: u32,
    pub digest: Digest,
    /// The number of the device that found it.
    pub device: usize,
}

impl Share {
    /// Whether it meets the target of its header's own nBits.
    pub fn meets_block_target(&self) -> bool {
        self.digest.meets(Target::from_nbits(self.job.template.nbits))
    }

    pub fn header(&self) -> Header {
        self.job.header(&self.extranonce2).with_nonce(self.nonce)
    }
}

impl Job {
    /// A made-up job for tests, which `time` sets apart from others.
    pub fn example(time: u32, extranonce2_size: u8, difficulty: f64) -> Arc<Self> {
        let template = Template {
            version: 2,
            previous_block: [7; 32],
            root: Root::Open { coinbase: [vec![1], vec![2]], branch: Vec::new() },
            time,
            nbits: 0x1b14_8272,
        };
        let extranonce = Extranonce { extranonce1: vec![9], extranonce2_size };
        Arc::new(Self::new(
            "example".into(),
            template,
            extranonce,
            Difficulty::new(difficulty).unwrap(),
        ))
    }
}
