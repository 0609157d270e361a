//! cgminer's config file: a JSON object whose keys are the long flags. It is turned into flags and a list
//! of pools. It may have comments and trailing commas, since people edit it by hand.

use super::algorithm::Wanted;
use super::pools::{self, Listed};
use super::{compat, spelling, values};
use adit_common::store;
use adit_common::text::printable;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, Command};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
/// How many files one run may read, which also ends a circle of includes.
const MAX_FILES: usize = 16;
/// How many values one file may have, those inside its pools and profiles included.
const MAX_VALUES: usize = 4096;
/// How many of them may stand outside its pools and profiles, each of which counts as one.
const MAX_TOP_VALUES: usize = 512;

#[derive(Default)]
pub struct Config {
    /// Each flag's id, and the argument that gives it.
    pub flags: Vec<(String, String)>,
    pub pools: Vec<Listed>,
    /// A login that has no URL beside it.
    pub login: Option<Listed>,
    /// No warning is listed twice.
    pub warnings: Vec<String>,
    /// What the files say of the hash outside any pool or profile.
    hash: Wanted,
    /// sgminer's named groups of settings, as far as they name a hash.
    profiles: BTreeMap<String, Wanted>,
    default_profile: Option<String>,
    files: usize,
}

/// The key that gives the format of a config that adit has written. Other miners take it for a remark.
pub const FORMAT_KEY: &str = "_adit-format";
pub const FORMAT: u64 = 1;

/// Where cgminer looks.
pub fn cgminer_path() -> Option<PathBuf> {
    let folder = if cfg!(windows) { PathBuf::new() } else { dirs::home_dir()?.join(".cgminer") };
    Some(folder.join("cgminer.conf"))
}

/// Where the page keeps its settings, if no other file is named.
pub fn page_path() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("adit").join("adit.conf"))
}

/// cgminer writes numbers as strings, and others do not.
fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number)
            if number.is_f64() && number.as_f64().is_some_and(|float| float.abs() > 1e18) =>
        {
            bail!("a number this long loses digits, so put it in quotes")
        }
        // A float prints 2.0 as 2.
        Value::Number(number) => Ok(number
            .as_f64()
            .filter(|_| number.is_f64())
            .map_or(number.to_string(), |float| float.to_string())),
        Value::Bool(is_on) => Ok(is_on.to_string()),
        _ => bail!("expected a string or a number"),
    }
}

/// A key whose value is a list counts as that key given once for each item.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The keys of `object` in lower case and with dashes, less those that people write as comments.
fn settings(object: &Map<String, Value>) -> impl Iterator<Item = (String, &Value)> {
    let is_remark = |key: &str, value: &Value| key.starts_with(['_', '#', '/']) || value.is_null();
    let settings = object.iter().filter(move |(key, value)| !is_remark(key, value));
    settings.map(|(key, value)| (key.to_lowercase().replace('_', "-"), value))
}

fn long_names(arg: &Arg) -> impl Iterator<Item = &str> {
    arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default())
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let others = ["help", "version", "list_devices", "write_config", "app"];
    let is_setting = move |arg: &&Arg| !others.contains(&arg.get_id().as_str());
    command.get_arguments().filter(is_setting)
}

fn find_flag<'c>(key: &str, command: &'c Command) -> Option<&'c Arg> {
    flags(command).find(|arg| long_names(arg).any(|name| name == key))
}

impl Config {
    pub fn read(&mut self, path: &Path, command: &Command) -> Result<()> {
        self.files += 1;
        ensure!(
            self.files <= MAX_FILES,
            "over {MAX_FILES} config files; do they include each other?"
        );
        let json = store::read_text(path, MAX_FILE_BYTES)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let included = self.parse(&json, command).with_context(|| path.display().to_string())?;
        // cgminer looks in the working folder, and people expect the file's own.
        let find = |name: String| {
            let name = values::expand_home(name.into());
            Some(path.with_file_name(&name)).filter(|beside| beside.exists()).unwrap_or(name)
        };
        included.into_iter().try_for_each(|name| self.read(&find(name), command))
    }

