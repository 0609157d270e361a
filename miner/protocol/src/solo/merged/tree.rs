//! The merkle tree of aux blocks, in which each chain's id decides its leaf.

use crate::job::sha256d;
use crate::solo::block::reversed;

const MARK: [u8; 4] = [0xfa, 0xbe, b'm', b'm'];
/// A node takes no taller tree.
const MAX_HEIGHT: u32 = 30;
/// The nonce moves every leaf by the same step, so no other would separate two chains that this one does not.
const NONCE: u32 = 0;

/// Most of its leaves may be empty, so it keeps only those that are not.
pub struct Tree {
    height: u32,
    /// The index and the hash of each.
    leaves: Vec<(u32, [u8; 32])>,
}

fn index_of(chain_id: u32, height: u32) -> u32 {
    let step = |value: u32| value.wrapping_mul(1_103_515_245).wrapping_add(12_345);
    step(step(NONCE).wrapping_add(chain_id)) % (1 << height)
}

impl Tree {
    /// The lowest tree in which each of these chain ids and hashes has its own leaf. There is none if two
    /// ids are the same.
    pub fn new(blocks: &[(u32, [u8; 32])]) -> Option<Self> {
        (0..=MAX_HEIGHT).find_map(|height| {
            let leaves =
                Vec::from_iter(blocks.iter().map(|&(id, hash)| (index_of(id, height), hash)));
            let is_taken = |(place, leaf): (usize, &(u32, _))| {
                leaves[..place].iter().any(|other| other.0 == leaf.0)
            };
            (!leaves.iter().enumerate().any(is_taken)).then_some(Self { height, leaves })
        })
    }

    /// A node with no block beneath it is all zeros, since nobody asks what it is the hash of.
    fn node(&self, level: u32, index: u32) -> [u8; 32] {
        match self.leaves.iter().find(|leaf| leaf.0 >> level == index) {
            None => [0; 32],
            Some(leaf) if level == 0 => leaf.1,
            Some(_) => {
                sha256d(&[&self.node(level - 1, 2 * index), &self.node(level - 1, 2 * index + 1)])
            }
        }
    }

    /// What goes into the coinbase's script.
    pub fn commitment(&self) -> Vec<u8> {
        let size = 1_u32 << self.height;
        [&MARK[..], &reversed(self.node(self.height, 0)), &size.to_le_bytes(), &NONCE.to_le_bytes()]
            .concat()
    }

    /// The index of the nth block's leaf, and the siblings on the way from there to the root.
    pub fn path(&self, nth: usize) -> (u32, Vec<[u8; 32]>) {
        let index = self.leaves[nth].0;
        (index, (0..self.height).map(|level| self.node(level, index >> level ^ 1)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_leads_to_the_root_even_where_ids_differ_only_in_a_high_bit() {
        for (ids, height) in [(&[98][..], 0), (&[98, 63], 1), (&[98, 63, 2], 6), (&[1, 0x8001], 16)]
        {
            let blocks = Vec::from_iter(ids.iter().zip(1..).map(|(&id, byte)| (id, [byte; 32])));
            let tree = Tree::new(&blocks).unwrap();
            for (nth, &(_, hash)) in blocks.iter().enumerate() {
                let (index, branch) = tree.path(nth);
                let root =
                    branch.iter().enumerate().fold(hash, |node, (level, sibling)| {
                        match index >> level & 1 {
                            0 => sha256d(&[&node, sibling]),
                            _ => sha256d(&[sibling, &node]),
                        }
                    });
                assert_eq!(
                    (branch.len(), &reversed(root)[..]),
                    (height, &tree.commitment()[4..36])
                );
            }
        }
        assert!(Tree::new(&[(98, [1; 32]), (98, [2; 32])]).is_none());
    }
}
