//! One hash at a time in plain integers: the reference for every other back end.

use crate::stage::Stage;
use adit_engine::scan::{Output, Reference};
use adit_protocol::pow::Header;
use adit_shared::scrypt::{self, Block, NFactor};
use adit_shared::{Direct, Four};
use std::num::Wrapping;

/// scrypt with this N, in plain integers.
#[derive(Clone, Copy)]
pub struct Scalar(pub NFactor);

/// The memory that one hash takes.
pub fn bytes(nfactor: NFactor) -> u64 {
    128 * u64::from(nfactor.n())
}

/// All that one hash has in a GPU's buffers at the end of a stage.
pub struct Snapshot {
    pub output: Output,
    /// The HMAC key, which the first stage leaves for the last.
    pub key: Vec<u32>,
    pub scratchpad: Vec<Block<Four<Wrapping<u32>>>>,
}

/// A block's words, by diagonals.
pub fn words(block: &Block<Four<Wrapping<u32>>>) -> Vec<u32> {
    block.iter().flat_map(|row| row.0).map(|word| word.0).collect()
}

impl Scalar {
    pub(crate) fn snapshot(self, header: Header, stage: Stage) -> Snapshot {
        let (Self(nfactor), header) = (self, header.words().map(Wrapping));
        let mut scratchpad = vec![[Four([Wrapping(0); 4]); 8]; nfactor.n() as usize];
        let (v, (fill_steps, mix_steps)) = (&mut scratchpad[..], stage.steps(nfactor.n()));
        let (b, password) = scrypt::expand(Direct, &header, &header);
        let x = scrypt::fill(Direct, Wrapping(0)..Wrapping(fill_steps), v, b);
        let x = scrypt::mix(Direct, Wrapping(0)..Wrapping(mix_steps), nfactor, v, x);
        let key = password.0.as_flattened().iter().map(|word| word.0).collect();
        let output = Output(match stage {
            Stage::Final => scrypt::finish(Direct, x, password).iter().map(|word| word.0).collect(),
            _ => words(&x),
        });
        Snapshot { output, key, scratchpad }
    }
}

impl Reference for Scalar {
    fn output(&self, header: Header, stop_after: Option<usize>) -> Output {
        self.snapshot(header, Stage::numbered(stop_after)).output
    }

    fn relative_cost(&self) -> u32 {
        (self.0.n() / NFactor::LITECOIN.n()).max(1)
    }
}
