//! The inside of a worker.

use super::{MARK, Reply, Request};
use crate::fault::Fault;
use crate::gpu::{self, opencl};
use crate::hasher::Hasher;
use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

pub fn serve() -> ! {
    let (sender, requests) = mpsc::channel();
    // This thread never enters a driver, so it sees the input close even while the other one hangs.
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        let requests = lines.map_while(|line| serde_json::from_str::<Request>(&line).ok());
        let _ = requests.into_iter().try_for_each(|request| sender.send(request).ok());
        exit()
    });
    let mut hasher = None;
    for request in requests {
        match answer(request, &mut hasher) {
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

fn answer(request: Request, hasher: &mut Option<gpu::Scrypt>) -> Result<Option<Reply>, Fault> {
    let progress = |call: &str| send(&Reply::Doing(call.into()));
    Ok(Some(match request {
        Request::List(driver) => Reply::Listed(gpu::list(&driver, progress)?),
        Request::Compile(route, shape) => {
            let device = opencl::Device::open(&route, shape.form, None, progress)?;
            let compile =
                |kernel| Ok((adit_shaders::Kernel::name(&kernel).into(), device.compile(&kernel)?));
            Reply::Compiled(shape.kernels().into_iter().map(compile).collect::<Result<_, _>>()?)
        }
        Request::Open(route, plan, programs) => {
            let gpu = gpu::open(&route, plan.shape.form, programs, progress)?;
            *hasher = Some(gpu::Scrypt::new(gpu, plan)?);
            Reply::Opened
        }
        Request::Start(scan) => {
            return hasher.as_mut().expect("a device is open").start(&scan).map(|()| None);
        }
        Request::Finish => Reply::Finished(hasher.as_mut().expect("a device is open").finish()?),
    }))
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
