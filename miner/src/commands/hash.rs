//! `adit hash`: on the CPU, or on the first chosen device, checked against the CPU.

use super::on_device::on_first_device;
use crate::cli::Indices;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_bitecoin::Bitecoin;
use adit_bitecoin::device::Run;
use adit_common::fault::Fault;
use adit_common::u256::U256Ext;
use adit_engine::scan::{Reference, Scan, check};
use adit_protocol::pow::Header;
use adit_protocol::puzzle::Hash;
use adit_scrypt::Scrypt;
use anyhow::Result;

/// Whether the user has named no device, so that plain integers will do.
fn is_plain(Setup { choice, settings }: &Setup) -> bool {
    choice.is_open() && settings.form.is_none() && settings.isa.is_none()
}

pub fn scrypt(scrypt: &Scrypt, headers: &[Header], setup: &Setup) -> Result<()> {
    if is_plain(setup) {
        return headers.iter().try_for_each(|&header| print(scrypt.scalar().digest(header)));
    }
    let outputs = on_first_device(scrypt, setup, &|scanner| {
        let mut outputs = Vec::new();
        for &header in headers {
            let scan = Scan::showing_all(header, 1, 0);
            let findings = scanner.run(&scan)?;
            check::shown(&scrypt.scalar(), &scan, &findings)?;
            outputs.extend(findings.outputs);
        }
        Ok(outputs)
    })?;
    outputs.iter().try_for_each(print)
}

pub fn bitecoin(bitecoin: &Bitecoin, asked: &Indices, setup: &Setup) -> Result<()> {
    let hash =
        Hash::new(asked.round_id, asked.salt, &asked.chain_data, asked.multiplier, asked.steps);
    if is_plain(setup) {
        return asked.indices.iter().try_for_each(|&index| print(hash.of(index).hex()));
    }
    let hashes: Vec<_> = on_first_device(bitecoin, setup, &|device| {
        let of = |&first| {
            adit_bitecoin::check::hashes(device, &Run { hash, first, count: 1, show: 0..1 })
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
