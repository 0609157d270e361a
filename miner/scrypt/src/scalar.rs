//! One hash at a time in plain integers: the reference for every other back end.

use crate::stage::Stage;
use adit_engine::scan::{Output, Reference};
use adit_protocol::pow::Header;
use adit_shared::scrypt::{self, NFactor};
use adit_shared::{Direct, Four};
use std::num::Wrapping;

/// scrypt with this N, in plain integers.
#[derive(Clone, Copy)]
pub struct Scalar(pub NFactor);

/// The memory that one hash takes.
pub fn bytes(nfactor: NFactor) -> u64 {
    128 * u64::from(nfactor.n())
}

impl Reference for Scalar {
    fn output(&self, header: Header, stop_after: Option<usize>) -> Output {
        let (&Self(nfactor), header, stage) =
            (self, header.words().map(Wrapping), Stage::numbered(stop_after));
        let v = &mut vec![[Four([Wrapping(0); 4]); 8]; nfactor.n() as usize][..];
        let (fill_steps, mix_steps) = stage.steps(nfactor.n());
        let (b, password) = scrypt::expand(Direct, &header, &header);
        let x = scrypt::fill(Direct, Wrapping(0)..Wrapping(fill_steps), v, b);
        let x = scrypt::mix(Direct, Wrapping(0)..Wrapping(mix_steps), nfactor, v, x);
        Output(match stage {
            Stage::Final => scrypt::finish(Direct, x, password).iter().map(|word| word.0).collect(),
            _ => x.iter().flat_map(|row| row.0).map(|word| word.0).collect(),
        })
    }

    fn relative_cost(&self) -> u32 {
        (self.0.n() / NFactor::LITECOIN.n()).max(1)
    }
}