    /// Returns the files that it includes.
    pub fn parse(&mut self, json: &str, command: &Command) -> Result<Vec<String>> {
        // The message has the line and the column, and never a value, which may be a password.
        let parsed = serde_json_lenient::from_str(json).map_err(|error| match error.to_string() {
            cause if cause.starts_with("invalid escape") => {
                anyhow::anyhow!("{cause}. In a path, write / or two backslashes")
            }
            _ => error.into(),
        });
        let Value::Object(keys) = parsed? else { bail!("expected one JSON object") };
        let format = keys.get(FORMAT_KEY).and_then(Value::as_u64).unwrap_or(FORMAT);
        ensure!(format <= FORMAT, "it has format {format}, which needs a later adit");
        let top_values = || keys.values().flat_map(items);
        let inner_values = top_values().filter_map(Value::as_object).map(Map::len);
        ensure!(top_values().count() <= MAX_TOP_VALUES, "it has over {MAX_TOP_VALUES} values");
        ensure!(
            inner_values.sum::<usize>() <= MAX_VALUES,
            "its pools and profiles have over {MAX_VALUES} values"
        );

        let (mut included, mut loose, first_pool) = (Vec::new(), Map::new(), self.pools.len());
        for (key, value) in settings(&keys) {
            let key = &key;
            let is_pool_key = key.starts_with("pool-")
                || pools::LABELS.contains(&&**key)
                || pools::KEYS.contains(&&**key) && !pools::ALSO_GENERAL.contains(&&**key);
            let result = items(value).iter().try_for_each(|item| match &**key {
                _ if item.is_null() => Ok(()),
                "include" | "includes" | "config" => text(item).map(|name| included.push(name)),
                "default-config" => text(item).map(|name| {
                    // cgminer reads this file only if it is there.
                    included.extend(
                        Some(name).filter(|name| values::expand_home(name.into()).exists()),
                    );
                }),
                "pools" => {
                    let pool = self.pool(item, command);
                    self.pools.push(pool);
                    Ok(())
                }
                "profiles" => {
                    self.profile(item, command);
                    Ok(())
                }
                "default-profile" => text(item).map(|name| self.default_profile = Some(name)),
                "events" => {
                    self.warn("the config key \"events\" is ignored: adit runs no command".into());
                    Ok(())
                }
                _ if is_pool_key => {
                    text(item).map(|_| _ = loose.insert(key.clone(), value.clone()))
                }
                _ if Wanted::is_key(key) => self.hash.set(key, &text(item)?),
                _ => self.flag_or_warning(key, item, command),
            });
            result.with_context(|| format!("\"{}\"", printable(key)))?;
        }
        if keys.get("scrypt").is_some_and(|is_on| *is_on == true || is_on == "true") {
            self.hash.set_scrypt();
        }
        self.add_loose_pools(&loose, first_pool, command);
        Ok(included)
    }

    /// Outside "pools", the nth URL goes with the nth user, as on a command line. A login with no URL
    /// is for each of the file's pools that has none, or else for the command line's first.
    fn add_loose_pools(
        &mut self,
        loose: &Map<String, Value>,
        first_pool: usize,
        command: &Command,
    ) {
        let nth = |n: usize| {
            let pick =
                |(key, value): (&String, _)| Some((key.clone(), items(value).get(n)?.clone()));
            Map::from_iter(loose.iter().filter_map(pick))
        };
        for keys in (0..).map(nth).take_while(|keys| !keys.is_empty()) {
            let pool = self.pool(&keys.clone().into(), command);
            if pool.url.is_some() {
                self.pools.push(pool);
                continue;
            }
            let harmless = [
                "user",
                "username",
                "pass",
                "password",
                "userpass",
                "name",
                "description",
                "no-extranonce",
            ];
            for key in
                keys.keys().filter(|key| !harmless.contains(&key.trim_start_matches("pool-")))
            {
                self.warn(format!(
                    "the config key \"{}\" is ignored, because it belongs beside a pool's \"url\"",
                    printable(key)
                ));
            }
            let login = Listed { user: pool.user, password: pool.password, ..Listed::default() };
            let has_login = |pool: &Listed| {
                pool.user.is_some() || pool.url.as_ref().is_some_and(|url| url.contains('@'))
            };
            let mut is_spare = login.user.is_some() || login.password.is_some();
            for other in self.pools[first_pool..].iter_mut().filter(|other| !has_login(other)) {
                other.user.clone_from(&login.user);
                other.password = other.password.take().or(login.password.clone());
                is_spare = false;
            }
            self.login = self.login.take().or(is_spare.then_some(login));
        }
    }

    /// The hash of the files as a whole.
    pub fn general_hash(&self) -> Wanted {
        self.profile_named(self.default_profile.as_deref()).or(&self.hash)
    }

    /// The hash that a pool's own entry and its profile name.
    pub fn hash_of(&self, pool: &Listed) -> Wanted {
        pool.hash.or(&self.profile_named(pool.profile.as_deref()))
    }

    /// sgminer takes a profile that is missing for the default one. Its name may still tell its hash.
    fn profile_named(&self, name: Option<&str>) -> Wanted {
        let name = name.unwrap_or_default().to_lowercase();
        self.profiles.get(&name).cloned().unwrap_or_else(|| Wanted::guessed_from(&name))
    }

