//! One module for each command. Results go to standard output, and the log to standard error.

mod bench;
mod compare;
mod demo;
mod devices;
mod differences;
pub mod export;
mod hash;
mod mine;
mod peer;
mod solve;
mod tune;

use crate::cli::{self, Command, Request, Usage};
use crate::device::{Algorithm, Bitecoin, Choice, Device, FallbackChain, Scope, Scrypt, Settings};
use crate::runtime::{AfterRun, Outcome};
use crate::{log, stderr, worker};
use adit_common::fault::Fault;
use adit_common::threads;
use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc;

/// What a command that can take both hashes is to take.
#[derive(Clone, Copy)]
pub struct Hashes {
    scrypt: bool,
    bitecoin: bool,
}

pub fn run(Request { command, cli, pools }: Request) -> Result<AfterRun> {
    if cli.json && !matches!(command, Command::Devices | Command::Bench(_) | Command::Compare(_)) {
        bail!(Usage("--json works with devices, bench and compare".into()));
    }
    if cli.scrypt && cli.bitecoin {
        bail!(Usage("--scrypt and --bitecoin cannot be used together".into()));
    }
    let is_peer = matches!(&command, Command::Bench(bench) if !bench.miner.is_empty());
    if cli.bitecoin && (is_peer || matches!(command, Command::Tune { .. } | Command::Solve { .. }))
    {
        bail!(Usage("tune, solve and the bench of another miner are for scrypt alone".into()));
    }
    let hashes = Hashes { scrypt: !cli.bitecoin, bitecoin: !cli.scrypt };
    let (choice, settings) = cli.devices.resolve()?;
    if matches!(command, Command::Bench(_) | Command::Compare(_))
        && settings.limits.iter().any(|limits| limits.is_active())
    {
        log::line(
            "This runs at full speed. The limits on heat and battery hold for mining and tuning",
        );
    }
    let done = match command {
        Command::Demo(demo) if cli.bitecoin => return demo::bitecoin(*demo, choice, settings),
        Command::Demo(demo) => return demo::scrypt(&demo, choice, settings),
        Command::Mine(mine) if cli.bitecoin => {
            return mine::bitecoin(&mine, &pools, choice, settings);
        }
        Command::Mine(mine) => return mine::scrypt(&mine, &pools, choice, settings),
        Command::Devices => devices::run(&choice, &settings, cli.json),
        Command::Hash(cli::Hash::Scrypt { headers }) => hash::scrypt(&headers, &choice, &settings),
        Command::Hash(cli::Hash::Bitecoin(indices)) => hash::bitecoin(&indices, &choice, &settings),
        Command::Solve { header } => solve::run(header, choice, &settings),
        Command::Bench(bench) if is_peer => peer::run(&bench, &settings, cli.json),
        Command::Bench(bench) if cli.bitecoin => {
            bench::run::<Bitecoin>(bench.seconds, &choice, &settings, cli.json)
        }
        Command::Bench(bench) => bench::run::<Scrypt>(bench.seconds, &choice, &settings, cli.json),
        Command::Compare(compare) => compare::run(&compare, hashes, &choice, &settings, cli.json),
        Command::Tune { seconds } => tune::run(seconds, &choice, &settings),
        Command::Differences(family) => differences::run(&family, &choice, &settings),
        Command::Kernels(cli::Kernels::Export { format, out }) => {
            export::run(format, &out, hashes, &choice, &settings)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli::Cli::command(), "adit", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Man => Ok(clap_mangen::Man::new(cli::Cli::command()).render(&mut io::stdout())?),
        Command::Worker => worker::serve(),
    };
    done.map(|()| AfterRun::Exit)
}

/// Whether a write failed because its reader, such as `head`, has seen enough, or because the
/// terminal was closed.
pub fn is_reader_gone(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EIO) {
        use std::os::unix::fs::FileTypeExt;
        // A failing disk gives the same error, but is no character device.
        return std::fs::metadata("/dev/stdout").is_ok_and(|out| out.file_type().is_char_device());
    }
    error.kind() == io::ErrorKind::BrokenPipe
}

/// A command finishes its work, and gives its true exit code, even when its reader has gone.
fn print(result: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if !is_reader_gone(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints the summary of a run, however it ended. A reader that has stopped does not hold up the exit.
fn conclude(outcome: Outcome<impl Display>) -> Result<AfterRun> {
    stderr::flush();
    let Some(summary) = outcome.summary.map(|summary| summary.to_string()) else {
        return outcome.result;
    };
    let (sender, printed) = mpsc::channel();
    let printer = threads::spawn("summary", move || drop(sender.send(print(summary))));
    let printed = printed.recv_timeout(stderr::READER_PATIENCE).unwrap_or(Ok(()));
    let then = outcome.result?;
    printer?;
    printed.map(|()| then)
}

/// Does `work` on the best variant of the first chosen device on which it succeeds.
fn on_first_device<A: Algorithm, T>(
    choice: &Choice,
    settings: &Settings,
    work: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
) -> Result<T> {
    let device = &choice.select(Scope::Best, &settings.supervision)?[0];
    let (_, result) = (FallbackChain::<A>::new(device, settings, &notifier(device))
        .start_best(work))
    .with_context(|| format!("{device} ({}) cannot hash", device.name))?;
    Ok(result)
}

/// Logs notices under the name of `device`.
fn notifier(device: &Device) -> impl Fn(&str) {
    move |notice| log::line(format_args!("{device}: {notice}"))
}
