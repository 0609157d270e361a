//! The inside of a worker.

use super::{MARK, Order, Reply, Request};
use crate::bitecoin::BitecoinDevice;
use crate::hasher::Scanner;
use adit_common::fault::Fault;
use adit_common::threads;
use adit_gpu::opencl;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytemuck::pod_collect_to_vec as bytes;
use std::io::{self, Write};
use std::sync::mpsc;

pub fn serve() -> ! {
    let (sender, requests) = mpsc::channel();
    // This thread never enters a driver, so it sees the input close even while the other one hangs.
    let reader = threads::spawn("requests", move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        let requests = lines.map_while(|line| serde_json::from_str::<Request>(&line).ok());
        let _ = requests.into_iter().try_for_each(|request| sender.send(request).ok());
        exit()
    });
    if let Err(error) = reader {
        send(&Reply::Failed(Fault::Transient(error.to_string())));
    }
    let mut open = Open::default();
    for request in requests {
        match answer(request, &mut open) {
            Ok(None) => {}
            Ok(Some(reply)) => send(&reply),
            Err(fault) => {
                send(&Reply::Failed(fault));
                break;
            }
        }
    }
    exit()
}

/// What the worker holds, for the role that it was given.
#[derive(Default)]
struct Open {
    reader: crate::sensors::Reader,
    scanner: Option<crate::scrypt::gpu::GpuScrypt>,
    device: Option<crate::bitecoin::gpu::GpuBitecoin>,
}

fn opened<T>(device: &mut Option<T>) -> &mut T {
    device.as_mut().expect("a device is opened before it is used")
}

fn answer(request: Request, open: &mut Open) -> Result<Option<Reply>, Fault> {
    let progress = |call: &str| send(&Reply::Doing(call.into()));
    Ok(Some(match request {
        Request::List(driver) => Reply::Listed(adit_gpu::drivers::list(&driver, progress)?),
        Request::Compile(adapter, kernels) => {
            let device = opencl::Device::open(&adapter, kernels.form(), None, progress)?;
            let compile =
                |kernel| Ok((adit_shaders::Kernel::name(&kernel).into(), device.compile(&kernel)?));
            Reply::Compiled(kernels.trace().into_iter().map(compile).collect::<Result<_, _>>()?)
        }
        Request::OpenScrypt(adapter, plan, programs) => {
            let gpu = adit_gpu::drivers::open(&adapter, plan.shape.form, programs, progress)?;
            open.scanner = Some(crate::scrypt::gpu::GpuScrypt::new(gpu, plan, progress)?);
            Reply::Opened
        }
        Request::Start(scan) => return opened(&mut open.scanner).start(&scan).map(|()| None),
        Request::Finish => Reply::Finished(opened(&mut open.scanner).finish()?),
        Request::Copy => Reply::Copied(opened(&mut open.scanner).copy_bandwidth()?),
        Request::Sense(source) => Reply::Sensed(open.reader.read(source).map_err(Fault::Driver)?),
        Request::OpenBitecoin(adapter, plan, programs) => {
            let gpu = adit_gpu::drivers::open(&adapter, plan.shape.form, programs, progress)?;
            open.device = Some(crate::bitecoin::gpu::GpuBitecoin::new(gpu, plan)?);
            Reply::Opened
        }
        Request::Order(order) => {
            Reply::Done(BASE64_STANDARD.encode(obey(order, opened(&mut open.device))?))
        }
    }))
}

fn obey(order: Order, device: &mut impl BitecoinDevice) -> Result<Vec<u8>, Fault> {
    Ok(match order {
        Order::Hash(run) => bytes(&Vec::from_iter(
            device.hash(&run)?.into_iter().map(adit_common::u256::U256Ext::limbs),
        )),
        Order::Sift(sift) => bytes(&[device.sift(&sift)?]),
        Order::Merge(merge) => bytes(&[device.merge(&merge)?]),
        Order::Places(parts) => bytes(&device.places(&parts)?),
        Order::Entries(list, parts) => bytes(&device.entries(list, &parts)?),
    })
}

fn send(reply: &Reply) {
    let json = serde_json::to_string(reply).expect("a reply holds only strings and numbers");
    // The first newline ends any line that a driver left unfinished.
    if io::stdout().write_all(format!("\n{MARK}{json}\n").as_bytes()).is_err() {
        exit()
    }
}

/// Ends the process without the exit handlers of a driver, which may wait for a call that hangs.
fn exit() -> ! {
    #[cfg(unix)]
    // SAFETY: `_exit` may be called at any time.
    unsafe {
        libc::_exit(0)
    }
    #[cfg(not(unix))]
    std::process::exit(0)
}
