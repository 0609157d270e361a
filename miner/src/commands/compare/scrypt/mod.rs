//! scrypt's part of `compare`.

mod cases;
mod diagnosis;

use super::{Compared, Difference};
use crate::device::Scrypt;
use adit_common::fault::Fault;

impl Compared for Scrypt {
    fn examine(scanner: &mut Self::Open, seed: u64) -> Result<Result<usize, Difference>, Fault> {
        let cases = cases::all(seed, scanner.batch(), scanner.nfactor());
        Ok(match diagnosis::first(scanner, &cases)? {
            Some(diagnosis) => {
                Err(Difference { text: diagnosis.to_string(), json: diagnosis.json() })
            }
            None => Ok(cases.iter().map(|scan| scan.show.len()).sum()),
        })
    }
}
