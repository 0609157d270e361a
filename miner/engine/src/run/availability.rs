//! Notices when none of the devices can be made to work.

use crate::context::Status;
use crate::device::Device;
use std::collections::BTreeMap;

/// The text says why each device is off.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no usable device. {0}")]
pub struct NoUsableDevice(String);

pub struct Availability {
    /// Each device by its number, and why it is off if it is.
    devices: BTreeMap<usize, (Device, Option<String>)>,
    has_worked: bool,
}

impl Availability {
    pub fn new(devices: &[Device]) -> Self {
        let devices = devices.iter().map(|device| (device.number, (device.clone(), None)));
        Self { devices: devices.collect(), has_worked: false }
    }

    /// Fails if every device is off.
    pub fn check(&self) -> Result<(), NoUsableDevice> {
        let causes: Option<Vec<_>> = self.devices.values().map(|(_, off)| off.clone()).collect();
        causes.map_or(Ok(()), |causes| Err(NoUsableDevice(causes.join(". "))))
    }

    /// Fails if every device is off and none has ever worked. A device that has worked is worth waiting for.
    pub fn handle_status(&mut self, number: usize, status: &Status) -> Result<(), NoUsableDevice> {
        let (device, off) = self.devices.get_mut(&number).expect("only a listed device reports");
        match status {
            Status::Ready(_) => (*off, self.has_worked) = (None, true),
            Status::Off { cause, .. } => {
                *off = Some(format!("{device} ({}) is off: {cause}", device.name))
            }
            Status::Notice(_) | Status::Failed(_) => {}
        }
        if self.has_worked { Ok(()) } else { self.check() }
    }
}
