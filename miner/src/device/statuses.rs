//! Logs what becomes of the devices, and notices when none of them can be made to work.

use super::Device;
use super::supervisor::Status;
use crate::log;
use adit_common::text;
use anyhow::{Result, anyhow};
use std::collections::BTreeMap;

pub struct DeviceStatuses {
    /// Each device by its number, and why it is off if it is.
    devices: BTreeMap<usize, (Device, Option<String>)>,
    /// Whether any device has ever passed its self-test. Such a one is worth waiting for.
    has_worked: bool,
}

impl DeviceStatuses {
    pub fn new(devices: &[Device]) -> Self {
        devices
            .iter()
            .for_each(|device| log::line(format_args!("{device}: starting {}", device.name)));
        Self {
            devices: devices.iter().map(|device| (device.number, (device.clone(), None))).collect(),
            has_worked: false,
        }
    }

    /// Fails with the causes if every device is off.
    pub fn check_any_is_on(&self) -> Result<()> {
        let causes: Option<Vec<_>> = self.devices.values().map(|(_, off)| off.clone()).collect();
        causes.map_or(Ok(()), |causes| Err(anyhow!("no usable device. {}", causes.join(". "))))
    }

    /// Fails when every device is off, and none has ever worked.
    pub fn handle(&mut self, number: usize, status: &Status) -> Result<()> {
        let (device, off) = self.devices.get_mut(&number).expect("only a listed device reports");
        match status {
            Status::Ready(setup) => {
                log::line(format_args!("{device}: passed the self-test; {setup}"));
                (*off, self.has_worked) = (None, true);
            }
            Status::Notice(notice) => log::line(format_args!("{device}: {notice}")),
            Status::Failed(_) => {}
            Status::Off { cause, retry_in } => {
                let line =
                    off.insert(format!("{device} ({}) is off: {cause}", device.name)).clone();
                if !self.has_worked {
                    self.check_any_is_on()?;
                }
                let wait = text::span(retry_in.as_secs_f64());
                log::line(format_args!("{line}. It will be tried again in {wait}"));
            }
        }
        Ok(())
    }
}
