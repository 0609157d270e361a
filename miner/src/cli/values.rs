//! The values that flags take. Each error says what was expected.

use adit_cpu::Isa;
use adit_engine::options::{Intensity, MAX_INTERLEAVE};
use adit_gpu::Backend;
use adit_protocol::pow::Difficulty;
use adit_protocol::puzzle::MAX_STEPS;
use adit_shared::scrypt::NFactor;
use clap::builder::{PathBufValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

const MAX_THREADS: u16 = 1024;

pub fn intensity(text: &str) -> Result<Intensity, &'static str> {
    match text.trim() {
        "d" | "D" => Ok(Intensity::Dynamic),
        // ccminer's may have a fraction.
        bits => (bits.parse().ok().filter(|bits: &f64| bits.is_finite() && *bits >= 0.0))
            .map(|bits| Intensity::Bits(bits as u32))
            .ok_or("expected a number, or d"),
    }
}

/// An entry of a list, which may have spaces around it.
pub fn count(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().map_err(|_| "expected a whole number")
}

pub fn positive_count(text: &str) -> Result<NonZeroU32, &'static str> {
    text.trim().parse().map_err(|_| "expected a whole number from 1 up")
}

/// 0 leaves it unset.
pub fn interleave(text: &str) -> Result<u32, String> {
    let groups = count(text).ok().filter(|&groups| groups as usize <= MAX_INTERLEAVE);
    groups.ok_or_else(|| format!("expected a number from 1 to {MAX_INTERLEAVE}"))
}

pub fn celsius(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|degrees| (0.0..=200.0).contains(degrees))
        .ok_or("expected degrees Celsius from 0 to 200")
}

pub fn nfactor(text: &str) -> Result<NFactor, &'static str> {
    count(text)?.try_into().or(Err("expected an exponent from 1 to 20, such as 10 for N = 1024"))
}

/// Whether `name` is that of one of sgminer's scrypt kernels.
pub fn is_scrypt_kernel(name: &str) -> bool {
    ["ckolivas", "alexkarnew", "alexkarold", "alexkarnold", "psw", "zuikkis", "bufius", "arebyp"]
        .contains(&&*name.trim().to_lowercase())
}

/// `scrypt` or `scrypt:N`, as cpuminer has them, or one of sgminer's names for the same.
pub fn algorithm(text: &str) -> Result<NFactor, &'static str> {
    let name = text.trim().to_lowercase();
    match &*name {
        "scrypt" => Ok(NFactor::LITECOIN),
        _ if is_scrypt_kernel(&name) => Ok(NFactor::LITECOIN),
        "nscrypt" | "adaptive-nscrypt" | "adaptive-n-scrypt" | "adaptive-nfactor"
        | "adaptive-n-factor" => 11.try_into(),
        _ => {
            let unknown = "adit mines scrypt or scrypt:N, and Bitecoin with --bitecoin";
            let n = count(name.strip_prefix("scrypt:").ok_or(unknown)?)?;
            n.is_power_of_two()
                .then(|| n.ilog2())
                .ok_or("N has to be a power of two, such as 2048. --nfactor takes its exponent")?
                .try_into()
        }
    }
}

/// The value of a switch in a config file. ccminer's files have numbers.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match &*text.trim().to_lowercase() {
        "true" | "1" => Ok(true),
        "false" | "0" | "" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// A shell expands `~` only at the start of a word, and nothing expands it in a config file.
pub fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}

pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(expand_home)
}

/// `--form` also takes an instruction set, and then means the same as `--isa`.
pub fn forms() -> PossibleValuesParser {
    let sets = Isa::NAMES.map(|name| PossibleValue::new(name).hide(true));
    let forms = ["tuned", "split", "plain"].map(PossibleValue::new);
    PossibleValuesParser::new(forms.into_iter().chain(sets))
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    difficulty(text).map(Difficulty::get)
}

pub fn difficulty(text: &str) -> Result<Difficulty, &'static str> {
    text.parse().ok().and_then(Difficulty::new).ok_or("expected a number above 0")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= 1e9);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds above 0, up to 1000000000")
}

pub fn threads(text: &str) -> Result<NonZeroU16, String> {
    let count = text.parse().ok().filter(|count: &NonZeroU16| count.get() <= MAX_THREADS);
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_THREADS}"))
}

pub fn integer<T: TryFrom<u128>>(text: &str) -> Result<T, String> {
    let text = text.trim();
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let number =
        u128::from_str_radix(digits.unwrap_or(text), if digits.is_some() { 16 } else { 10 });
    let bits = 8 * size_of::<T>();
    (number.ok().and_then(|number| number.try_into().ok())).ok_or_else(|| {
        format!("expected a number of up to {bits} bits, in decimal or as 0x and hex")
    })
}

pub fn steps(text: &str) -> Result<u32, String> {
    let steps = integer(text).ok().filter(|&steps| steps <= MAX_STEPS);
    steps.ok_or_else(|| format!("expected a number of steps from 0 to {MAX_STEPS}"))
}

pub fn step_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(steps(first)?..=steps(last)?)
        .filter(|range| !range.is_empty())
        .ok_or("the range is empty".into())
}

pub fn bytes(text: &str) -> Result<Box<[u8]>, hex::FromHexError> {
    hex::decode(text.trim()).map(Vec::into)
}

/// A plain number is MiB.
fn size_from(least: u32, text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u32 = match unit {
        "k" | "kb" | "kib" => 1 << 10,
        "" | "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return None,
    };
    let bytes = number.trim().parse::<f64>().ok()? * f64::from(scale);
    (bytes >= least.into()).then_some(bytes as u64)
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    size_from(1 << 20, text).ok_or("expected a size from 1M up, in M or G, such as 512M or 1.5G")
}

pub fn log_size(text: &str) -> Result<u64, &'static str> {
    size_from(1 << 10, text).ok_or("expected a size from 1K up, in K, M or G, such as 500K or 10M")
}

pub fn numbers(text: &str) -> Result<RangeInclusive<u8>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected a device number up to 255, or a range such as 0-2")
}

/// With or without the colons that OpenSSL prints.
pub fn fingerprint(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text.trim().replace(':', ""))
        .map_err(|_| "expected the 64 hex digits of a SHA-256 fingerprint")
}

pub fn time_of_day(text: &str) -> Result<jiff::civil::Time, &'static str> {
    jiff::civil::Time::strptime("%H:%M", text.trim()).map_err(|_| "expected a time such as 22:30")
}

pub fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    let on_loopback = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or(text.parse()).map_err(|_| "expected a port, or an IP address and a port")
}

pub fn backend() -> impl TypedValueParser<Value = Backend> {
    let all = || Backend::ALL.iter().copied();
    let find = move |name: String| all().find(|backend| name.eq_ignore_ascii_case(backend.name()));
    PossibleValuesParser::new(all().map(Backend::name))
        .map(move |name| find(name).expect("clap has checked the name"))
}
