//! Judges a share by its hash. For one that falls short, it tries the mistakes that miners usually make,
//! and names the one under which the share would have been right.

use super::block::{Block, ShareFields, difficulty_of, double_sha256, scrypt, swap_words};
use adit_common::text;
use adit_protocol::pow::Difficulty;
use adit_shared::scrypt::NFactor;
use sha2::{Digest, Sha256};

/// Where a share takes fewer hashes than this, some slip or other would too often fit by chance.
const MIN_TELLING_HASHES: f64 = 256.0;

/// It changes the right header into the one that a miner with some mistake has hashed.
type Change = fn(&mut [u8]);

const HEADER_SLIPS: [(&str, Change); 11] = [
    (
        "the nonce's bytes were swapped. Send it as a big-endian number, and hash it little-endian",
        |header| {
            header[76..].reverse();
        },
    ),
    (
        "the previous hash was used as it came. Swap the bytes of each of its 4-byte words",
        |header| {
            swap_words(&mut header[4..36]);
        },
    ),
    (
        "all 32 bytes of the previous hash were reversed. Swap only the bytes of each 4-byte word",
        |header| {
            swap_words(&mut header[4..36]);
            header[4..36].reverse();
        },
    ),
    ("the merkle root was reversed. Use it as SHA-256 gives it", |header| header[36..68].reverse()),
    (
        "the bytes of each word of the merkle root were swapped. Use it as SHA-256 gives it",
        |header| {
            swap_words(&mut header[36..68]);
        },
    ),
    ("the version's bytes were not swapped to little-endian", |header| header[..4].reverse()),
    ("the bytes of ntime were not swapped to little-endian", |header| header[68..72].reverse()),
    ("the bytes of nbits were not swapped to little-endian", |header| header[72..76].reverse()),
    ("the bytes of version, ntime and nbits were not swapped to little-endian", |header| {
        header[..4].reverse();
        swap_words(&mut header[68..76]);
    }),
    ("the fields were joined as they came, with no bytes swapped", |header| {
        swap_words(&mut header[..36]);
        swap_words(&mut header[68..]);
    }),
    ("the bytes of each word of the whole header were swapped, as in getwork", swap_words),
];

/// All that it takes to judge a share, so that another thread can do that.
pub struct ShareCheck {
    pub block: Block,
    pub fields: ShareFields,
    pub difficulty: Difficulty,
    pub nfactor: NFactor,
}

impl ShareCheck {
    /// Fails with what is wrong with the share.
    pub fn judge(&self) -> Result<(), String> {
        let header = self.block.header(self.fields);
        let hash = scrypt(&header, self.nfactor);
        if self.is_enough(hash) {
            return Ok(());
        }
        let [reached, needed] = [difficulty_of(hash), self.difficulty.get()].map(text::difficulty);
        let cause = match self.slip(&header, hash) {
            Some(slip) => format!("It looks as if {slip}"),
            None => format!("The pool has hashed the header {}", hex::encode(header)),
        };
        Err(format!("low difficulty share: it reaches {reached}, and needs {needed}. {cause}"))
    }

    fn is_enough(&self, hash: [u8; 32]) -> bool {
        difficulty_of(hash) >= self.difficulty.get()
    }

    fn slip(&self, header: &[u8], hash: [u8; 32]) -> Option<&'static str> {
        if self.difficulty.hashes() < MIN_TELLING_HASHES {
            return None;
        }
        let mut backwards = hash;
        backwards.reverse();
        let in_header = HEADER_SLIPS.into_iter().map(|(slip, make)| {
            let mut header = header.to_vec();
            make(&mut header);
            (slip, header)
        });
        let in_root = self
            .wrong_roots()
            .map(|(slip, root)| (slip, [&header[..36], &root, &header[68..]].concat()));
        let as_hashed =
            in_header.chain(in_root).map(|(slip, header)| (slip, scrypt(&header, self.nfactor)));
        let as_read = [
            (
                "the hash was read as a big-endian number. Its last byte is the most significant",
                backwards,
            ),
            ("the header was hashed with SHA-256d. This pool wants scrypt", double_sha256(header)),
        ];
        let on_other_scale = (difficulty_of(hash) * 256.0 >= self.difficulty.get() && self.difficulty.hashes() >= 65536.0)
            .then_some("the miner's target is too easy. Difficulty 1 is the target 0x0000ffff, followed by zeros");
        let fitting = as_read.into_iter().chain(as_hashed).find(|&(_, hash)| self.is_enough(hash));
        fitting.map(|(slip, _)| slip).or(on_other_scale)
    }

    fn wrong_roots(&self) -> impl Iterator<Item = (&'static str, [u8; 32])> {
        let Self { block, fields, .. } = self;
        let root = |coinbase: &[u8], hash: fn(&[u8]) -> [u8; 32], sibling_goes_first: bool| {
            block.branch.iter().fold(hash(coinbase), |node, &sibling| {
                hash(&if sibling_goes_first { [sibling, node] } else { [node, sibling] }.concat())
            })
        };
        let mut swapped = *fields;
        swapped.extranonce2.reverse();
        let (coinbase, once) =
            (block.coinbase_with(*fields), |bytes: &[u8]| Sha256::digest(bytes).into());
        [
            (
                "the bytes of extranonce2 were swapped. Send them in the order that they have in the coinbase",
                root(&block.coinbase_with(swapped), double_sha256, false),
            ),
            ("the merkle root was made with one SHA-256 in each step. It takes two", root(&coinbase, once, false)),
            ("each hash of the merkle branch was put on the left. It goes on the right", root(&coinbase, double_sha256, true)),
        ]
        .into_iter()
    }
}
