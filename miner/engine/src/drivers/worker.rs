//! A worker as its parent sees it. Every wait has a time limit, and dropping a worker kills it.

use super::message::{MARK, Reply, Request};
use super::process::{self, Death};
use super::stderr_tail::StderrTail;
use adit_common::fault::Fault;
use adit_common::stop::Stop;
use adit_common::{text, threads};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracing::debug;

/// How often a wait looks whether the program is stopping.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a worker that is dying is waited for. One that is stuck in the kernel never ends.
const EXIT_TIME_LIMIT: Duration = Duration::from_secs(2);

/// A longer line of a worker is read in pieces. The longest true ones hold kernel binaries.
const MAX_LINE: u64 = 64 << 20;

const PHANTOM_ADVICE: &str = ". From version 12 on, Android kills an app's busy child processes as \
    phantom processes. To stop that, turn on the developer option \"Disable child process restrictions\", \
    or from 12L on run `adb shell settings put global settings_enable_monitor_phantom_procs false`";

pub struct Worker {
    /// This is `None` only while the worker is being dropped.
    child: Option<Child>,
    /// A thread writes these lines to the worker, since a frozen worker would block a long write for ever.
    requests: Sender<String>,
    replies: Receiver<Reply>,
    listener: JoinHandle<()>,
    stderr_tail: StderrTail,
    /// The longest that one driver call may take.
    time_limit: Duration,
    stop: Stop,
}

impl Worker {
    pub fn spawn(argument: &str, time_limit: Duration, stop: &Stop) -> Result<Self, Fault> {
        let mut worker = Self::try_spawn(argument, time_limit, stop)
            .map_err(|error| Fault::Transient(format!("cannot start a worker process: {error}")))?;
        if tracing::enabled!(tracing::Level::DEBUG) {
            worker.tell(&Request::ForwardLog);
        }
        Ok(worker)
    }

    fn try_spawn(argument: &str, time_limit: Duration, stop: &Stop) -> io::Result<Self> {
        let mut command = process::own_program()?;
        command.arg(argument).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };

