//! The one way from the engine to a driver.

use super::message::{Reply, Request};
use super::remote::RemoteGpu;
use super::worker::Worker;
use crate::sensors::{Reader, Readings, Source};
use adit_common::fault::Fault;
use adit_common::stop::Stop;
use adit_gpu::{Adapter, Driver, Gpu, Programs, drivers};
use adit_shaders::{Kernel, KernelForm};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Isolation {
    /// Drivers are loaded into this process, so one that crashes or hangs takes the process with it.
    InProcess,
    /// Each driver runs in a copy of this executable that is started with `argument`. Given that
    /// argument, the executable has to call [`serve`](super::serve()).
    Workers { argument: &'static str },
}

#[derive(Clone, Debug)]
pub struct DriverHost {
    pub isolation: Isolation,
    /// The longest that one driver call may take in a worker.
    pub time_limit: Duration,
    /// Once this is set, no worker is waited for.
    pub stop: Stop,
}

type SensorReader = Box<dyn FnMut(Source) -> Result<Readings, Fault>>;

fn log_call(call: &str) {
    tracing::debug!("{call}");
}

impl DriverHost {
    /// Starts a worker, unless drivers run in this process.
    fn worker(&self) -> Result<Option<Worker>, Fault> {
        let Isolation::Workers { argument } = self.isolation else { return Ok(None) };
        Worker::spawn(argument, self.time_limit, &self.stop).map(Some)
    }

    /// Returns the devices of `driver`, and what a loader said about other drivers that failed to load.
    pub fn list(&self, driver: &Driver) -> (Result<Vec<Adapter>, Fault>, Vec<String>) {
        tracing::debug!("asking {driver:?} for its devices");
        let mut worker = match self.worker() {
            Ok(Some(worker)) => worker,
            Ok(None) => return (drivers::list(driver, log_call), Vec::new()),
            Err(fault) => return (Err(fault), Vec::new()),
        };
        let listed = worker.ask(&Request::List(driver.clone()), "starting", |reply| match reply {
            Reply::Listed(adapters) => Some(adapters),
            _ => None,
        });
        (listed, worker.into_loader_errors())
    }

    /// Opens a device for kernels of `form`. An OpenCL device loads `programs`, if given, instead of
    /// compiling.
    pub fn open(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        programs: Option<Programs>,
    ) -> Result<Box<dyn Gpu>, Fault> {
        match self.worker()? {
            Some(worker) => Ok(Box::new(RemoteGpu::open(worker, adapter, form, programs)?)),
            None => drivers::open(adapter, form, programs, log_call),
        }
    }

    /// Returns the binaries that an OpenCL driver makes of `kernels`.
    pub fn compile(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        kernels: Vec<Kernel>,
    ) -> Result<Programs, Fault> {
        let Some(mut worker) = self.worker()? else {
            return drivers::compile(adapter, form, &kernels, log_call);
        };
        worker.ask(&Request::Compile(adapter.clone(), form, kernels), "starting", |reply| {
            match reply {
                Reply::Compiled(programs) => Some(programs),
                _ => None,
            }
        })
    }

    pub(crate) fn sensor_reader(&self) -> Result<SensorReader, Fault> {
        let Some(mut worker) = self.worker()? else {
            let mut reader = Reader::default();
            return Ok(Box::new(move |source| reader.read(source).map_err(Fault::Driver)));
        };
        Ok(Box::new(move |source| {
            worker.ask(&Request::Sense(source), "reading sensors", |reply| match reply {
                Reply::Sensed(readings) => Some(readings),
                _ => None,
            })
        }))
    }
}
