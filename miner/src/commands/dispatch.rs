//! Runs the command that was asked for, with the hash that was asked for.

use super::kernels::export::Hashes;
use super::{
    bench, compare, devices, differences, genesis, hash, kernels, man, peer, pool, rig, solve, tune,
};
use crate::cli::{self, Command, Request, Usage};
use crate::output::stdout::print;
use adit_bitecoin::Bitecoin;
use adit_engine::algorithm::Algorithm;
use adit_scrypt::Scrypt;
use adit_shared::scrypt::NFactor;
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::io::{self, Write};
use tracing::info;

/// `arguments` is the command line that the request comes from.
pub fn run(Request { command, cli, rig: settings }: Request, arguments: &[OsString]) -> Result<()> {
    let solves = matches!(command, Command::Solve { .. } | Command::Genesis(_));
    if cli.json
        && !solves
        && !matches!(command, Command::Devices | Command::Bench(_) | Command::Compare(_))
    {
        bail!(Usage("--json works with devices, bench, compare, solve and genesis".into()));
    }
    if cli.scrypt && cli.bitecoin {
        bail!(Usage("--scrypt and --bitecoin cannot be used together".into()));
    }
    let is_peer = matches!(&command, Command::Bench(bench) if !bench.miner.is_empty());
    if cli.bitecoin && (is_peer || solves || matches!(command, Command::Tune { .. })) {
        bail!(Usage(
            "tune, solve, genesis and the bench of another miner are for scrypt alone".into()
        ));
    }
    if cli.bitecoin && cli.devices.form().is_some_and(|form| !Bitecoin::FORMS.contains(&form)) {
        bail!(Usage("the split form is for scrypt alone".into()));
    }
    if let Command::Mine(mine) = &command
        && let Some(path) = &mine.write_config
    {
        return print(format_args!("Wrote {}", rig::write_config(settings, path)?.display()));
    }
    cli.apply_to_process(&command)?;
    let scrypt = &Scrypt { nfactor: cli.devices.nfactor().unwrap_or(NFactor::LITECOIN) };
    let setup = &cli.devices.resolve()?;
    let bitecoin = || Bitecoin::new(setup.settings.cache_folder.clone());
    // `compare` and `kernels` take both hashes unless one is named.
    let named = cli.scrypt.then_some(Scrypt::NAME).or(cli.bitecoin.then_some(Bitecoin::NAME));
    let uncached = &Bitecoin::new(None);
    let hashes = Hashes {
        scrypt: (!cli.bitecoin).then_some(scrypt),
        bitecoin: (!cli.scrypt).then_some(uncached),
    };
    if matches!(command, Command::Bench(_) | Command::Compare(_))
        && setup.settings.limits.iter().any(|limits| limits.is_active())
    {
        info!(
            "This runs at full speed. The limits on heat and battery apply only to mining and tuning"
        );
    }
    match command {
        Command::Demo(demo) => rig::run(arguments, settings, Some(demo), false),
        Command::Mine(mine) => rig::run(arguments, settings, None, mine.app),
        Command::Devices => devices::run(setup, cli.json),
        Command::Hash(cli::Hash::Scrypt { headers }) => hash::scrypt(scrypt, &headers, setup),
        Command::Hash(cli::Hash::Bitecoin(indices)) => hash::bitecoin(&bitecoin(), &indices, setup),
        Command::Solve { header } => solve::run(scrypt, header, setup, cli.json),
        Command::Genesis(flags) => genesis::run(scrypt, &flags, setup, cli.json),
        Command::Pool(flags) => pool::run(&flags, scrypt.nfactor, cli.bitecoin),
        Command::Bench(bench) if is_peer => peer::run(&bench, scrypt.nfactor, cli.json),
        Command::Bench(bench) if cli.bitecoin => {
            bench::run(&bitecoin(), bench.seconds, setup, cli.json)
        }
        Command::Bench(bench) => bench::run(scrypt, bench.seconds, setup, cli.json),
        Command::Compare(flags)
            if flags.programs.is_some() && named.is_none() && flags.browser.is_none() =>
        {
            compare::run(&flags, Hashes { scrypt: None, bitecoin: None }, setup, cli.json)
        }
        Command::Compare(flags) => compare::run(&flags, hashes, setup, cli.json),
        Command::Tune { seconds } => tune::run(scrypt, seconds, setup),
        Command::Differences(family) => differences::run(&bitecoin(), &family, setup),
        Command::Kernels(cli::Kernels::Export { format, out }) => {
            kernels::export::run(format, hashes, scrypt, &out, setup)
        }
        Command::Kernels(cli::Kernels::Run { folder }) => kernels::run::run(&folder, named, setup),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli::documented(), "adit", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Man => man::run(),
    }
}
