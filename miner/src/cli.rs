//! The command line. Help text comes from the comments here.

use crate::bitecoin::puzzle::{MOST_STEPS, STANDARD_MULTIPLIER};
use crate::cpu::Isa;
use crate::device::{Backend, Choice, Settings};
use crate::gpu::plan::Wishes;
use crate::pow::{Difficulty, Header};
use crate::stop::Stop;
use crate::worker::{self, Supervision};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

const MOST_THREADS: u16 = 1024;

/// The user asked for something that makes no sense. The exit code is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub const SHORT_HELP: &str = "\
adit mines scrypt (Litecoin, Dogecoin) and Bitecoin on GPUs and CPUs.

  adit demo                                    mine on a built-in practice pool
  adit --scrypt -o HOST:PORT -u USER -p PASS   mine on a Stratum pool
  adit --bitecoin -o HOST:PORT -u NAME         play on a Bitecoin exchange
  adit devices                                 list devices and drivers
  adit bench                                   measure the hashrate
  adit compare                                 check every back end against the CPU

`adit --help` lists every command and flag.";

/// A scrypt and Bitecoin miner for GPUs and CPUs
#[derive(Parser)]
#[command(
    name = "adit",
    version,
    override_usage = "adit --scrypt -o <URL> -u <USER> [-p <PASSWORD>] [OPTIONS]\n       adit --bitecoin -o <HOST:PORT> -u <NAME> [OPTIONS]\n       adit <COMMAND> [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// List devices, as `adit devices` does
    #[arg(short = 'n', long = "ndevs")]
    pub list_devices: bool,
    /// Use scrypt, which is the default (`compare` and `kernels` take both hashes by default)
    #[arg(long, global = true)]
    pub scrypt: bool,
    /// Use Bitecoin
    #[arg(long, global = true)]
    pub bitecoin: bool,
    /// Print JSON (devices, bench, compare)
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub mine: Mine,
    #[command(flatten)]
    pub devices: Devices,
}

