//! adit, a scrypt and Bitecoin miner for GPUs and CPUs. `docs/architecture.md` is the map of this crate.

mod api;
mod bitecoin;
mod cli;
mod commands;
mod cpu;
mod dashboard;
mod device;
mod fault;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod governor;
mod gpu;
mod hasher;
mod job;
mod log;
mod mining;
mod net;
mod pow;
mod practice;
mod runtime;
mod sensors;
mod solo;
mod stop;
mod store;
mod stratum;
mod system;
#[cfg(test)]
mod testing;
mod text;
mod upstream;
mod worker;

use cli::Usage;
use std::io::{self, Write};
use std::process::ExitCode;

/// Runs the command line. This crate is a library only so that the fuzz targets can link it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let help = |error: anyhow::Error| anyhow::Ok(error.downcast::<clap::Error>()?.print()?);
    let result = match arguments.len() {
        ..2 => writeln!(io::stdout(), "{}", cli::SHORT_HELP).map_err(Into::into),
        _ => cli::parse(arguments).map_or_else(help, commands::run),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // Whoever read the output, such as `head`, has seen enough.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "adit: {}", text::one_line(&format!("{error:#}")));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