    /// Call this once all files are read.
    pub fn warn_of_missing_profiles(&mut self) {
        let names = self.pools.iter().map(|pool| &pool.profile).chain([&self.default_profile]);
        let is_missing =
            |name: &&String| !name.is_empty() && !self.profiles.contains_key(&name.to_lowercase());
        for name in Vec::from_iter(names.flatten().filter(is_missing).map(|name| printable(name))) {
            self.warn(format!(
                "no profile is named \"{name}\". Check that the pools that use it are for scrypt"
            ));
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn unknown<'k>(&mut self, key: &str, known: impl Iterator<Item = &'k str>) {
        let key: String = printable(key).chars().take(60).collect();
        let hint =
            spelling::near_miss(&key, known).map(|name| format!("; the nearest is \"{name}\""));
        self.warn(format!(
            "the config key \"{key}\" is unknown and ignored{}",
            hint.unwrap_or_default()
        ));
    }

    /// A key that adit does not take inside a pool or a profile.
    fn misplaced(&mut self, key: &str, command: &Command) {
        if find_flag(key, command).is_some() {
            self.warn(format!(
                "the config key \"{key}\" is ignored inside a pool or a profile, because adit has the \
                 same settings for every pool"
            ));
        } else {
            self.unknown(key, pools::KEYS.into_iter().chain(["algorithm", "nfactor"]));
        }
    }

    /// A mistake in an entry costs only that pool.
    fn pool(&mut self, entry: &Value, command: &Command) -> Listed {
        let mut pool = Listed::default();
        let Some(keys) = entry.as_object() else {
            pool.flaw = Some("an entry of \"pools\" has to be an object".into());
            return pool;
        };
        for (key, value) in settings(keys) {
            let key = key.strip_prefix("pool-").unwrap_or(&key);
            if pools::LABELS.contains(&key) {
                continue;
            } else if !pools::KEYS.contains(&key) && !Wanted::is_key(key) {
                self.misplaced(key, command);
            } else if let Err(error) = text(value).and_then(|value| pool.set(key, &value)) {
                pool.flaw.get_or_insert(format!("\"{key}\": {error:#}"));
            }
        }
        pool
    }

    /// A profile with no name is known by its number. A mistake in one costs only the pools that use it.
    fn profile(&mut self, entry: &Value, command: &Command) {
        let (mut name, mut hash) = (self.profiles.len().to_string(), Wanted::default());
        let mut mistake = None;
        for (key, value) in settings(entry.as_object().unwrap_or(&Map::new())) {
            let result = match key.strip_prefix("profile-").unwrap_or(&key) {
                "name" => text(value).map(|text| name = text.to_lowercase()),
                key if Wanted::is_key(key) => text(value).and_then(|text| hash.set(key, &text)),
                key => {
                    self.misplaced(key, command);
                    Ok(())
                }
            };
            mistake = mistake
                .or(result.err().map(|why| format!("its profile's \"{key}\" is bad: {why}")));
        }
        self.profiles.insert(name, mistake.map_or(hash, Wanted::in_doubt));
    }

    /// Other miners' keys take values that adit's own do not, so a bad one of theirs only gets a warning.
    fn flag_or_warning(&mut self, key: &str, value: &Value, command: &Command) -> Result<()> {
        let is_foreign = |arg: &Arg| {
            // Mining on without one of these two would go elsewhere than the user has said.
            let is_vital = ["proxy", "coinbase_addr"].contains(&arg.get_id().as_str());
            // Other miners have these keys too. Some of them give "debug" a level, for example.
            let is_shared = ["debug", "cpu-priority", "log-file", "sharelog"].contains(&key);
            arg.is_hide_set() || is_shared || arg.get_long() != Some(key) && !is_vital
        };
        self.flag(key, value, command).or_else(|why| {
            ensure!(find_flag(key, command).is_some_and(is_foreign), why);
            self.warn(format!("the config key \"{key}\" is ignored: {why}"));
            Ok(())
        })
    }

    fn flag(&mut self, key: &str, value: &Value, command: &Command) -> Result<()> {
        let Some(arg) = find_flag(key, command) else {
            self.unknown(key, flags(command).flat_map(long_names).chain(["pools", "include"]));
            return Ok(());
        };
        let (id, text) = (arg.get_id().as_str(), text(value)?);
        // Saved files hold these for what is not set.
        let is_unset = match text.trim() {
            "0" => ["shares", "seconds", "threads", "log", "rotate", "timeout"].contains(&id),
            "all" => id == "device",
            text => text.is_empty() || *value == false,
        };
        let argument = match (compat::refusal(key), arg.get_action().takes_values()) {
            _ if is_unset => return Ok(()),
            (Some(why), _) => {
                self.warn(format!("the config key \"{key}\" is ignored: {why}"));
                return Ok(());
            }
            (_, true) if value.is_boolean() && !arg.is_hide_set() => {
                bail!("expected a string or a number")
            }
            (_, true) => format!("--{key}={}", text.trim()),
            _ if values::switch(&text).map_err(|why| anyhow!(why))? => format!("--{key}"),
            _ => return Ok(()),
        };
        // The flag is tried by itself, so that a bad value is named with its file and its key.
        if arg.get_action().takes_values() {
            let alone = Command::new("adit").arg(arg.clone());
            let tried = alone.try_get_matches_from(["adit", &argument]);
            tried.map_err(|error| anyhow!(super::usage::complaint(&error)))?;
        }
        self.flags.push((id.into(), argument));
        Ok(())
    }
}
