//! The commands and their own flags. Help text comes from the comments here.

use super::devices::Devices;
use super::genesis::GenesisFlags;
use super::mine::{self, Mine};
use super::process::ProcessFlags;
use super::usage::Usage;
use super::values::{
    bytes, difficulty, integer, listen_address, path, positive_count, seconds, step_range, steps,
};
use crate::output::{log, subscriber};
use crate::practice::exchange::Rules;
use adit_protocol::pow::{Difficulty, Header};
use adit_protocol::puzzle::STANDARD_MULTIPLIER;
use clap::{Args, FromArgMatches, Parser, Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// A scrypt and Bitecoin miner for GPUs and CPUs
#[derive(Parser)]
#[command(
    name = "adit",
    args_override_self = true,
    version,
    override_usage = "adit --scrypt -o <URL> -u <USER> [-p <PASSWORD>] [OPTIONS]\n       adit --bitecoin -o <HOST:PORT> -u <NAME> [OPTIONS]\n       adit <COMMAND> [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// List devices, as `adit devices` does
    #[arg(short = 'n', long = "ndevs")]
    pub list_devices: bool,
    /// Measure, as `adit bench` does
    #[arg(long, hide = true)]
    pub benchmark: bool,
    /// Use only scrypt
    #[arg(long, global = true)]
    pub scrypt: bool,
    /// Use only Bitecoin
    #[arg(long, global = true)]
    pub bitecoin: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Also log each step of a device's start, each job, and all that the drivers and wgpu print
    #[arg(short = 'D', long, global = true)]
    pub debug: bool,
    #[command(flatten)]
    pub mine: Mine,
    #[command(flatten)]
    pub devices: Devices,
    #[command(flatten)]
    pub process: ProcessFlags,
}

