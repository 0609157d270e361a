//! adit, a scrypt and Bitecoin miner for GPUs and CPUs. `docs/architecture.md` is the map of this crate.

mod api;
mod bitecoin;
mod cli;
mod commands;
mod dashboard;
mod device;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod governor;
mod hasher;
mod log;
mod mining;
mod net;
mod practice;
mod runtime;
mod scrypt;
mod sensors;
mod stderr;
#[cfg(test)]
mod testing;
mod worker;

use adit_common::text;
use anyhow::Result;
use cli::Usage;
use runtime::AfterRun;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

/// Runs the command line. This crate is a library only so that the fuzz targets can link it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let result = match arguments.len() {
        ..2 => writeln!(io::stdout(), "{}", cli::SHORT_HELP).map_err(Into::into),
        _ => run(&arguments),
    };
    let code = match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(commands::is_reader_gone) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            stderr::write(format!("adit: {}\n", text::one_line(&format!("{error:#}"))).as_bytes());
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    };
    stderr::flush();
    code
}

/// A restart reads the command line and the config files again.
fn run(arguments: &[OsString]) -> Result<()> {
    loop {
        match cli::parse(arguments.to_vec()) {
            Ok(request) => match commands::run(request)? {
                AfterRun::Exit => return Ok(()),
                AfterRun::Restart => log::line("Restarting"),
            },
            Err(error) => return Ok(error.downcast::<clap::Error>()?.print()?),
        }
    }
}
