//! The flags that choose devices and say how to run them. They work with every command.

use super::usage::Usage;
use super::values::{
    algorithm, backend, celsius, count, expand_home, forms, intensity, interleave, nfactor,
    numbers, path, seconds, size, threads,
};
use crate::run::Setup;
use adit_common::{store, system};
use adit_cpu::Isa;
use adit_engine::device::Choice;
use adit_engine::drivers::Isolation;
use adit_engine::limits::Limits;
use adit_engine::options::{Intensity, LaunchOptions};
use adit_engine::settings::{Settings, for_device};
use adit_gpu::Backend;
use adit_shaders::KernelForm;
use adit_shared::scrypt::NFactor;
use clap::{Args, value_parser};
use std::num::{NonZeroU16, NonZeroU32};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// The hidden command that makes the program a worker.
pub const WORKER_ARGUMENT: &str = "worker";

#[derive(Args)]
#[command(next_help_heading = "Devices")]
pub struct Devices {
    /// The hash by name: scrypt, or scrypt:N for an N other than 1024
    #[arg(short, long, short_alias = 'k', aliases = ["algorithm", "kernel"], global = true, value_name = "NAME", value_delimiter = ',', value_parser = algorithm)]
    algo: Vec<NFactor>,
    /// Use scrypt with the cost N = 2^K, for K up to 20 [default: 10]
    #[arg(long, global = true, value_name = "K", value_parser = nfactor)]
    nfactor: Option<NFactor>,
    /// Use only these back ends
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = backend())]
    backend: Vec<Backend>,
    /// Use only these devices, by their numbers in `adit -n`, such as 0-2,4
    #[arg(short, long, alias = "devices", global = true, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    device: Vec<RangeInclusive<u8>>,
    /// Use only the CPU
    #[arg(short = 'G', long, global = true)]
    disable_gpu: bool,
    /// CPU threads [default: one for each core]
    #[arg(short, long, alias = "cpu-threads", global = true, value_name = "N", value_parser = threads)]
    threads: Option<NonZeroU16>,
    /// How many groups of hashes, from 1 to 4, a CPU thread works on at once
    #[arg(long, global = true, value_name = "N", value_parser = interleave)]
    interleave: Option<u32>,
    /// Give a GPU at most 2^N hashes at a time. The value "d" keeps a desktop responsive
    #[arg(short = 'I', short_alias = 'i', long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = intensity)]
    intensity: Vec<Intensity>,
    /// The milliseconds that a launch takes with -I d
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..=2000), default_value = "7")]
    gpu_dyninterval: u64,
    /// At most this many hashes in GPU memory at once
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    thread_concurrency: Vec<u32>,
    /// Store one scratchpad block in N and compute the others again [default: chosen for the GPU]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    lookup_gap: Vec<u32>,
    /// Hashes in a GPU workgroup
    #[arg(short, long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    worksize: Vec<u32>,
    /// The most memory to take on each device, such as 512M or 2G
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Use only these GPU kernels: the usual ones, scrypt's with four threads for each hash, or the
    /// simple ones for weak drivers
    #[arg(long, global = true, value_name = "NAME", value_parser = forms())]
    form: Option<String>,
    /// Use only this instruction set on the CPU
    #[arg(long, global = true, value_name = "NAME", value_parser = Isa::NAMES)]
    isa: Option<String>,
    /// Do not tune a device while it mines
    #[arg(long, alias = "no-autotune", global = true)]
    no_tune: bool,
    /// Limit each GPU to a phone's buffer and workgroup sizes, to test what a phone would run
    #[arg(long, global = true)]
    phone_limits: bool,
    /// Load this OpenCL library and no other
    #[arg(long, global = true, value_name = "PATH")]
    opencl_library: Option<String>,
    /// A folder made by `kernels export --format binary`, for an OpenCL driver that has no compiler
    #[arg(short = 'K', long, global = true, value_name = "DIR", value_parser = path())]
    kernel_path: Option<PathBuf>,
    /// The most seconds that one driver call may take
    #[arg(long, global = true, value_name = "N", value_parser = seconds, default_value = "30")]
    driver_timeout: Duration,
    #[command(flatten)]
    governor: HeatFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Heat and battery")]
struct HeatFlags {
    /// Pause a device at this temperature [default on Android: 80]
    #[arg(long, alias = "max-temp", global = true, value_name = "LIST", value_delimiter = ',', value_parser = celsius)]
    temp_cutoff: Vec<f64>,
    /// Have a device rest enough to stay at this temperature [default on Android: 70]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = celsius)]
    temp_target: Vec<f64>,
    /// How many degrees below its target a device has to be to speed up or resume
    #[arg(long, global = true, value_name = "N", value_parser = celsius, default_value = "3")]
    temp_hysteresis: f64,
    /// Pause while the machine runs on its battery [default on Android]
    #[arg(long, global = true, overrides_with = "allow_battery")]
    pause_on_battery: bool,
    /// Keep mining while the machine runs on its battery
    #[arg(long, global = true)]
    allow_battery: bool,
    /// Pause while the battery's charge is below this [default on Android: 30]
    #[arg(long, global = true, value_name = "PERCENT", value_parser = value_parser!(u32).range(0..=100))]
    min_charge: Option<u32>,
    /// Turn off Android's default limits on heat and battery
    #[arg(long, global = true)]
    no_governor: bool,
}

