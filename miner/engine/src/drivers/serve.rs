//! The inside of a worker. It ends as soon as its input closes, so it never outlives its parent.

use super::message::{MARK, Reply, Request};
use super::process::{self, exit};
use crate::sensors::Reader;
use adit_common::fault::Fault;
use adit_common::threads;
use adit_gpu::{Gpu, drivers};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::io::{self, Write};
use std::sync::mpsc;

/// Makes this process a worker.
pub fn serve() -> ! {
    process::suppress_crash_dialogs();
    let (sender, requests) = mpsc::channel();
    // This thread never enters a driver, so it sees the input close even while the other one hangs.
    let reader = threads::spawn("requests", move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        let mut requests = lines.map_while(|line| serde_json::from_str::<Request>(&line).ok());
        let _ = requests.try_for_each(|request| sender.send(request).ok());
        exit()
    });
    if let Err(error) = reader {
        send(&Reply::Failed(Fault::Transient(error.to_string())));
    }
    let mut server = Server::default();
    for request in requests {
        match server.answer(request) {
            Ok(None) => {}
            Ok(Some(reply)) => send(&reply),
            // The device is still sound, and the parent may try a smaller workgroup.
            Err(fault @ Fault::Worksize(_)) => send(&Reply::Failed(fault)),
            Err(fault) => {
                send(&Reply::Failed(fault));
                break;
            }
        }
    }
    exit()
}

#[derive(Default)]
struct Server {
    sensors: Reader,
    gpu: Option<Box<dyn Gpu>>,
}

impl Server {
    fn gpu(&mut self) -> &mut dyn Gpu {
        self.gpu.as_deref_mut().expect("a device is opened before it is used")
    }

    fn answer(&mut self, request: Request) -> Result<Option<Reply>, Fault> {
        let progress = |call: &str| send(&Reply::Doing(call.into()));
        Ok(Some(match request {
            Request::ForwardLog => {
                // A program that has set a logger of its own keeps it.
                if log::set_logger(&LogForwarder).is_ok() {
                    log::set_max_level(log::LevelFilter::Debug);
                }
                return Ok(None);
            }
            Request::List(driver) => Reply::Listed(drivers::list(&driver, progress)?),
            Request::Compile(adapter, form, kernels) => {
                Reply::Compiled(drivers::compile(&adapter, form, &kernels, progress)?)
            }
            Request::Open(adapter, form, programs) => {
                self.gpu = Some(drivers::open(&adapter, form, programs, progress)?);
                Reply::Opened
            }
            Request::Build(kernel) => Reply::Built(self.gpu().build(&kernel)?),
            Request::BuildSource(source) => Reply::Built(self.gpu().build_source(&source)?),
            Request::Allocate(words) => Reply::Allocated(self.gpu().allocate(words)?),
            Request::FreeBuffers => self.gpu().free_buffers().map(|()| Reply::Freed)?,
            // SAFETY: the parent sends this only from its own `submit`, whose caller vouches for it.
            Request::Submit(lists) => return unsafe { self.gpu().submit(&lists) }.map(|()| None),
            Request::Collect => {
                let words = self.gpu().collect()?;
                Reply::Collected(BASE64_STANDARD.encode(bytemuck::cast_slice::<_, u8>(&words)))
            }
            Request::Sense(source) => {
                Reply::Sensed(self.sensors.read(source).map_err(Fault::Driver)?)
            }
        }))
    }
}

/// Sends the parent what wgpu and naga write to the `log` crate.
struct LogForwarder;

impl log::Log for LogForwarder {
    /// At the debug level, naga writes a line for each expression of a kernel.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::Level::Info || !metadata.target().starts_with("naga")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            send(&Reply::Logged(format!(
                "{} {}: {}",
                record.level(),
                record.target(),
                record.args()
            )));
        }
    }

    fn flush(&self) {}
}

fn send(reply: &Reply) {
    let json = serde_json::to_string(reply).expect("a reply holds only strings and numbers");
    // The first newline ends any line that a driver left unfinished.
    if io::stdout().write_all(format!("\n{MARK}{json}\n").as_bytes()).is_err() {
        exit()
    }
}
