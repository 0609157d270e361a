//! `adit hash`: on the CPU, or on the first chosen device, checked against the CPU.

use super::{on_first_device, print};
use crate::bitecoin::device::Run;
use crate::cli::Indices;
use crate::device::{Bitecoin, Choice, Scrypt, Settings, check};
use crate::hasher::Scan;
use crate::scrypt::scalar;
use adit_common::fault::Fault;
use adit_common::u256::U256Ext;
use adit_protocol::pow::Header;
use adit_protocol::puzzle::Hash;
use anyhow::Result;

fn is_plain(choice: &Choice, settings: &Settings) -> bool {
    choice.is_open() && settings.form.is_none()
}

pub fn scrypt(headers: &[Header], choice: &Choice, settings: &Settings) -> Result<()> {
    if is_plain(choice, settings) {
        return headers
            .iter()
            .try_for_each(|&header| print(scalar::digest(header, settings.nfactor)));
    }
    let outputs = on_first_device::<Scrypt, _>(choice, settings, &|scanner| {
        let mut outputs = Vec::new();
        for &header in headers {
            let scan = Scan::showing_all(settings.nfactor, header, 1, 0);
            let findings = scanner.run(&scan)?;
            check::shown(&scan, &findings)
                .map_err(|mismatch| Fault::Wrong(mismatch.to_string()))?;
            outputs.extend(findings.outputs);
        }
        Ok(outputs)
    })?;
    outputs.iter().try_for_each(print)
}

pub fn bitecoin(asked: &Indices, choice: &Choice, settings: &Settings) -> Result<()> {
    let hash =
        Hash::new(asked.round_id, asked.salt, &asked.chain_data, asked.multiplier, asked.steps);
    if is_plain(choice, settings) {
        return asked.indices.iter().try_for_each(|&index| print(hash.of(index).hex()));
    }
    let hashes: Vec<_> = on_first_device::<Bitecoin, _>(choice, settings, &|device| {
        let of = |&first| {
            crate::bitecoin::check::hashes(device, &Run { hash, first, count: 1, show: 0..1 })
        };
        asked
            .indices
            .iter()
            .map(of)
            .collect::<Result<_, _>>()
            .map_err(|failure| failure.into_fault(Fault::Wrong))
    })?;
    hashes.iter().flatten().try_for_each(|hash| print(hash.hex()))
}
