//! The bids that need no search, and so no device.

use crate::progression::{Progression, bases};
use adit_common::u256::{U256, U256Ext};
use adit_protocol::round::Round;
use std::num::Wrapping;

/// How many bases are tried for a pair. Most keep the carry out of the difference's zeros.
const BASES: usize = 1024;
/// How many hashes the elimination looks at. Each beyond the 256th gives a zero proof, with about
/// 128 indices.
const HASHES: u32 = 2048;

/// Offers the best single index, the closest pair, and a zero proof if elimination finds one that
/// is short enough.
pub fn open(round: &Round) {
    let (progression, most) = (Progression::of(round.puzzle.hash), round.puzzle.max_indices);
    round.offer(vec![progression.lowest(0, u32::MAX)]);
    if most.get() > 1 {
        round.offer(closest_pair(&progression));
        if let Some(indices) = dependent_set(&progression, most.get()).filter(|_| !round.is_over())
        {
            round.offer(indices);
        }
    }
}

fn closest_pair(progression: &Progression) -> Vec<u32> {
    let best_of = |(is_backwards, sign): (bool, i64)| {
        let distance = sign * i64::from(progression.differences(is_backwards).lowest(1, u32::MAX));
        let pairing = progression.pairing(distance).map(Wrapping);
        bases(distance).take(BASES).map(move |base| {
            let indices = [base as u32, (base as i64 + distance) as u32];
            (U256::from_wrapping(pairing.pattern(Wrapping(indices[0]))), indices)
        })
    };
    let pairs = [(false, 1), (true, -1)].into_iter().flat_map(best_of);
    pairs.min().expect("each distance has a base").1.into()
}

/// At most `most` indices whose hashes XOR to zero, by Gaussian elimination over GF(2).
fn dependent_set(progression: &Progression, most: u32) -> Option<Vec<u32>> {
    let line = progression.pairing(0).map(Wrapping).line;
    // By its leading zeros: each row of the basis, with the members that it is the XOR of.
    let mut rows = [None::<(U256, U256)>; 256];
    let (mut members, mut hash) = (Vec::new(), line.start);
    for index in 0..HASHES {
        let (mut rest, mut used) = (U256::from_wrapping(hash), U256::ZERO);
        while let Some(&Some((row, its_members))) = rows.get(rest.leading_zeros() as usize) {
            (rest, used) = (rest ^ row, used ^ its_members);
        }
        if let Some(vacant) = rows.get_mut(rest.leading_zeros() as usize) {
            *vacant = Some((rest, used.with_bit(members.len() as u32)));
            members.push(index);
        } else if used.count_ones() < most {
            let chosen = (0..).zip(members).filter(|&(bit, _)| used.has_bit(bit));
            return Some(chosen.map(|(_, member)| member).chain([index]).collect());
        }
        hash = line.add(hash, line.slope);
    }
    None
}
