//! The devices' threads, as the main thread sees them.

use super::miner::{Miner, News};
use super::scheduler::Scheduler;
use crate::device::{Device, Settings};
use crate::governor::{self, Throttle};
use crate::sensors::Sensors;
use adit_common::stop::Stop;
use adit_common::threads;
use adit_protocol::job::Share;
use std::sync::Arc;
use std::thread::JoinHandle;
use tokio::sync::mpsc::{self, Receiver};

/// A device waits when this many shares or reports have not been taken yet.
const BACKLOG: usize = 64;

/// What steers the devices and watches them.
#[derive(Clone, Default)]
pub struct Controls {
    pub scheduler: Arc<Scheduler>,
    pub throttles: Vec<Arc<Throttle>>,
    pub sensors: Option<Sensors>,
}

/// Dropping it stops the devices.
pub struct DeviceThreads {
    pub controls: Controls,
    /// Each with the number of its device.
    pub news: Receiver<(usize, News)>,
    /// Each with the id of its pool.
    pub shares: Receiver<(usize, Share)>,
    stop: Stop,
    gpu_threads: Vec<JoinHandle<()>>,
}

impl DeviceThreads {
    pub fn start(
        devices: &[Device],
        settings: &Settings,
        wants_sensors: bool,
    ) -> std::io::Result<Self> {
        let ((news, incoming), (shares, found)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        let (throttles, sensors) = governor::start(devices, settings, wants_sensors)?;
        let (controls, stop) = (
            Controls { scheduler: Arc::default(), throttles, sensors },
            settings.supervision.stop.clone(),
        );
        let mut started =
            Self { controls, news: incoming, shares: found, stop, gpu_threads: Vec::new() };
        for (device, throttle) in devices.iter().zip(started.controls.throttles.clone()) {
            let (scheduler, news, shares) =
                (Arc::clone(&started.controls.scheduler), news.clone(), shares.clone());
            let miner = Miner {
                device: device.clone(),
                settings: settings.clone(),
                throttle,
                scheduler,
                news,
                shares,
            };
            let thread = threads::spawn(&device.to_string(), move || miner.run())?;
            started.gpu_threads.extend((!device.is_cpu()).then_some(thread));
        }
        Ok(started)
    }

    /// Tells the devices to stop. They still hand over the shares that they have found.
    pub fn stop(&mut self) {
        self.stop.set();
        self.news.close();
    }
}

impl Drop for DeviceThreads {
    /// Each GPU's thread kills its worker as it ends.
    fn drop(&mut self) {
        self.stop();
        self.shares.close();
        self.gpu_threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
