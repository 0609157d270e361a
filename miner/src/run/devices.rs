//! Finds the devices of a run, and carries what their threads report to the main thread.

use crate::net::unblock;
use adit_common::fault::Fault;
use adit_engine::algorithm::Algorithm;
use adit_engine::context::{Outbox, Report};
use adit_engine::device::{Choice, Device, Scope};
use adit_engine::device_threads::DeviceThreads;
use adit_engine::governor::Sensors;
use adit_engine::settings::Settings;
use adit_protocol::job::Share;
use anyhow::Result;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use tokio::sync::mpsc::{self, Receiver, Sender};

/// A device waits when this many shares or reports have not been taken yet.
const BACKLOG: usize = 64;

/// Which devices the user wants, and how they are to be run.
pub struct Setup {
    pub choice: Choice,
    pub settings: Settings,
}

/// Finds the devices, and then runs `body` with them and with `interruption`. It returns `None` if
/// that comes first.
pub async fn with_devices<T>(
    setup: &Setup,
    interruption: impl Future<Output = ()>,
    body: impl AsyncFnOnce(&[Device], Pin<&mut dyn Future<Output = ()>>) -> Result<T>,
) -> Result<Option<T>> {
    let (mut interruption, choice, drivers) =
        (pin!(interruption), setup.choice.clone(), setup.settings.drivers.clone());
    let mut discovery = pin!(unblock("discovery", move || choice.select(Scope::Best, &drivers)));
    tokio::select! {
        biased;
        () = &mut interruption => {
            setup.settings.stop().set();
            let _ = discovery.await;
            Ok(None)
        }
        devices = &mut discovery => body(&devices??, interruption).await.map(Some),
    }
}

/// Dropping this stops the devices. The fields are dropped in their order, so no thread is still
/// waiting on a channel when it is joined.
pub struct RunningDevices {
    /// Each with the number of its device.
    pub reports: Receiver<(usize, Report)>,
    /// Each with the id of its pool.
    pub shares: Receiver<(usize, Share)>,
    pub threads: DeviceThreads,
}

impl RunningDevices {
    pub fn start<A: Algorithm>(
        algorithm: &A,
        devices: &[Device],
        settings: &Settings,
        sensors: Option<Sensors>,
    ) -> io::Result<Self> {
        let ((report_sender, reports), (share_sender, shares)) =
            (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        let outbox: Arc<dyn Outbox> =
            Arc::new(Channels { reports: report_sender, shares: share_sender });
        let mut running =
            Self { reports, shares, threads: DeviceThreads::new(devices, settings, sensors)? };
        running.threads.start(algorithm, devices, settings, &outbox)?;
        Ok(running)
    }

    /// Tells the devices to stop. They still hand over the shares that they have found.
    pub fn stop(&mut self) {
        self.threads.stop();
        self.reports.close();
    }
}

struct Channels {
    reports: Sender<(usize, Report)>,
    shares: Sender<(usize, Share)>,
}

impl Outbox for Channels {
    fn report(&self, device: usize, report: Report) {
        let _ = self.reports.blocking_send((device, report));
    }

    fn submit(&self, pool: usize, share: Share) -> Result<(), Fault> {
        self.shares.blocking_send((pool, share)).map_err(|_| Fault::Stopped)
    }
}