#[derive(Subcommand)]
pub enum Command {
    /// Mine for ten seconds on a built-in practice pool or exchange, and print a summary
    Demo(Demo),
    /// Mine on a Stratum pool or a Bitecoin exchange (the same as giving no command)
    Mine(Mine),
    /// List devices, and each driver that was tried
    Devices,
    /// Print hashes
    #[command(subcommand, arg_required_else_help = false)]
    Hash(Hash),
    /// Measure the hashrate of each device in turn
    Bench(Bench),
    /// Run the same inputs on every back end and compare each bit with the CPU
    Compare(Compare),
    /// Search for Bitecoin's sparse differences, and print them in the format of the cache
    Differences(Family),
    /// Work with the generated GPU kernels
    #[command(subcommand, arg_required_else_help = false)]
    Kernels(Kernels),
    #[command(name = worker::COMMAND, hide = true)]
    Worker,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Mining")]
pub struct Mine {
    /// The pool, as HOST:PORT or stratum+tcp://HOST:PORT
    // This stays text here, because clap would repeat a bad URL, with any password in it.
    #[arg(short = 'o', long)]
    pub url: Option<String>,
    /// The user or worker name
    #[arg(short, long)]
    pub user: Option<String>,
    /// The password [default: x]
    #[arg(short, long, value_name = "PASSWORD", allow_hyphen_values = true)]
    pub pass: Option<String>,
    /// The user and the password together
    #[arg(short = 'O', long, value_name = "USER:PASSWORD", conflicts_with_all = ["user", "pass"])]
    pub userpass: Option<String>,
    /// Give up after this many failed reconnections in a row [default: never]
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Multiply the pool's difficulty by this, for a pool that uses another scale
    #[arg(long, value_name = "FACTOR", value_parser = positive)]
    pub diff_multiplier: Option<f64>,
    /// Ask the pool for this difficulty, which it may ignore
    #[arg(long, value_name = "D", value_parser = difficulty)]
    pub suggest_difficulty: Option<Difficulty>,
    /// Follow a pool that sends the miner to another host
    #[arg(long)]
    pub allow_redirect: bool,
    #[command(flatten)]
    pub until: Until,
}

#[derive(Args, Clone, Copy, Default, PartialEq)]
pub struct Until {
    /// Stop after this many accepted shares, or Bitecoin rounds
    #[arg(long, visible_alias = "rounds", value_name = "N")]
    pub shares: Option<NonZeroU64>,
    /// Stop after this many seconds, not counting the devices' start-up
    #[arg(long, value_name = "N", value_parser = seconds)]
    pub seconds: Option<Duration>,
}

#[derive(Args)]
pub struct Demo {
    /// Keep the share difficulty at this [default: follow the hashrate]
    #[arg(long, value_name = "D", value_parser = difficulty)]
    pub difficulty: Option<Difficulty>,
    #[command(flatten)]
    pub until: Until,
    /// How long a round lasts
    #[arg(long, value_name = "N", value_parser = seconds, default_value = "3", help_heading = "Bitecoin")]
    pub round_seconds: Duration,
    /// The most indices in a bid
    #[arg(long, value_name = "N", default_value = "16", help_heading = "Bitecoin")]
    pub max_indices: NonZeroU32,
    #[command(flatten)]
    pub family: Family,
}

/// Some of Bitecoin's hash functions.
#[derive(Args)]
#[command(next_help_heading = "Bitecoin")]
pub struct Family {
    /// The multiplier c [default: the standard one]
    #[arg(long, value_name = "N", value_parser = integer::<u128>, default_value_t = STANDARD_MULTIPLIER, hide_default_value = true)]
    pub multiplier: u128,
    /// The steps of a hash, as a number or a range
    #[arg(long, value_name = "N-N", value_parser = step_range, default_value = "16-31")]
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
}

#[derive(Args)]
pub struct Compare {
    /// The seed of the random inputs
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// For each mismatch, write what a driver bug report needs into this folder
    #[arg(long, value_name = "DIR")]
    pub report: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Kernels {
    /// Write every kernel to a file
    Export {
        #[arg(long)]
        /// The language to write. Only `binary` needs a device
        format: Format,
        /// The folder to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Spirv,
    Wgsl,
    Opencl,
    Binary,
}

#[derive(Args)]
#[command(next_help_heading = "Devices")]
pub struct Devices {
    /// Use only these back ends [default: each hardware GPU once, or else the CPU]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    backend: Vec<Backend>,
    /// Use only these devices, by their numbers in `adit -n`, such as 0-2,4
    #[arg(short, long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    device: Vec<RangeInclusive<u8>>,
    /// CPU threads [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZeroU16>,
    /// At most 2^N hashes in a launch
    #[arg(short = 'I', long, global = true, value_name = "N")]
    intensity: Option<u32>,
    /// At most this many hashes in GPU memory at once
    #[arg(long, global = true, value_name = "N")]
    thread_concurrency: Option<u32>,
    /// Store one scratchpad block in N and compute the others again [default: 1]
    #[arg(long, global = true, value_name = "N")]
    lookup_gap: Option<u32>,
    /// Threads in a GPU workgroup
    #[arg(short, long, global = true, value_name = "N")]
    worksize: Option<u32>,
    /// The most memory to take on each device, such as 512M or 2G
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Use only this GPU kernel form or CPU instruction set
    #[arg(long, global = true, value_name = "NAME", value_parser = forms())]
    form: Option<String>,
    /// Load this OpenCL library and no other
    #[arg(long, global = true, value_name = "PATH")]
    opencl_library: Option<String>,
    /// Where a device with no compiler finds the files of `kernels export --format binary`
    #[arg(short = 'K', long, global = true, value_name = "DIR")]
    kernel_path: Option<PathBuf>,
    /// The most seconds that one driver call may take
    #[arg(long, global = true, value_name = "N", value_parser = seconds, default_value = "30")]
    driver_timeout: Duration,
}

impl Devices {
    pub fn resolve(self) -> Result<(Choice, Settings), Usage> {
        let available = |name: &str| Isa::available().iter().any(|isa| isa.to_string() == name);
        if let Some(name) =
            self.form.as_deref().filter(|name| Isa::NAMES.contains(name) && !available(name))
        {
            return Err(Usage(format!(
                "--form {name}: this processor does not have that instruction set"
            )));
        }
        let mut numbers: Vec<_> = self.device.into_iter().flatten().map(usize::from).collect();
        numbers.sort_unstable();
        numbers.dedup();
        // In cgminer's settings, 0 means that one is not set.
        let set = |value: Option<u32>| value.and_then(NonZeroU32::new);
        let cores =
            std::thread::available_parallelism().ok().and_then(|cores| cores.try_into().ok());
        let settings = Settings {
            wishes: Wishes {
                intensity: set(self.intensity),
                thread_concurrency: set(self.thread_concurrency),
                lookup_gap: set(self.lookup_gap),
                worksize: set(self.worksize),
                bytes: self.memory,
            },
            threads: self.threads.or(cores).unwrap_or(NonZeroU16::MIN),
            form: self.form,
            kernel_path: self.kernel_path,
            supervision: Supervision { time_limit: self.driver_timeout, stop: Stop::default() },
        };
        Ok((
            Choice { backends: self.backend, numbers, opencl_library: self.opencl_library },
            settings,
        ))
    }
}

fn forms() -> PossibleValuesParser {
    PossibleValuesParser::new(["tuned", "plain"].into_iter().chain(Isa::NAMES))
}

fn positive(text: &str) -> Result<f64, &'static str> {
    difficulty(text).map(Difficulty::get)
}

fn difficulty(text: &str) -> Result<Difficulty, &'static str> {
    text.parse().ok().and_then(Difficulty::new).ok_or("expected a number above 0")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= 1e9);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds above 0, up to 1000000000")
}

