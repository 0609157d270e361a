//! The inputs of `compare`. Each edge case aims at a particular bug.

use crate::scalar::Scalar;
use adit_engine::scan::check::affordable;
use adit_engine::scan::{Reference, Scan};
use adit_protocol::pow::{GENESIS, Header};

/// The scans for a device that takes `batch` nonces at once.
pub fn all(seed: u64, batch: u32, scalar: &Scalar) -> Vec<Scan> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let genesis: Header = GENESIS.0.parse().expect("it is a header");
    let top = scalar.digest(genesis).top();
    let run = |first, count: u32, threshold| Scan {
        show: 0..affordable(scalar, count.min(batch).min(1000)),
        ..Scan::showing_all(first, count.min(batch), threshold)
    };

    let mut cases = vec![
        // `<` for `<=` in the filter, and the reverse.
        run(genesis, 1, top),
        run(genesis, 1, top - 1),
        // A filter that lets nothing or everything through, and flags beyond the count.
        run(Header([0; 80]), 9, 0),
        run(Header([0; 80]), 33, u32::MAX),
        // Carries out of every word, and the last nonce.
        run(Header([0xff; 80]).with_nonce(7_u32.min(batch).wrapping_neg()), 7, 1 << 31),
        // A nonce that is treated as signed, or carried in the wrong byte order.
        run(genesis.with_nonce(i32::MAX as u32 - 2), 6, 1 << 31),
    ];
    // Counts that leave part of a register, a flag word and a workgroup empty.
    cases.extend(
        [2, 17, 47, 65, 129].map(|count| run(Header::random(&mut rng), count, rng.u32(..))),
    );
    // Full batches, where slabs or workgroups that overlap in memory would spoil each other.
    let window = batch.min(affordable(scalar, 24));
    let starts = [0, batch - window].into_iter().chain((0..4).map(|_| rng.u32(..=batch - window)));
    for start in starts.collect::<Vec<_>>() {
        cases.push(Scan {
            show: start..start + window,
            ..run(Header::random(&mut rng), batch, 1 << 31)
        });
    }
    cases
}
