//! A made-up block, and the hash of a share for it.
//!
//! The check is meant to catch a miner's mistakes, so it shares no code with adit's miner: it builds
//! the header from what was on the wire, and hashes it with the `scrypt` crate.

use adit_common::system::unix_time;
use adit_shared::scrypt::NFactor;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const VERSION: u32 = 0x2000_0000;
/// Its bytes are in the order of the wire. No other order of them is the same, so a miner's slip shows.
const PREVIOUS_BLOCK: [u8; 32] = *b"A made-up block. It pays nothing";
/// A target that no share will meet.
const NBITS: u32 = 0x1901_a2b3;

#[derive(Clone)]
pub struct Block {
    pub coinbase: [Vec<u8>; 2],
    pub branch: [[u8; 32]; 3],
    pub time: u32,
}

/// What a miner puts into a block. The time and the nonce are numbers, which the wire has as hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShareFields {
    pub extranonce1: [u8; 4],
    pub extranonce2: [u8; 4],
    pub time: u32,
    pub nonce: u32,
}

fn random_bytes<const N: usize>() -> [u8; N] {
    std::array::from_fn(|_| fastrand::u8(..))
}

pub fn double_sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(bytes)).into()
}

pub fn scrypt(header: &[u8], nfactor: NFactor) -> [u8; 32] {
    let (mut hash, log_n) = ([0; 32], u32::from(nfactor) as u8);
    let cost = scrypt::Params::new(log_n, 1, 1).expect("these are valid");
    scrypt::scrypt(header, header, &cost, &mut hash).expect("32 bytes is a valid length");
    hash
}

/// The highest difficulty at which a hash is a share. Its last byte is the most significant.
pub fn difficulty_of(hash: [u8; 32]) -> f64 {
    let fraction = hash.iter().fold(0.0, |low, &byte| (low + f64::from(byte)) / 256.0);
    65535.0 / 65536.0 / 65536.0 / fraction
}

/// Reverses each group of four bytes.
pub fn swap_words(bytes: &mut [u8]) {
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
}

impl Block {
    pub fn random() -> Self {
        Self {
            coinbase: [random_bytes::<58>().into(), random_bytes::<51>().into()],
            branch: std::array::from_fn(|_| random_bytes()),
            time: unix_time() as u32,
        }
    }

    /// The parameters of `mining.notify`.
    pub fn notify(&self, id: &str, clean: bool) -> Value {
        let ([before, after], branch) =
            (self.coinbase.each_ref().map(hex::encode), self.branch.map(hex::encode));
        let [version, nbits, time] =
            [VERSION, NBITS, self.time].map(|number| format!("{number:08x}"));
        json!([id, hex::encode(PREVIOUS_BLOCK), before, after, branch, version, nbits, time, clean])
    }

    pub fn coinbase_with(&self, fields: ShareFields) -> Vec<u8> {
        let [before, after] = &self.coinbase;
        [&before[..], &fields.extranonce1, &fields.extranonce2, after].concat()
    }

    pub fn header(&self, fields: ShareFields) -> Vec<u8> {
        let leaf = double_sha256(&self.coinbase_with(fields));
        let root = self
            .branch
            .iter()
            .fold(leaf, |node, &sibling| double_sha256(&[node, sibling].concat()));
        let mut previous = PREVIOUS_BLOCK;
        swap_words(&mut previous);
        let [version, time, nbits, nonce] =
            [VERSION, fields.time, NBITS, fields.nonce].map(u32::to_le_bytes);
        [&version[..], &previous, &root, &time, &nbits, &nonce].concat()
    }
}
