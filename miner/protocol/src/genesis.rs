//! A chain's first block, as Litecoin's `CreateGenesisBlock` makes it.

use crate::job::sha256d;
use crate::pow::Header;
use crate::solo::block::sized;

/// The numbers 486604799 and 4, which every fork has kept from Bitcoin's first coinbase.
const SCRIPT_START: [u8; 7] = [4, 0xff, 0xff, 0, 0x1d, 1, 4];
const MAX_DIRECT_PUSH: usize = 75;
const OP_PUSHDATA1: u8 = 0x4c;
const OP_CHECKSIG: u8 = 0xac;

pub struct Genesis {
    /// It has at most [`Self::MAX_MESSAGE`] bytes.
    pub message: String,
    pub output: Output,
    /// In the smallest unit of the coin.
    pub reward: u64,
    pub version: u32,
    pub bits: u32,
}

/// What the coinbase pays to. No node lets anyone spend it.
pub enum Output {
    PublicKey(Box<[u8]>),
    Script(Box<[u8]>),
}

/// The part of a script that puts `bytes` on the stack. There are at most 255 of them.
fn push(bytes: &[u8]) -> Vec<u8> {
    let opcode = (bytes.len() > MAX_DIRECT_PUSH).then_some(OP_PUSHDATA1);
    opcode.into_iter().chain([bytes.len() as u8]).chain(bytes.iter().copied()).collect()
}

impl Genesis {
    /// A coinbase's script has at most 100 bytes, and the push of a long message takes two more than it has.
    pub const MAX_MESSAGE: usize = 100 - SCRIPT_START.len() - 2;

    fn coinbase(&self) -> Vec<u8> {
        let input = sized(&[&SCRIPT_START, &push(self.message.as_bytes())[..]].concat());
        let output = sized(&match &self.output {
            Output::PublicKey(key) => [push(key), vec![OP_CHECKSIG]].concat(),
            Output::Script(script) => script.to_vec(),
        });
        let inputs = [&[1][..], &[0; 32], &[0xff; 4], &input, &[0xff; 4]].concat();
        let outputs = [&[1][..], &self.reward.to_le_bytes(), &output].concat();
        [&1_u32.to_le_bytes()[..], &inputs, &outputs, &[0; 4]].concat()
    }

    /// Its bytes are in the order of the header.
    pub fn merkle_root(&self) -> [u8; 32] {
        sha256d(&[&self.coinbase()])
    }

    pub fn header(&self, time: u32, nonce: u32) -> Header {
        let [version, time, bits, nonce] =
            [self.version, time, self.bits, nonce].map(u32::to_le_bytes);
        let bytes = [&version[..], &[0; 32], &self.merkle_root(), &time, &bits, &nonce].concat();
        Header(bytes.try_into().expect("the fields add up to 80 bytes"))
    }

    /// The whole block, once its header has been solved.
    pub fn block(&self, header: Header) -> Vec<u8> {
        [&header.0[..], &[1], &self.coinbase()].concat()
    }
}
