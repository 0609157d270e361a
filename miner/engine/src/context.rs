//! What a hash is given while it mines on a device, and what it reports back.

use crate::device::Device;
use crate::governor::Throttle;
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use adit_common::fault::Fault;
use adit_protocol::job::Share;
use std::sync::Arc;
use std::time::Duration;

/// A change in how a device is doing.
#[derive(Clone, Debug)]
pub enum Status {
    /// It has passed the self-test. The text says how it runs.
    Ready(String),
    Notice(String),
    /// It has failed in the middle of its work.
    Failed(Fault),
    /// None of its variants works.
    Off {
        cause: String,
        retry_in: Duration,
    },
}

pub enum Report {
    Status(Status),
    /// The device has finished `count` hashes, which took `time`.
    Hashed {
        count: u64,
        time: Duration,
    },
}

/// Takes what the devices' threads send to the owner of the run. Either call may block, which holds the
/// device back until the owner has caught up.
pub trait Outbox: Send + Sync {
    /// `device` is the device's number. A report is dropped once the run is ending.
    fn report(&self, device: usize, report: Report);

    /// `pool` is the pool's id. This fails with [`Fault::Stopped`] once no more shares are taken.
    fn submit(&self, pool: usize, share: Share) -> Result<(), Fault>;
}

/// A device's place among the devices of a run, by which they can divide a search between them.
#[derive(Clone, Copy)]
pub struct Rank {
    pub index: usize,
    pub count: usize,
}

pub struct DeviceContext {
    pub device: Device,
    pub rank: Rank,
    pub settings: Settings,
    pub throttle: Arc<Throttle>,
    pub scheduler: Arc<Scheduler>,
    pub outbox: Arc<dyn Outbox>,
}

impl DeviceContext {
    pub fn report(&self, report: Report) {
        self.outbox.report(self.device.number, report);
    }

    pub fn notify(&self, notice: &str) {
        self.report(Report::Status(Status::Notice(notice.into())));
    }

    /// Whether the user has changed the intensity since the device was opened.
    pub fn has_new_intensity(&self) -> bool {
        self.throttle.state().intensity != self.settings.options_for(self.device.number).intensity()
    }
}