/// The limits that hold where no flag sets them. Only Android has any.
pub fn default_limits(no_governor: bool) -> Limits {
    let has_defaults = system::is_android() && !no_governor;
    Limits {
        cutoff: has_defaults.then_some(80.0),
        target: has_defaults.then_some(70.0),
        pauses_on_battery: has_defaults,
        min_charge: has_defaults.then_some(30.0),
        rests_when_blind: system::is_android(),
        ..Limits::default()
    }
}

impl HeatFlags {
    fn limits(&self, device: usize) -> Limits {
        let usual = default_limits(self.no_governor);
        let degrees = |list| for_device(list, device).filter(|&degrees: &f64| degrees > 0.0);
        Limits {
            cutoff: degrees(&self.temp_cutoff).or(usual.cutoff),
            target: degrees(&self.temp_target).or(usual.target),
            hysteresis: self.temp_hysteresis,
            pauses_on_battery: self.pause_on_battery
                || usual.pauses_on_battery && !self.allow_battery,
            min_charge: self.min_charge.map(f64::from).or(usual.min_charge),
            ..usual
        }
    }
}

impl Devices {
    /// In cgminer's settings, 0 means that one is not set.
    fn options(&self, device: usize) -> LaunchOptions {
        let set = |list| for_device(list, device).and_then(NonZeroU32::new);
        let mut options = LaunchOptions {
            thread_concurrency: set(&self.thread_concurrency),
            lookup_gap: set(&self.lookup_gap),
            worksize: set(&self.worksize),
            interleave: self.interleave.and_then(NonZeroU32::new),
            bytes: self.memory,
            ..LaunchOptions::default()
        };
        options.set_intensity(for_device(&self.intensity, device), self.dynamic_launch_time());
        options
    }

    /// The N that the flags name, if they do.
    pub fn nfactor(&self) -> Option<NFactor> {
        self.nfactor.or(self.algo.last().copied())
    }

    /// The form of the GPU kernels that is named.
    pub fn form(&self) -> Option<KernelForm> {
        KernelForm::ALL.into_iter().find(|form| Some(form.to_string()) == self.form)
    }

    /// The instruction set that is named, by `--isa` or by `--form`.
    fn isa(&self) -> Result<Option<Isa>, Usage> {
        let by_form = self
            .form
            .as_deref()
            .filter(|name| Isa::NAMES.contains(name))
            .map(|name| ("--form", name));
        let Some((flag, name)) = self.isa.as_deref().map(|name| ("--isa", name)).or(by_form) else {
            return Ok(None);
        };
        if by_form.is_some_and(|(_, other)| other != name) {
            return Err(Usage("--isa and --form name different instruction sets".into()));
        }
        let missing =
            || Usage(format!("{flag} {name}: this processor does not have that instruction set"));
        Isa::available().into_iter().find(|isa| isa.name() == name).ok_or_else(missing).map(Some)
    }

    fn dynamic_launch_time(&self) -> Duration {
        Duration::from_millis(self.gpu_dyninterval)
    }

    pub fn resolve(self) -> Result<Setup, Usage> {
        let isa = self.isa()?;
        let mut numbers: Vec<_> = self.device.iter().cloned().flatten().map(usize::from).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let mut usual = Settings::new(Isolation::Workers { argument: WORKER_ARGUMENT });
        usual.drivers.time_limit = self.driver_timeout;
        let HeatFlags { temp_cutoff, temp_target, .. } = &self.governor;
        let longest = [
            self.intensity.len(),
            self.thread_concurrency.len(),
            self.lookup_gap.len(),
            self.worksize.len(),
            temp_cutoff.len(),
            temp_target.len(),
        ];
        let listed = 0..longest.into_iter().fold(1, usize::max);
        let settings = Settings {
            options: listed.clone().map(|device| self.options(device)).collect(),
            limits: listed.map(|device| self.governor.limits(device)).collect(),

            dynamic_launch_time: self.dynamic_launch_time(),
            phone_limits: self.phone_limits,
            tunes: !self.no_tune,
            threads: self.threads.unwrap_or(usual.threads),
            form: self.form(),
            isa,
            kernel_path: self.kernel_path,
            cache_folder: store::cache_folder(),
            ..usual
        };
        let backends = if self.disable_gpu { vec![Backend::Cpu] } else { self.backend };
        let opencl_library =
            self.opencl_library.map(|library| expand_home(library.into()).display().to_string());
        Ok(Setup { choice: Choice { backends, numbers, opencl_library }, settings })
    }
}
