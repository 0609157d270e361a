//! A made-up block, and the check of a share for it.
//!
//! The check is meant to catch the miner's mistakes, so it shares no code with the miner: it builds
//! the header from the text on the wire, and hashes it with the `scrypt` crate.

use adit_common::system::unix_time;
use adit_protocol::pow::Difficulty;
use adit_shared::scrypt::NFactor;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::HashSet;

pub const EXTRANONCE1: &str = "ad170001";
pub const EXTRANONCE2_SIZE: usize = 4;

const VERSION: &str = "20000000";
const PREVIOUS_BLOCK: &str = "00112233445566778899aabbccddeeff0123456789abcdeffedcba9876543210";
/// A target that no share will meet.
const NBITS: &str = "1901a2b3";

/// Its fields are hex, as they are on the wire.
pub struct Block {
    pub difficulty: Difficulty,
    nfactor: NFactor,
    coinbase: [String; 2],
    branch: [String; 3],
    time: String,
    seen: HashSet<Vec<u8>>,
}

fn random_hex(bytes: usize) -> String {
    hex::encode(std::iter::repeat_with(|| fastrand::u8(..)).take(bytes).collect::<Vec<_>>())
}

impl Block {
    pub fn random(difficulty: Difficulty, nfactor: NFactor) -> Self {
        Self {
            difficulty,
            nfactor,
            coinbase: [58, 51].map(random_hex),
            branch: [32; 3].map(random_hex),
            time: format!("{:08x}", unix_time() as u32),
            seen: HashSet::new(),
        }
    }

    /// The parameters of `mining.notify`.
    pub fn notify(&self, id: &str, clean: bool) -> Value {
        let [before, after] = &self.coinbase;
        json!([id, PREVIOUS_BLOCK, before, after, self.branch, VERSION, NBITS, self.time, clean])
    }

    /// Fails with Stratum's code and text.
    pub fn check(
        &mut self,
        extranonce2: &str,
        time: &str,
        nonce: &str,
    ) -> Result<(), (i32, &'static str)> {
        let is_well_formed =
            extranonce2.len() == 2 * EXTRANONCE2_SIZE && time == self.time && nonce.len() == 8;
        let header = self
            .header(extranonce2, nonce)
            .ok()
            .filter(|_| is_well_formed)
            .ok_or((20, "malformed share"))?;
        let mut hash = [0; 32];
        let cost =
            scrypt::Params::new(u32::from(self.nfactor) as u8, 1, 1).expect("these are valid");
        scrypt::scrypt(&header, &header, &cost, &mut hash).expect("32 bytes is a valid length");

        let fraction = hash.iter().fold(0.0, |low, &byte| (low + f64::from(byte)) / 256.0);
        if fraction * self.difficulty.get() > 65535.0 / 65536.0 / 65536.0 {
            return Err((23, "low difficulty share"));
        }
        if self.seen.insert(header) { Ok(()) } else { Err((22, "duplicate share")) }
    }

    fn header(&self, extranonce2: &str, nonce: &str) -> Result<Vec<u8>, hex::FromHexError> {
        let twice = |text: String| {
            hex::decode(text).map(|bytes| hex::encode(Sha256::digest(Sha256::digest(bytes))))
        };
        let [before, after] = &self.coinbase;
        let mut root = twice(format!("{before}{EXTRANONCE1}{extranonce2}{after}"))?;
        for node in &self.branch {
            root = twice(root + node)?;
        }
        // Every four bytes are reversed on the wire, except those of the merkle root.
        let mut header =
            hex::decode(format!("{VERSION}{PREVIOUS_BLOCK}{root}{}{NBITS}{nonce}", self.time))?;
        let words = header.chunks_mut(4).enumerate().filter(|(i, _)| !(9..17).contains(i));
        words.for_each(|(_, word)| word.reverse());
        Ok(header)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_and_repeated_shares_are_refused() {
        let mut block = Block::random(Difficulty::new(1e-9).unwrap(), NFactor::LITECOIN);
        let time = block.time.clone();
        let code = |block: &mut Block, extranonce2, nonce| {
            block.check(extranonce2, &time, nonce).map_err(|(code, _)| code)
        };
        assert_eq!(code(&mut block, "00000000", "00000001"), Ok(()));
        assert_eq!(code(&mut block, "00000000", "00000001"), Err(22));
        assert_eq!(code(&mut block, "0000", "00000002"), Err(20));
        assert_eq!(code(&mut block, "00000000", "0000000g"), Err(20));
        block.difficulty = Difficulty::new(1e15).unwrap();
        assert_eq!(code(&mut block, "00000000", "00000002"), Err(23));
    }
}
