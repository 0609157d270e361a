//! One module for each command. Results go to standard output, and the log to standard error.

mod bench;
mod compare;
mod demo;
mod devices;
pub mod export;
mod hash;
mod mine;

use crate::cli::{self, Cli, Command, Usage};
use crate::device::Device;
use crate::{log, worker};
use anyhow::{Result, bail};
use std::fmt::Display;
use std::io::{self, Write};

pub fn run(cli: Cli) -> Result<()> {
    let has_mining_flags = cli.mine != cli::Mine::default();
    let command = match cli.command {
        None if cli.list_devices => Command::Devices,
        None if has_mining_flags => Command::Mine(cli.mine),
        None if std::env::args_os().len() == 1 => return print(cli::SHORT_HELP),
        None => bail!(Usage(
            "nothing to do: give a pool with -o, or a command (see `adit --help`)".into()
        )),
        Some(_) if has_mining_flags || cli.list_devices => {
            bail!(Usage("the command has to come before its flags".into()))
        }
        Some(command) => command,
    };
    if cli.json && !matches!(command, Command::Devices | Command::Bench(_) | Command::Compare(_)) {
        bail!(Usage("--json works with devices, bench and compare".into()));
    }
    let (choice, settings) = cli.devices.resolve()?;
    match command {
        Command::Demo(demo) => demo::run(&demo, choice, settings),
        Command::Mine(mine) => mine::run(mine, choice, settings),
        Command::Devices => devices::run(&choice, &settings, cli.json),
        Command::Hash(cli::Hash::Scrypt { headers }) => hash::run(&headers, &choice, &settings),
        Command::Bench(bench) => bench::run(&bench, &choice, &settings, cli.json),
        Command::Compare(compare) => compare::run(&compare, &choice, &settings, cli.json),
        Command::Kernels(cli::Kernels::Export { format, out }) => {
            export::run(format, &out, &choice, &settings)
        }
        Command::Worker => worker::serve(),
    }
}

fn print(result: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{result}")?)
}

/// Logs notices under the name of `device`.
fn notifier(device: &Device) -> impl Fn(&str) {
    move |notice| log::line(format_args!("{device}: {notice}"))
}
