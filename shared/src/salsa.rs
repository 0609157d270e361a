//! The Salsa20/8 core (RFC 7914, section 3).
//!
//! The 4 × 4 state is held by diagonals, so that the four quarter-rounds of a round are one
//! quarter-round on [`Row`]s:
//!
//! ```text
//! a = x0  x5  x10 x15
//! b = x4  x9  x14 x3
//! c = x8  x13 x2  x7
//! d = x12 x1  x6  x11
//! ```

use crate::word::add;
use crate::{Flow, Row};

/// Which of the sixteen words stands at `column` of `row`.
#[inline(always)]
pub(crate) const fn diagonal(row: usize, column: usize) -> usize {
    (4 * row + 5 * column) % 16
}

/// One round, followed by the transposition that turns a column round into a row round and back.
#[inline(always)]
fn round<R: Row>([mut a, mut b, mut c, mut d]: [R; 4]) -> [R; 4] {
    b = b.xor_rotated::<7>(a + d);
    c = c.xor_rotated::<9>(b + a);
    d = d.xor_rotated::<13>(c + b);
    a = a.xor_rotated::<18>(d + c);
    [b, c, d] = R::turn_three([d, c, b]);
    [a, b, c, d]
}

/// Four double rounds, added to their input.
#[inline(always)]
pub(crate) fn salsa20_8<R: Row>(flow: impl Flow<R::Word>, input: [R; 4]) -> [R; 4] {
    let mixed = flow.rounds(
        4,
        input,
        #[inline(always)]
        |_, x| round(round(x)),
    );
    add(mixed, input)
}
