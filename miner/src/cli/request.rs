//! Turns a command line, with its config files, into what the user has asked for.

use super::config::{self, Config};
use super::{Bench, Cli, Command, Mine, Usage, compat, complaint, pools};
use crate::log;
use crate::pow::Difficulty;
use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches};
use std::ffi::OsString;
use std::time::Duration;

pub struct Request {
    pub command: Command,
    pub cli: Cli,
    /// For mining.
    pub pools: Vec<pools::Listed>,
}

/// Every flag, other miners' included.
pub fn definition() -> clap::Command {
    compat::add_to(Cli::command())
}

fn matches(arguments: &[OsString]) -> Result<(Cli, ArgMatches)> {
    let parsed = definition()
        .try_get_matches_from(arguments)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    parsed.map_err(
        |error| if error.use_stderr() { Usage(complaint(&error)).into() } else { error.into() },
    )
}

fn is_given(matches: &ArgMatches, id: &str) -> bool {
    matches.ids().any(|known| known == id)
        && matches.value_source(id) == Some(ValueSource::CommandLine)
}

/// A request for help is a `clap::Error`.
pub fn parse(mut arguments: Vec<OsString>) -> Result<Request> {
    let usage = |error: anyhow::Error| Usage(format!("{error:#}"));
    let (cli, given) = matches(&arguments)?;
    let has_mining_flags = Mine::augment_args(clap::Command::new(""))
        .get_arguments()
        .any(|arg| is_given(&given, arg.get_id().as_str()));
    let (mine, given) = match &cli.command {
        Some(_) if has_mining_flags || cli.list_devices => {
            bail!(Usage("the command has to come before its flags".into()))
        }
        Some(Command::Mine(mine)) => {
            (Some(&**mine), given.subcommand_matches("mine").unwrap_or(&given))
        }
        None if !cli.list_devices
            && !cli.benchmark
            && (has_mining_flags || cli.scrypt || cli.bitecoin) =>
        {
            (Some(&cli.mine), &given)
        }
        _ => (None, &given),
    };

    let (mut config, mut pools, is_mining) = (Config::default(), Vec::new(), mine.is_some());
    if let Some(mine) = mine {
        // With a pool on the command line, no other is contacted unless its file is named too.
        let default = config::default_path()
            .filter(|_| mine.config.is_empty() && !mine.has_url() && !cli.bitecoin);
        default.iter().for_each(|path| log::line(format_args!("Reading {}", path.display())));
        mine.config
            .iter()
            .chain(&default)
            .try_for_each(|path| config.read(path, &definition()))
            .map_err(usage)?;
        pools = pools::listed(given, config.pools).map_err(usage)?;
        arguments.extend(
            config
                .flags
                .into_iter()
                .filter(|(id, _)| !is_given(given, id))
                .map(|(_, argument)| argument.into()),
        );
    }
    let (mut cli, all) = matches(&arguments)?;
    let command = match cli.command.take() {
        Some(command) => command,
        None if cli.list_devices => Command::Devices,
        None if cli.benchmark => {
            let seconds = cli.mine.run.until.seconds.unwrap_or(Duration::from_secs(5));
            Command::Bench(Bench { seconds, difficulty: Difficulty::ONE, miner: Vec::new() })
        }
        None if is_mining => Command::Mine(Box::new(Mine::from_arg_matches(&all)?)),
        None => bail!(Usage(
            "nothing to do: give a pool with -o, or a command (see `adit --help`)".into()
        )),
    };
    let warnings = config.warnings.into_iter().chain(compat::judge(&all)?);
    warnings.for_each(|warning| log::line(format_args!("Warning: {warning}")));
    Ok(Request { command, cli, pools })
}
