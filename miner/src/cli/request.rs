//! Turns a command line, with its config files, into what the user has asked for.

use super::commands::{Bench, Cli, Command};
use super::config::{self, Config};
use super::given::{GivenFlags, is_given};
use super::mine::Mine;
use super::pools::{self, Listed};
use super::usage::{Usage, complaint};
use super::{compat, help, spelling};
use adit_protocol::pow::Difficulty;
use adit_shared::scrypt::NFactor;
use anyhow::{Result, bail};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use tracing::info;
use tracing::warn;

pub struct Request {
    pub command: Command,
    pub cli: Cli,
    /// What a command that mines goes by.
    pub rig: RigRequest,
}

pub struct RigRequest {
    pub flags: GivenFlags,
    pub pools: Vec<Listed>,
    pub files: ConfigFiles,
    /// Whether mining waits for the page's Start button.
    pub starts_idle: bool,
}

/// The config files of a command line, without those that they include.
#[derive(Default)]
pub struct ConfigFiles {
    /// Those of `-c`.
    pub named: Vec<PathBuf>,
    /// The places to look in when the command line names neither a file nor a pool.
    usual: Vec<PathBuf>,
}

impl ConfigFiles {
    fn of(mine: &Mine, cli: &Cli) -> Self {
        // With a pool on the command line, no other is contacted unless its file is named too.
        if !mine.config.is_empty() || mine.has_url() || cli.bitecoin || mine.write_config.is_some()
        {
            return Self { named: mine.config.clone(), usual: Vec::new() };
        }
        let own = config::page_path().filter(|_| mine.run.web.is_some());
        Self { named: Vec::new(), usual: own.into_iter().chain(config::cgminer_path()).collect() }
    }

    fn default_file(&self) -> Option<&PathBuf> {
        self.usual.iter().find(|path| path.exists())
    }

    /// The files that would be read now.
    pub fn to_read(&self) -> Vec<PathBuf> {
        self.named.iter().chain(self.default_file()).cloned().collect()
    }
}

/// Every flag, other miners' included.
pub fn definition() -> clap::Command {
    pools::add_flags_to(compat::add_to(Cli::command()))
}

fn matches(arguments: &[OsString]) -> Result<(Cli, ArgMatches)> {
    let parsed = definition()
        .try_get_matches_from(arguments)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    parsed.map_err(|mut error| {
        if error.kind() == ErrorKind::DisplayHelp {
            return help::document(definition())
                .try_get_matches_from(arguments)
                .err()
                .unwrap_or(error)
                .into();
        } else if !error.use_stderr() {
            return error.into();
        }
        if error.kind() == ErrorKind::UnknownArgument {
            suggest_only_a_near_miss(&mut error);
        }
        Usage(complaint(&error)).into()
    })
}

/// clap suggests any flag that looks a little alike, so its suggestion is kept only for a likely typo.
fn suggest_only_a_near_miss(error: &mut clap::Error) {
    let name = |kind| match error.get(kind) {
        Some(ContextValue::String(flag)) => flag.trim_start_matches('-'),
        _ => "",
    };
    let (typed, suggested) = (name(ContextKind::InvalidArg), name(ContextKind::SuggestedArg));
    if spelling::near_miss(typed, [suggested].into_iter()).is_none() {
        error.remove(ContextKind::SuggestedArg);
    }
    error.remove(ContextKind::Suggested);
}

/// Marks the pools that are for another hash than the run's. The command line's N wins over the files'.
fn mark_other_hashes(pools: &mut [Listed], config: &Config, cli: &Cli, given: &ArgMatches) {
    let general = config.general_hash().without_nfactor();
    let names_scrypt = is_given(given, "algo") || is_given(given, "scrypt");
    let own_urls = ["url", "quota"].map(|id| given.indices_of(id).map_or(0, Iterator::count));
    for pool in pools {
        let is_from_file = pool.position >= own_urls.iter().sum();
        let own = config.hash_of(pool);
        let hash = if is_from_file || !names_scrypt { own.or(&general) } else { own };
        let nfactor = cli.devices.nfactor().unwrap_or(NFactor::LITECOIN);
        pool.flaw = pool.flaw.take().or(hash.mismatch(nfactor));
        pool.hash = config.hash_of(pool);
    }
}

/// A request for help is a `clap::Error`.
pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let mut arguments = compat::resolve_clashes(arguments);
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
    let (mut files, mut starts_idle) = (ConfigFiles::default(), false);
    if let Some(mine) = mine {
        files = ConfigFiles::of(mine, &cli);
        files.default_file().inspect(|path| info!("Reading {}", path.display()));
        files
            .to_read()
            .iter()
            .try_for_each(|path| config.read(path, &definition()))
            .map_err(usage)?;
        starts_idle =
            mine.app || mine.run.web.is_some() && mine.config.is_empty() && !mine.has_url();
        config.warn_of_missing_profiles();
        pools = pools::listed(given, std::mem::take(&mut config.pools), config.login.take())
            .map_err(usage)?;
        let flags = config.flags.iter().filter(|(id, _)| !is_given(given, id));
        arguments.extend(flags.map(|(_, argument)| argument.into()));
        // A file's own "nfactor" yields only to that flag, and the N of a name also to --algo.
        let hash = config.general_hash();
        let nfactor = if is_given(given, "algo") { hash.nfactor } else { hash.nfactor() };
        let nfactor = nfactor.filter(|_| !is_given(given, "nfactor"));
        arguments.extend(nfactor.map(|nfactor| format!("--nfactor={}", u32::from(nfactor)).into()));
    }
    let (mut cli, all) = matches(&arguments)?;
    if is_mining {
        mark_other_hashes(&mut pools, &config, &cli, given);
        cli.process.is_log_file_optional = !is_given(given, "log_file");
    }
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
    warnings.for_each(|warning| warn!("{warning}"));
    if let Command::Mine(mine) = &command {
        mine.solo.add_datadir_node(&mut pools).map_err(usage)?;
        mine.solo.hand_out_per_node(&mut pools).map_err(usage)?;
        starts_idle |= mine.run.web.is_some() && pools.is_empty();
    }
    let flags = GivenFlags::of(all.subcommand().map_or(&all, |(_, inner)| inner));
    Ok(Request { command, cli, rig: RigRequest { flags, pools, files, starts_idle } })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn each_command_still_takes_each_flag_of_the_released_version() {
        let recorded =
            std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/flags.json"));
        let mut flags: BTreeMap<String, String> =
            serde_json::from_slice(&recorded.unwrap()).unwrap();
        let (common, mut definition) = (flags.remove("every command").unwrap(), definition());
        // A flag that lacks its value gets another error than one that is unknown.
        let mut is_known = |command: &str, flag: &str| {
            let parsed = definition.try_get_matches_from_mut(
                format!("adit {command} {flag} --help").split_whitespace(),
            );
            !parsed.is_err_and(|error| {
                matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
            })
        };
        assert!(!is_known("bench", "--no-such-flag"));
        for (command, own) in &flags {
            for flag in own.split_whitespace().chain(common.split_whitespace()) {
                assert!(is_known(command, flag), "adit {command} {flag}");
            }
        }
    }
}
