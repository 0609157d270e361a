//! Draws the steps of a program.

use super::steps::{Extra, Operation, REGISTERS, Step, TABLE};
use fastrand::Rng;
use std::ops::Range;

/// How deep loops may lie inside each other.
const MAX_DEPTH: u32 = 2;

/// A word that is likely to stand at an edge.
pub fn word(rng: &mut Rng) -> u32 {
    match rng.u32(..4) {
        0 => rng.u32(..4),
        1 => rng.u32(u32::MAX - 2..),
        2 => 1 << rng.u32(..32),
        _ => rng.u32(..),
    }
}

/// Between 20 and 60 steps, some of which are loops.
pub fn steps(rng: &mut Rng, with_extras: bool) -> Vec<Step> {
    block(rng, with_extras, 20..60, 0)
}

fn block(rng: &mut Rng, with_extras: bool, length: Range<u32>, depth: u32) -> Vec<Step> {
    let step = |rng: &mut Rng| {
        let operation = if depth < MAX_DEPTH && rng.u32(..8) == 0 {
            Operation::Rounds(
                rng.u32(..=TABLE.len() as u32),
                block(rng, with_extras, 0..6, depth + 1),
            )
        } else if with_extras && rng.u32(..4) == 0 {
            Operation::Extra(extra(rng))
        } else {
            simple(rng)
        };
        let [to, from @ ..] = [(); 4].map(|()| usize::from(rng.u8(..REGISTERS as u8)));
        Step { to, from, operation }
    };
    (0..rng.u32(length)).map(|_| step(rng)).collect()
}

fn simple(rng: &mut Rng) -> Operation {
    use Operation::*;
    let (literal, shift, rotation) =
        (Lit(word(rng)), Shr(rng.u8(..32).into()), Rotl(rng.u32(1..32)));
    let all = [
        literal, shift, rotation, Add, Xor, And, Choose, SwapBytes, Subtract, IfBelow, CountOnes,
        MulAdd,
    ];
    all[usize::from(rng.u8(..all.len() as u8))].clone()
}

fn extra(rng: &mut Rng) -> Extra {
    use Extra::*;
    let constant = word(rng);
    let all = [
        BrokenLoop,
        Below,
        UnevenLoop,
        Multiply(constant),
        Divide(constant.max(1)),
        Remainder(constant.max(1)),
    ];
    all[usize::from(rng.u8(..all.len() as u8))]
}
