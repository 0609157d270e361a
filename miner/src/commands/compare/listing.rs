//! A driver that fails while it lists its devices has no trial, and would pass in silence.

use super::row::{LISTING, Row};
use super::trial::Verdict;
use adit_common::fault::Fault;
use adit_engine::device::{Choice, Inventory};
use adit_gpu::Backend;

/// A verdict for each chosen API that has no device because its driver has died, or because the library
/// that the user named does not work.
pub fn failures(inventory: &Inventory, choice: &Choice) -> Vec<Verdict> {
    let has_failed = |&&api: &&Backend| {
        let is_named = api == Backend::OpenCl && choice.opencl_library.is_some();
        choice.allows(api)
            && inventory.devices.iter().all(|device| device.through(&[api]).is_none())
            && (is_named
                || inventory
                    .probes
                    .iter()
                    .any(|probe| probe.driver.backend() == api && probe.has_died()))
    };
    let verdict = |&api: &Backend| {
        let row = Row { algorithm: LISTING.into(), backend: api.to_string(), ..Row::default() };
        let mut verdict = Verdict { row, explanation: None, report: None };
        verdict.could_not_run(&Fault::Driver(inventory.why_no_device(api)));
        verdict
    };
    Backend::GPU_APIS.iter().filter(has_failed).map(verdict).collect()
}
