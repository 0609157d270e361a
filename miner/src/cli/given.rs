//! The flags that the user has given, from the command line and the config files alike. The page
//! changes them, and they can be written as a config or parsed again.

use super::commands::Cli;
use super::devices::Devices;
use super::usage::{Usage, complaint};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory, Parser};
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::ffi::{OsStr, OsString};

/// The flags that are no settings, and those that make up the list of pools.
const LEFT_OUT: [&str; 10] = [
    "datadir",
    "config",
    "write-config",
    "app",
    "json",
    "url",
    "user",
    "pass",
    "userpass",
    "quota",
];
/// Of these, each node already has its own. The first one also holds for a node that is added later.
const PER_NODE: [&str; 2] = ["coinbase-addr", "cookie-file"];

/// Each flag by its long name, with a value for each time that it is given. A switch has none.
#[derive(Clone, Default, PartialEq)]
pub struct GivenFlags(BTreeMap<String, Vec<OsString>>);

pub(super) fn is_given(matches: &ArgMatches, id: &str) -> bool {
    matches.ids().any(|known| known == id)
        && matches.value_source(id) == Some(ValueSource::CommandLine)
}

impl GivenFlags {
    pub(super) fn of(matches: &ArgMatches) -> Self {
        let mut flags = BTreeMap::new();
        for arg in Cli::command().get_arguments() {
            let (id, name) = (arg.get_id().as_str(), arg.get_long().unwrap_or_default());
            if LEFT_OUT.contains(&name) || !is_given(matches, id) {
                continue;
            }
            let raw = Vec::from_iter(matches.get_raw(id).into_iter().flatten());
            let mut values = match arg.get_value_delimiter() {
                _ if !arg.get_action().takes_values() => Vec::new(),
                Some(_) => vec![raw.join(OsStr::new(","))],
                None => raw.into_iter().map(OsString::from).collect(),
            };
            if PER_NODE.contains(&name) {
                values.truncate(1);
            }
            flags.insert(name.into(), values);
        }
        Self(flags)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Vec<OsString>)> {
        self.0.iter()
    }

    /// The flags that are not the same in `other`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let names = BTreeSet::from_iter(self.0.keys().chain(other.0.keys()));
        let changed = names.into_iter().filter(|&name| self.0.get(name) != other.0.get(name));
        changed.map(|name| format!("--{name}")).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The flag's value as it was given, or nothing.
    pub fn text(&self, name: &str) -> String {
        let value = self.0.get(name).and_then(|values| values.last());
        value.map(|value| value.to_string_lossy().into()).unwrap_or_default()
    }

    /// Takes a flag away, and returns its value.
    pub fn take(&mut self, name: &str) -> Option<OsString> {
        self.0.remove(name)?.pop()
    }

    pub fn set_switch(&mut self, name: &str, is_on: bool) {
        self.0.remove(name);
        self.0.extend(is_on.then(|| (name.into(), Vec::new())));
    }

    /// An empty `text` takes the flag away. The error says what was expected.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), String> {
        self.0.remove(name);
        if !text.trim().is_empty() {
            let argument = format!("--{name}={}", text.trim());
            Cli::try_parse_from(["adit", &argument])
                .map_err(|error| error.source().map_or(complaint(&error), ToString::to_string))?;
            self.0.insert(name.into(), vec![text.trim().into()]);
        }
        Ok(())
    }

    pub fn without(&self, names: &[&str]) -> Self {
        let mut flags = self.clone();
        flags.0.retain(|name, _| !names.contains(&&**name));
        flags
    }

    /// Only those that choose the hash and the devices, which every command takes.
    pub fn for_any_command(&self) -> Self {
        let devices = Devices::augment_args(Command::new(""));
        let names = devices.get_arguments().filter_map(|arg| arg.get_long());
        let names = names.chain(["scrypt", "bitecoin"]);
        Self(names.filter_map(|name| Some((name.into(), self.0.get(name)?.clone()))).collect())
    }

    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for (name, values) in &self.0 {
            let flag = OsString::from(format!("--{name}"));
            arguments.extend(values.iter().map(|value| [&*flag, value].join(OsStr::new("="))));
            arguments.extend(values.is_empty().then_some(flag));
        }
        arguments
    }

    pub fn parse(&self) -> Result<Cli, Usage> {
        let arguments = ["adit".into()].into_iter().chain(self.arguments());
        Cli::try_parse_from(arguments).map_err(|error| Usage(complaint(&error)))
    }
}
