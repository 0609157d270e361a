//! A thread for each device, which mines on it until the run ends.

use crate::algorithm::Algorithm;
use crate::context::{DeviceContext, Outbox, Rank};
use crate::device::Device;
use crate::governor::{self, Sensors, Throttle};
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use crate::supervisor::supervise;
use adit_common::stop::Stop;
use adit_common::threads;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

/// What steers the devices and watches them.
#[derive(Clone, Default)]
pub struct Controls {
    pub scheduler: Arc<Scheduler>,
    /// One for each device, in the order of the devices.
    pub throttles: Vec<Arc<Throttle>>,
    pub sensors: Option<Sensors>,
}

/// Dropping this stops the devices and waits for the GPUs' threads. So the outbox must not block by then.
pub struct DeviceThreads {
    pub controls: Controls,
    stop: Stop,
    gpu_threads: Vec<JoinHandle<()>>,
}

impl DeviceThreads {
    /// Starts the governor. If it needs sensors and is given none, it starts to read them.
    pub fn new(
        devices: &[Device],
        settings: &Settings,
        sensors: Option<Sensors>,
    ) -> io::Result<Self> {
        let (throttles, sensors) = governor::start(devices, settings, sensors)?;
        let controls = Controls { scheduler: Arc::default(), throttles, sensors };
        Ok(Self { controls, stop: settings.stop().clone(), gpu_threads: Vec::new() })
    }

    /// Starts to mine on the devices that were given to [`Self::new`].
    pub fn start<A: Algorithm>(
        &mut self,
        algorithm: &A,
        devices: &[Device],
        settings: &Settings,
        outbox: &Arc<dyn Outbox>,
    ) -> io::Result<()> {
        algorithm.start_helpers(&self.controls.scheduler, &self.stop)?;
        for (index, (device, throttle)) in devices.iter().zip(&self.controls.throttles).enumerate()
        {
            let context = DeviceContext {
                device: device.clone(),
                rank: Rank { index, count: devices.len() },
                settings: settings.clone(),
                throttle: Arc::clone(throttle),
                scheduler: Arc::clone(&self.controls.scheduler),
                outbox: Arc::clone(outbox),
            };
            let algorithm = algorithm.clone();
            let thread =
                threads::spawn(&device.to_string(), move || supervise(&algorithm, context))?;
            self.gpu_threads.extend((!device.is_cpu()).then_some(thread));
        }
        Ok(())
    }

    /// Tells the devices to stop. They still hand over the shares that they have found.
    pub fn stop(&self) {
        self.stop.set();
    }
}

impl Drop for DeviceThreads {
    /// Each GPU's thread kills its worker as it ends.
    fn drop(&mut self) {
        self.stop();
        self.gpu_threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
