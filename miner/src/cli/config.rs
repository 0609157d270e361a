//! cgminer's config file: a JSON object whose keys are the long flags. It is turned into flags, so it
//! can say nothing that a command line cannot.

use super::compat;
use super::pools::Listed;
use crate::store;
use crate::text::printable;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, Command};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

const LARGEST_FILE: u64 = 1 << 20;
/// How many files one run may read, which also ends a circle of includes.
const MOST_FILES: usize = 16;
const MOST_VALUES: usize = 512;
const POOL_KEYS: [&str; 11] = [
    "url",
    "user",
    "pass",
    "userpass",
    "quota",
    "priority",
    "state",
    "name",
    "poolname",
    "profile",
    "no-extranonce",
];

#[derive(Default)]
pub struct Config {
    /// Each flag's id, and the argument that gives it.
    pub flags: Vec<(String, String)>,
    pub pools: Vec<Listed>,
    pub warnings: Vec<String>,
    files: usize,
}

/// Where cgminer looks.
pub fn default_path() -> Option<PathBuf> {
    let folder = if cfg!(windows) { PathBuf::new() } else { dirs::home_dir()?.join(".cgminer") };
    Some(folder.join("cgminer.conf")).filter(|path| path.exists())
}

/// cgminer writes numbers as strings, and others do not.
fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        // A float prints 2.0 as 2.
        Value::Number(number) => Ok(number
            .as_f64()
            .filter(|_| number.is_f64())
            .map_or(number.to_string(), |float| float.to_string())),
        _ => bail!("expected a string or a number"),
    }
}

fn long_names(arg: &Arg) -> impl Iterator<Item = &str> {
    arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default())
}

impl Config {
    pub fn read(&mut self, path: &Path, command: &Command) -> Result<()> {
        self.files += 1;
        ensure!(
            self.files <= MOST_FILES,
            "over {MOST_FILES} config files; do they include each other?"
        );
        let json = store::read_text(path, LARGEST_FILE)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let included = self.parse(&json, command).with_context(|| path.display().to_string())?;
        // cgminer looks in the working folder, and people expect the file's own.
        let find = |name: &String| {
            Some(path.with_file_name(name)).filter(|beside| beside.exists()).unwrap_or(name.into())
        };
        included.iter().try_for_each(|name| self.read(&find(name), command))
    }

    /// Gives the files that it includes.
    pub fn parse(&mut self, json: &str, command: &Command) -> Result<Vec<String>> {
        // The message has the line and the column, and never a value, which may be a password.
        let Value::Object(keys) = serde_json::from_str(json)? else {
            bail!("expected one JSON object")
        };
        let (mut included, mut top, mut values) = (Vec::new(), Map::new(), 0);
        for (key, value) in &keys {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            values += items.len();
            ensure!(values <= MOST_VALUES, "it has over {MOST_VALUES} values");
            let result = items.iter().try_for_each(|item| match &**key {
                "include" | "config" => text(item).map(|name| included.push(name)),
                "pools" => self.pool(item.as_object().context("expected a list of objects")?),
                _ if key.starts_with('_') || item.is_null() => Ok(()),
                "url" | "user" | "pass" | "userpass" | "quota" => {
                    text(item).map(|_| _ = top.insert(key.clone(), value.clone()))
                }
                _ => self.flag(key, item, command),
            });
            result.with_context(|| format!("\"{}\"", printable(key)))?;
        }
        // Outside "pools", the nth URL goes with the nth user, as on a command line.
        let nth = |n, value: &Value| {
            value.as_array().map_or(Some(value).filter(|_| n == 0), |items| items.get(n)).cloned()
        };
        let pools = (0..).map(|n| {
            Map::from_iter(
                top.iter().filter_map(|(key, value)| Some((key.clone(), nth(n, value)?))),
            )
        });
        pools.take_while(|pool| !pool.is_empty()).try_for_each(|pool| self.pool(&pool))?;
        Ok(included)
    }

    fn unknown<'k>(&mut self, key: &str, known: impl Iterator<Item = &'k str>) {
        let key: String = printable(key).chars().take(60).collect();
        let nearest = known.min_by_key(|name| strsim::osa_distance(&key, name)).unwrap_or_default();
        self.warnings.push(format!(
            "the config key \"{key}\" is unknown and ignored; the nearest is \"{nearest}\""
        ));
    }

    fn pool(&mut self, keys: &Map<String, Value>) -> Result<()> {
        keys.keys()
            .filter(|key| !POOL_KEYS.contains(&key.as_str()))
            .take(8)
            .for_each(|key| self.unknown(key, POOL_KEYS.into_iter()));
        let get = |key: &'static str| keys.get(key).map(text).transpose().context(key);
        let mut pool = Listed {
            url: get("url")?,
            user: get("user")?,
            password: get("pass")?,
            ..Listed::default()
        };
        get("quota")?.map(|quota| pool.set_quota(&quota)).transpose()?;
        get("userpass")?.map(|both| pool.set_login(&both)).transpose()?;
        pool.priority =
            get("priority")?.map(|priority| priority.parse()).transpose().context("priority")?;
        // A pool that the user has turned off is not contacted.
        if get("state")?.is_none_or(|state| state == "enabled") {
            self.pools.push(pool);
        }
        Ok(())
    }

    fn flag(&mut self, key: &str, value: &Value, command: &Command) -> Result<()> {
        let flags = || {
            command
                .get_arguments()
                .filter(|arg| !["help", "version", "list_devices"].contains(&arg.get_id().as_str()))
        };
        let Some(arg) = flags().find(|arg| long_names(arg).any(|name| name == key)) else {
            self.unknown(key, flags().flat_map(long_names).chain(["pools", "include"]));
            return Ok(());
        };
        let argument = match (compat::refusal(key), arg.get_action().takes_values(), value) {
            (_, _, Value::Bool(false)) => return Ok(()),
            (Some(why), ..) => {
                self.warnings.push(format!("the config key \"{key}\" is ignored: {why}"));
                return Ok(());
            }
            (_, true, _) => match text(value)?.trim() {
                // Saved files hold these for what is not set.
                unset
                    if unset.is_empty()
                        || (unset == "0"
                            && ["shares", "threads", "log", "rotate"].contains(&key)) =>
                {
                    return Ok(());
                }
                text => format!("--{key}={text}"),
            },
            _ if value == true || value == "true" => format!("--{key}"),
            _ if value == "false" => return Ok(()),
            _ => bail!("expected true or false"),
        };
        command
            .clone()
            .try_get_matches_from(["adit", &argument])
            .map_err(|error| anyhow!(super::complaint(&error)))?;
        self.flags.push((arg.get_id().to_string(), argument));
        Ok(())
    }
}
