//! One hash at a time in plain integers: the reference for every other back end.

use crate::hasher::NFactor;
use crate::hasher::{Findings, Output, Scan, Stage};
use adit_protocol::pow::{Digest, Header};
use adit_shared::scrypt;
use adit_shared::{Direct, Four};
use std::array;
use std::num::Wrapping;

/// The scrypt hash of `header`.
pub fn digest(header: Header, nfactor: NFactor) -> Digest {
    let words = hash_until(header, nfactor, Stage::Final);
    Digest::from_words(array::from_fn(|i| words[i]))
}

/// The memory that one hash takes.
pub fn bytes(nfactor: NFactor) -> u64 {
    128 * u64::from(nfactor.n())
}

/// What any back end has to find in `scan`.
pub fn scan(scan: &Scan) -> Findings {
    let hash = |offset| hash_until(scan.first.advanced(offset), scan.nfactor, scan.until);
    findings(scan, &(0..scan.count).map(hash).collect::<Vec<_>>())
}

fn hash_until(header: Header, nfactor: NFactor, stage: Stage) -> [u32; 32] {
    let header = header.words().map(Wrapping);
    let v = &mut vec![[Four([Wrapping(0); 4]); 8]; nfactor.n() as usize][..];
    let (fill_steps, mix_steps) = stage.steps(nfactor.n());

    let (b, password) = scrypt::expand(Direct, &header, &header);
    let x = scrypt::fill(Direct, Wrapping(0)..Wrapping(fill_steps), v, b);
    let x = scrypt::mix(Direct, Wrapping(0)..Wrapping(mix_steps), nfactor, v, x);
    if stage == Stage::Final {
        let digest = scrypt::finish(Direct, x, password);
        return array::from_fn(|i| digest.get(i).map_or(0, |word| word.0));
    }
    array::from_fn(|i| x[i / 4].0[i % 4].0)
}

/// The findings of `scan`, given what each of its hashes has come to.
pub fn findings(scan: &Scan, outputs: &[[u32; 32]]) -> Findings {
    let is_candidate =
        |&offset: &u32| scan.until == Stage::Final && outputs[offset as usize][7] <= scan.threshold;
    let shown = |offset| Output(outputs[offset as usize][..scan.until.words()].to_vec());
    Findings {
        candidates: (0..scan.count).filter(is_candidate).collect(),
        outputs: scan.show.clone().map(shown).collect(),
    }
}
