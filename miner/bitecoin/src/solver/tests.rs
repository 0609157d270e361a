//! The solver on the CPU. No test here depends on its speed: with no time, each attempt has the least size.

use super::*;
use crate::cpu::small_cpu;
use adit_protocol::puzzle::{Puzzle, STANDARD_MULTIPLIER};
use std::num::NonZeroU32;

fn round(multiplier: u128, steps: u32, max_indices: u32) -> Round {
    let hash = Hash::new(7, 0x1234_5678, b"chain", multiplier, steps);
    Round::new(Puzzle { hash, max_indices: NonZeroU32::new(max_indices).unwrap() })
}

#[test]
fn the_opening_alone_gives_over_30_bits_and_zero_where_there_are_indices_enough() {
    let score = |multiplier, steps, max_indices| {
        let round = round(multiplier, steps, max_indices);
        open(&round);
        round.score()
    };
    for steps in 16..32 {
        let [single, pair] = [1, 2].map(|most| score(STANDARD_MULTIPLIER, steps, most));
        assert!(single >= 28 && pair >= single.max(33), "{steps} steps: {single} and {pair}");
        assert_eq!([128, 257].map(|most| score(STANDARD_MULTIPLIER, steps, most)), [256; 2]);
    }
    assert_eq!([score(STANDARD_MULTIPLIER, 0, 4), score(0, 20, 2), score(1, 20, 4)], [256; 3]);
}

/// The score of the smallest attempt there is.
fn attempt(round: &Round, merges: usize) -> u32 {
    let (hash, mut device) = (round.puzzle.hash, small_cpu());
    let progression = Progression::of(hash);
    let found =
        DifferenceCache::open(None).improve(hash, &mut device, Duration::ZERO, &|| false).unwrap();
    let distance = differences::ranked(&progression, &found.distances, merges)[0];
    let mut speeds = Speeds::default();
    let tree = Tree::new(&mut device, round, &progression, distance, &mut speeds);
    tree.grow(merges, Duration::ZERO).unwrap();
    round.score()
}

#[test]
fn each_merge_doubles_the_indices_and_even_the_least_attempt_triples_the_opening() {
    for merges in 1..=SURE_MERGES {
        let round = round(STANDARD_MULTIPLIER, 19, 2 << merges);
        let score = attempt(&round, merges);
        assert!(score >= 99, "{merges} merges gave {score}");
        assert!(round.best().indices().len() > 1 << merges);
    }
}

#[test]
fn degenerate_rounds_give_no_fault_and_end_with_a_good_bid() {
    for multiplier in [0, 1, 2, 1 << 64, 0xffff_fffb, u128::MAX, STANDARD_MULTIPLIER] {
        for (steps, merges) in [(0, 1), (1, 3), (2, 2), (3, 3), (70, 3), (3000, 3)] {
            let round = round(multiplier, steps, 2 << merges);
            open(&round);
            assert!(attempt(&round, merges) >= 40, "c = {multiplier}, {steps} steps");
        }
    }
}
