//! `adit hash scrypt`: on the CPU, or on the first chosen device, checked against the CPU.

use super::{notifier, print};
use crate::cpu::scalar;
use crate::device::{Choice, Ladder, Scope, Settings, check};
use crate::fault::Fault;
use crate::hasher::{Hasher, Scan};
use crate::pow::Header;
use anyhow::{Context, Result};

pub fn run(headers: &[Header], choice: &Choice, settings: &Settings) -> Result<()> {
    if choice.is_open() && settings.form.is_none() {
        return headers.iter().try_for_each(|&header| print(scalar::digest(header)));
    }
    let device = &choice.select(Scope::Best, &settings.supervision)?[0];
    let hash_all = |hasher: &mut dyn Hasher| {
        let mut outputs = Vec::new();
        for &header in headers {
            let scan = Scan::showing_all(header, 1, 0);
            let findings = hasher.run(&scan)?;
            check::shown(&scan, &findings)
                .map_err(|mismatch| Fault::Wrong(mismatch.to_string()))?;
            outputs.extend(findings.outputs);
        }
        Ok(outputs)
    };
    let (_, outputs) = (Ladder::new(device, settings, &notifier(device)).climb(&hash_all))
        .with_context(|| format!("{device} ({}) cannot hash", device.name))?;
    outputs.iter().try_for_each(print)
}
