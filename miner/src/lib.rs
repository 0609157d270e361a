//! The `adit` program: its flags, sockets and views, around the engine. `docs/architecture.md` is the map.
//!
//! This crate is a library only so that the fuzz targets can link it. Other programs use `adit-hash`.

mod cli;
mod commands;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod net;
mod output;
mod practice;
mod run;
mod views;

use adit_common::text;
use anyhow::Result;
use cli::Usage;
use output::{log, stderr, stdout, subscriber};
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use views::share_log;

/// Runs the command line.
#[doc(hidden)]
pub fn main() -> ExitCode {
    subscriber::install();
    let arguments: Vec<_> = std::env::args_os().collect();
    let result = match &arguments[..] {
        [] | [_] => show_overview(),
        // A search for drivers starts a dozen workers, and parsing the flags would be most of their time.
        [_, only] if only == cli::WORKER_ARGUMENT => adit_engine::drivers::serve(),
        _ => run(&arguments).map_err(cli::explain),
    };
    let code = match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(stdout::is_reader_gone) => ExitCode::SUCCESS,
        Err(error) => {
            let line = format!("adit: {}", text::one_line(&format!("{error:#}")));
            stderr::write(format!("{line}\n").as_bytes());
            log::line_in_file(line);
            // Only a mistake in the flags waits, so that a watchdog can still restart a miner that has failed.
            #[cfg(windows)]
            if error.is::<Usage>() {
                let _ = output::console::wait_if_double_clicked("");
            }
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    };
    share_log::set_file(None);
    log::set_file(None);
    stderr::flush();
    code
}

fn show_overview() -> Result<()> {
    writeln!(io::stdout(), "{}", cli::OVERVIEW)?;
    #[cfg(windows)]
    output::console::wait_if_double_clicked(
        "adit runs in a terminal. To open one, type cmd in the address bar of the\n\
         folder that holds adit.exe. Then type one of the commands above.\n\n",
    )?;
    Ok(())
}

fn run(arguments: &[OsString]) -> Result<()> {
    match cli::parse(arguments.to_vec()) {
        Ok(request) => commands::run(request, arguments),
        Err(error) => Ok(error.downcast::<clap::Error>()?.print()?),
    }
}