impl Cli {
    /// Sets up the log and the priority for `command`. After an error, nothing has changed.
    pub fn apply_to_process(&self, command: &Command) -> Result<(), Usage> {
        self.process.apply()?;
        subscriber::set_debugging(self.debug);
        match command {
            Command::Demo(demo) if demo.run.real_quiet => log::silence(),
            Command::Mine(mine) if mine.run.real_quiet => log::silence(),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Mine for ten seconds on a built-in practice pool or exchange, and print a summary
    Demo(Box<Demo>),
    /// Mine scrypt on a pool or a node, or play Bitecoin (the same as giving no command)
    Mine(Box<Mine>),
    /// Run the practice pool or exchange for any miner. It pays nothing
    Pool(Box<Pool>),
    /// Mine the first block of a new chain, and print it for chainparams.cpp
    Genesis(Box<GenesisFlags>),
    /// Find a nonce with which a header meets its own nBits, starting with the one that it has
    Solve {
        /// An 80-byte block header in hex
        #[arg(value_name = "HEADER_HEX")]
        header: Header,
    },
    /// List devices, and each driver that was tried
    Devices,
    /// Print hashes
    #[command(subcommand, arg_required_else_help = false)]
    Hash(Hash),
    /// Measure the hashrate of each device in turn
    Bench(Bench),
    /// Search for each device's best settings, and save them
    Tune {
        /// How long to measure each trial
        #[arg(long, value_name = "N", value_parser = seconds, default_value = "2")]
        seconds: Duration,
    },
    /// Run both hashes on every back end, and compare each bit with the CPU
    Compare(Compare),
    /// Precompute the index distances that the Bitecoin solver uses, and print them as JSON
    Differences(Family),
    /// Work with the generated GPU kernels
    #[command(subcommand, arg_required_else_help = false)]
    Kernels(Kernels),
    /// Print the completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
}

#[derive(Args)]
pub struct Demo {
    /// Keep the share difficulty at this [default: follow the hashrate]
    #[arg(long, value_name = "D", value_parser = difficulty)]
    pub difficulty: Option<Difficulty>,
    #[command(flatten)]
    pub run: mine::Run,
    #[command(flatten)]
    pub game: Game,
}

#[derive(Args)]
pub struct Pool {
    /// Where to listen, on loopback unless a host is given
    #[arg(long, value_name = "[HOST:]PORT", value_parser = listen_address, default_value = "3333")]
    pub listen: SocketAddr,
    /// Keep the share difficulty at this [default: follow each miner's hashrate]
    #[arg(long, value_name = "D", value_parser = difficulty)]
    pub difficulty: Option<Difficulty>,
    /// Stop after this many seconds
    #[arg(long, value_name = "N", value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Seconds between two lists of the miners
    #[arg(short, long, value_name = "N", value_parser = seconds, default_value = "10")]
    pub log: Duration,
    #[command(flatten)]
    pub game: Game,
}

// The rules of the practice exchange.
#[derive(Args)]
#[command(next_help_heading = "Bitecoin")]
pub struct Game {
    /// How long a round lasts
    #[arg(long, value_name = "N", value_parser = seconds, default_value = "3")]
    round_seconds: Duration,
    /// The most indices in a bid
    #[arg(long, value_name = "N", default_value = "16")]
    max_indices: NonZeroU32,
    #[command(flatten)]
    family: Family,
}

impl Game {
    pub fn rules(&self) -> Rules {
        Rules {
            length: self.round_seconds,
            max_indices: self.max_indices.get(),
            multiplier: self.family.multiplier,
            steps: self.family.steps.clone(),
        }
    }
}

impl Demo {
    /// What `adit demo` has with these flags.
    pub fn with_flags(flags: &[&str]) -> Self {
        let command = Self::augment_args(clap::Command::new("demo").no_binary_name(true));
        Self::from_arg_matches(&command.get_matches_from(flags)).expect("they are its own flags")
    }
}

// The parameters of Bitecoin's hash.
#[derive(Args)]
#[command(next_help_heading = "Bitecoin")]
pub struct Family {
    /// The multiplier c [default: the standard one]
    #[arg(long, value_name = "N", value_parser = integer::<u128>, default_value_t = STANDARD_MULTIPLIER, hide_default_value = true)]
    pub multiplier: u128,
    /// The steps of a hash, as a number or a range such as 16-31
    #[arg(long, value_name = "RANGE", value_parser = step_range, default_value = "16-31")]
    pub steps: RangeInclusive<u32>,
}

#[derive(Subcommand)]
pub enum Hash {
    /// Print the 32 bytes of each header's scrypt hash in hex, one a line
    Scrypt {
        /// An 80-byte block header in hex
        #[arg(required = true, value_name = "HEADER_HEX")]
        headers: Vec<Header>,
    },
    /// Print the Bitecoin hash of each index as 64 hex digits, most significant first
    Bitecoin(Indices),
}

#[derive(Args)]
pub struct Indices {
    /// The round's id
    #[arg(long, value_name = "N", value_parser = integer::<u64>)]
    pub round_id: u64,
    /// The round's salt
    #[arg(long, value_name = "N", value_parser = integer::<u64>)]
    pub salt: u64,
    /// The round's chain data [default: none]
    #[arg(long, value_name = "HEX", value_parser = bytes, default_value = "", hide_default_value = true)]
    pub chain_data: Box<[u8]>,
    /// The multiplier c [default: the standard one]
    #[arg(long, value_name = "N", value_parser = integer::<u128>, default_value_t = STANDARD_MULTIPLIER, hide_default_value = true)]
    pub multiplier: u128,
    /// The steps of a hash
    #[arg(long, value_name = "N", value_parser = steps)]
    pub steps: u32,
    /// Each number is decimal, or hex after 0x
    #[arg(required = true, value_name = "INDEX", value_parser = integer::<u32>)]
    pub indices: Vec<u32>,
}

#[derive(Args)]
pub struct Bench {
    /// How long to measure each device
    #[arg(long, value_name = "N", value_parser = seconds, default_value = "5")]
    pub seconds: Duration,
    /// The share difficulty at which another miner is measured
    #[arg(long, value_name = "D", value_parser = difficulty, default_value = "1")]
    pub difficulty: Difficulty,
    /// The command line of another miner, to measure it by its shares. {url} stands for the practice pool
    #[arg(last = true, value_name = "MINER")]
    pub miner: Vec<String>,
}

#[derive(Args)]
pub struct Compare {
    /// The seed of the random inputs [default: 1, or a fresh one with --seconds]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Go on with further seeds for this long in all
    #[arg(long, value_name = "N", value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Run this many random programs on each GPU, and shrink one that fails. The hashes then run only with --scrypt, --bitecoin or --browser
    #[arg(long, value_name = "N", value_parser = positive_count)]
    pub programs: Option<NonZeroU32>,
    /// Also serve the WebGPU page on 127.0.0.1, and wait for a browser's results [default: a free port]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
    pub browser: Option<u16>,
    /// Print what has changed since this output of `compare --json`, and fail only on what is worse
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub baseline: Option<PathBuf>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub junit: Option<PathBuf>,
    /// For each failure, write what a driver bug report needs into this folder
    #[arg(long, value_name = "DIR", value_parser = path())]
    pub report: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Kernels {
    /// Write each of both hashes' kernels to a file, with a manifest that says how to run them
    Export {
        #[arg(long)]
        /// The language to write. `webgpu` is a page for a browser. Only `binary` needs a device
        format: Language,
        /// The folder to write to
        #[arg(long, value_name = "DIR", value_parser = path())]
        out: PathBuf,
    },
    /// Run the kernels of an export or a bug report as they are, and check each stage
    Run {
        /// A folder with a manifest.json
        #[arg(value_name = "DIR", value_parser = path())]
        folder: PathBuf,
    },
}

// `--format` and a manifest name it with the same word.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Spirv,
    Wgsl,
    Opencl,
    Msl,
    Hlsl,
    Webgpu,
    Binary,
}