fn threads(text: &str) -> Result<NonZeroU16, String> {
    let count = text.parse().ok().filter(|count: &NonZeroU16| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("expected a number from 1 to {MOST_THREADS}"))
}

fn integer<T: TryFrom<u128>>(text: &str) -> Result<T, String> {
    let text = text.trim();
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let number =
        u128::from_str_radix(digits.unwrap_or(text), if digits.is_some() { 16 } else { 10 });
    let bits = 8 * size_of::<T>();
    (number.ok().and_then(|number| number.try_into().ok())).ok_or_else(|| {
        format!("expected a number of up to {bits} bits, in decimal or as 0x and hex")
    })
}

fn steps(text: &str) -> Result<u32, String> {
    let steps = integer(text).ok().filter(|&steps| steps <= MOST_STEPS);
    steps.ok_or_else(|| format!("expected a number of steps from 0 to {MOST_STEPS}"))
}

fn step_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(steps(first)?..=steps(last)?)
        .filter(|range| !range.is_empty())
        .ok_or("the range is empty".into())
}

fn bytes(text: &str) -> Result<Box<[u8]>, hex::FromHexError> {
    hex::decode(text.trim()).map(Vec::into)
}

/// A plain number is MiB.
fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit {
        "" | "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes = number
        .trim()
        .parse()
        .ok()
        .zip(scale)
        .map(|(number, scale): (f64, u32)| number * f64::from(scale));
    bytes
        .filter(|&bytes| bytes >= 1_048_576.0)
        .map(|bytes| bytes as u64)
        .ok_or("expected a size from 1M up, such as 512M or 1.5G")
}

fn numbers(text: &str) -> Result<RangeInclusive<u8>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected a device number up to 255, or a range such as 0-2")
}

/// clap's account of a mistake, as one line and without the usage text.
pub fn complaint(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let is_advice =
        |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
    let lines = text
        .lines()
        .take_while(|line| !is_advice(line))
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let line = lines.collect::<Vec<_>>().join(" ").replace(" tip:", ";");
    crate::text::printable(line.trim_start_matches("error: "))
}
