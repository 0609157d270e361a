//! Writes settings as a config file, which only its owner can read.

use super::commands::Cli;
use super::config::{FORMAT, FORMAT_KEY, MAX_FILE_BYTES};
use super::given::GivenFlags;
use super::pools::Listed;
use super::values::expand_home;
use adit_common::store;
use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use serde_json::{Map, Value, json};
use std::any::TypeId;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use tracing::info;

/// Returns the whole path of the file. It replaces only a config, and keeps a copy of that unless all of it is
/// in these settings. That is so if adit has written it, and it is among the files that they come `from`.
pub fn write(
    path: &Path,
    flags: &GivenFlags,
    pools: &[Listed],
    from: &[PathBuf],
) -> Result<PathBuf> {
    let write = || {
        let json = format!("{:#}\n", to_json(flags, pools)?);
        // A link stays a link.
        let real = |path: &Path| path.canonicalize().unwrap_or(absolute(path));
        let path = real(path);
        if path.exists() {
            keep_copy(&path, from.iter().any(|source| real(source) == path))?;
        }
        store::write_private(&path, json.as_bytes())?;
        anyhow::Ok(path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn keep_copy(path: &Path, is_source: bool) -> Result<()> {
    ensure!(path.is_file(), "it is not a file");
    let bytes = store::read(path, MAX_FILE_BYTES)?;
    let is_ours =
        serde_json::from_slice::<Value>(&bytes).is_ok_and(|json| json.get(FORMAT_KEY).is_some());
    if is_ours && is_source || bytes.trim_ascii().is_empty() {
        return Ok(());
    }
    let text = adit_common::text::decode(&bytes).unwrap_or_default();
    let is_config = text.trim_start().starts_with('{')
        || serde_json_lenient::from_str::<Map<String, Value>>(&text).is_ok();
    ensure!(is_config, "a file of that name exists, and it is not a config");
    let name = |number| {
        let ending = if number == 1 { "bak".into() } else { format!("{number}.bak") };
        PathBuf::from([path.as_os_str(), OsStr::new(&ending)].join(OsStr::new(".")))
    };
    let is_free = |copy: &PathBuf| {
        !copy.exists() || store::read(copy, MAX_FILE_BYTES).is_ok_and(|old| old == bytes)
    };
    let copy = (1..u32::MAX).map(name).find(is_free).context("there is no name left for a copy")?;
    store::write_private(&copy, &bytes)?;
    info!("The config that was there is now {}", copy.display());
    Ok(())
}

fn text(value: impl AsRef<OsStr>) -> Result<Value> {
    let value = value.as_ref();
    Ok(value.to_str().with_context(|| format!("{} is not UTF-8 text", value.display()))?.into())
}

/// A config may be read from another folder than it was written in.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(expand_home(path.into())).unwrap_or(path.into())
}

/// Numbers are strings, since cgminer takes no others.
fn to_json(flags: &GivenFlags, pools: &[Listed]) -> Result<Value> {
    let pools: Vec<_> = pools.iter().map(pool_json).collect::<Result<_>>()?;
    let (mut json, definition) = (json!({ FORMAT_KEY: FORMAT, "pools": pools }), Cli::command());
    for (name, values) in flags.iter() {
        let flag = definition.get_arguments().find(|flag| flag.get_long() == Some(name));
        let is_path =
            flag.is_some_and(|flag| flag.get_value_parser().type_id() == TypeId::of::<PathBuf>());
        let is_stream =
            |value: &OsStr| value == "-" || value.to_string_lossy().parse::<u16>().is_ok();
        let setting = |value: &OsString| match is_path && !(name == "sharelog" && is_stream(value))
        {
            true => text(absolute(value.as_ref())),
            false => text(value),
        };
        json[name] = match &values[..] {
            [] => true.into(),
            [value] => setting(value)?,
            values => values.iter().map(setting).collect::<Result<Vec<_>>>()?.into(),
        };
    }
    Ok(json)
}

/// A pool that cannot be used is turned off, because its entry no longer says what is wrong with it.
fn pool_json(pool: &Listed) -> Result<Value> {
    let cookie = pool.cookie.as_deref().map(absolute);
    let mut json = json!({
        "url": pool.url,
        "user": pool.user,
        "pass": pool.password,
        "quota": pool.quota.map(|quota| quota.to_string()),
        "proxy": pool.proxy,
        "tls": pool.needs_tls.then_some(true),
        "extranonce-subscribe": pool.extranonce_subscribe,
        "coinbase-addr": pool.payout,
        "cookie-file": cookie.map(text).transpose()?,
        "nfactor": pool.hash.nfactor().map(|nfactor| u32::from(nfactor).to_string()),
        "disabled": (pool.is_disabled || pool.flaw.is_some()).then_some(true),
        "_why-disabled": pool.flaw,
    });
    json.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
    Ok(json)
}
