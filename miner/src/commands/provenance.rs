//! Which adit wrote a result or a manifest, when, and on what.

use adit_common::{store, system, text};
use adit_engine::variant::{Processor, Variant};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::env::consts::{ARCH, OS};
use std::num::NonZeroU64;
use std::path::Path;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The format of results and manifests.
pub const FORMAT: u32 = 1;

pub fn system() -> String {
    format!("{OS} {ARCH}")
}

/// The time in UTC, to the second.
pub fn date() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The version of what turns the hash into machine code. On the CPU, that is adit's own build.
pub fn driver(variant: &Variant) -> String {
    match &variant.processor {
        Processor::Cpu(_) => format!("adit {VERSION}"),
        Processor::Gpu(adapter, _) => adapter.driver_version.clone(),
    }
}

/// The fields of `body`, after those that say where it comes from.
pub fn stamped(body: Value) -> Value {
    let mut all = json!({ "format": FORMAT, "version": VERSION, "date": date(), "system": system(), "system_version": system::version() });
    body.as_object().into_iter().flatten().for_each(|(name, value)| all[name] = value.clone());
    all
}

/// Reads a JSON file of at most `limit` bytes, unless a later adit has written it.
pub fn read<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    /// The first release wrote neither of these.
    #[derive(Deserialize)]
    struct Stamp {
        format: Option<NonZeroU64>,
        version: Option<String>,
    }
    let json = store::read_text(path, limit)?;
    let Stamp { format, version } = parse(&json)?;
    let (format, version) = (format.map_or(1, NonZeroU64::get), version.unwrap_or_default());
    ensure!(format <= FORMAT.into(), "it has format {format}, which needs a later adit");
    ensure!(
        numbers(&version) <= numbers(VERSION),
        "it comes from a later adit ({}) than this one ({VERSION})",
        text::printable(&version)
    );
    parse(&json)
}

/// A parser's message may quote the file at any length, so it is cut short.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| anyhow::Error::msg(text::printable(&error.to_string())))
        .context("it is damaged, or is another kind of file")
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}