        let (stderr_tail, (sender, replies)) = (StderrTail::default(), mpsc::channel());
        let (id, tail) = (child.id(), stderr_tail.clone());
        let hear = move |line: &str| {
            if !line.trim().is_empty() {
                debug!("worker {id} printed: {}", text::printable(line));
            }
            tail.hear(line);
        };
        let hear_output = hear.clone();
        let (requests, unsent) = mpsc::channel::<String>();
        let write = move || unsent.iter().try_for_each(|line| input.write_all(line.as_bytes()));
        let listener = threads::spawn("worker output", move || {
            for line in lines(output) {
                match line.strip_prefix(MARK).map(serde_json::from_str) {
                    Some(Ok(Reply::Logged(line))) => {
                        debug!("worker {id}: {}", text::printable(&line))
                    }
                    Some(reply) => {
                        if let Ok(Reply::Doing(call)) = &reply {
                            debug!("worker {id} is {}", text::printable(call));
                        }
                        let _ = sender.send(reply.unwrap_or(Reply::Failed(malformed())));
                    }
                    None => hear_output(&line),
                }
            }
        })
        .and_then(|_| threads::spawn("worker input", write))
        .and_then(|_| {
            threads::spawn("worker errors", move || {
                lines(errors).for_each(|line| hear(&line));
            })
        })
        .inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
        Ok(Self {
            child: Some(child),
            requests,
            replies,
            listener,
            stderr_tail,
            time_limit,
            stop: stop.clone(),
        })
    }

    /// Ends the worker, and returns what the Vulkan loader said about drivers that it could not load.
    pub fn into_loader_errors(mut self) -> Vec<String> {
        self.end();
        self.stderr_tail.loader_errors()
    }

    pub fn tell(&mut self, request: &Request) {
        let line = serde_json::to_string(request)
            .expect("a request holds only strings and numbers")
            + "\n";
        // Only a dead worker refuses this, and the next wait for a reply finds out why it died.
        let _ = self.requests.send(line);
    }

    /// Sends `request` and waits for its reply. `expected` returns `None` for a reply that does not fit.
    /// `doing` names the work in the message of a crash or a hang.
    pub fn ask<T>(
        &mut self,
        request: &Request,
        doing: &str,
        expected: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, Fault> {
        self.tell(request);
        // Waits are added up and the clock is not read, so that a suspended machine is not a hang.
        let (mut doing, mut waited) = (doing.to_owned(), Duration::ZERO);
        while !self.stop.is_set() {
            match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(Reply::Doing(call)) => (doing, waited) = (call, Duration::ZERO),
                Ok(Reply::Failed(Fault::Driver(why))) if !matches!(request, Request::List(_)) => {
                    self.end();
                    return Err(Fault::Driver(why + &self.stderr_tail.quote()));
                }
                Ok(Reply::Failed(Fault::Stopped)) => return Err(malformed()),
                Ok(Reply::Failed(fault)) => return Err(fault),
                Ok(reply) => return expected(reply).ok_or_else(malformed),
                Err(RecvTimeoutError::Disconnected) => return Err(self.death(&doing)),
                Err(RecvTimeoutError::Timeout) if waited < self.time_limit => {
                    waited += POLL_INTERVAL
                }
                Err(RecvTimeoutError::Timeout) => {
                    let limit = text::span(self.time_limit.as_secs_f64());
                    let quote = self.stderr_tail.quote();
                    return Err(Fault::Transient(format!(
                        "the driver hung for {limit} while {doing}{quote}"
                    )));
                }
            }
        }
        Err(Fault::Stopped)
    }

    /// Says what became of a worker whose output has closed.
    fn death(&mut self, doing: &str) -> Fault {
        let status = self.wait_for_exit();
        self.end();
        let Death { what, is_from_outside } = status.map_or_else(
            || Death { what: "the driver closed its output".into(), is_from_outside: false },
            Death::of,
        );
        let message = format!("{what} while {doing}{}", self.stderr_tail.quote());
        // Ctrl-C can reach a worker in the moment before it has left the terminal's process group.
        if is_from_outside {
            self.stop.sleep(POLL_INTERVAL);
        }
        match is_from_outside {
            true if self.stop.is_set() => Fault::Stopped,
            true if adit_common::system::is_android() => Fault::Killed(message + PHANTOM_ADVICE),
            true => Fault::Killed(message),
            false => Fault::Driver(message),
        }
    }

    fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        let child = self.child.as_mut()?;
        within(EXIT_TIME_LIMIT, || child.try_wait().ok().flatten())
    }

    /// Kills the worker, and waits until it is gone and all of its output has been read.
    fn end(&mut self) {
        if let Some(child) = &mut self.child
            && let Ok(None) = child.try_wait()
        {
            // A program that it has started, such as a sensor's, is in its group and goes with it.
            // The worker has not ended, so the group's id is still its own.
            #[cfg(unix)]
            adit_common::system::kill_group(child.id());
            let _ = child.kill();
        }
        self.wait_for_exit();
        within(5 * POLL_INTERVAL, || self.listener.is_finished().then_some(()));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
        // A worker that is slow to die would stay a zombie if nobody waited for it.
        if let Some(mut child) = self.child.take()
            && let Ok(None) = child.try_wait()
        {
            let _ = threads::spawn("worker exit", move || child.wait());
        }
    }
}

fn malformed() -> Fault {
    Fault::Transient("its worker sent a malformed reply".into())
}

fn lines(pipe: impl Read) -> impl Iterator<Item = String> {
    let mut reader = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&line).into_owned())
    })
}

fn within<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    (0..limit.as_millis()).find_map(|_| {
        attempt().or_else(|| {
            thread::sleep(Duration::from_millis(1));
            None
        })
    })
}
