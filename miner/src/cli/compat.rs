//! The flags of cgminer, sgminer and cpuminer that adit knows but does not act on.
//! `docs/migrating.md` lists them.

use super::Usage;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// What becomes of a group of flags.
#[derive(Clone, Copy)]
enum Fate {
    /// They change nothing that a user would notice.
    Silent,
    /// One warning names all of the group that were given.
    Warned(&'static str),
    Refused(&'static str),
}

/// Each flag is its long name, then any short one after a slash, then `=` if it takes a value.
const GROUPS: [(Fate, &str); 6] = [
    (
        Fate::Silent,
        "queue/Q= scan-time/s= expiry/E= vectors/v= gpu-threads/g= shaders= hotplug= \
         retry-pause/R= no-pool-disable no-restart fix-protocol net-delay no-submit-stale verbose \
         compact per-device-stats remove-disabled api-mcast-port= api-mcast-code= api-mcast-addr= \
         api-mcast-des=",
    ),
    (
        Fate::Warned("adit sets no clock, voltage or fan"),
        "gpu-engine= gpu-memclock= gpu-memdiff= gpu-fan= gpu-powertune= gpu-vddc= gpu-map= \
         temp-overheat= auto-fan auto-gpu gpu-reorder no-adl",
    ),
    (
        Fate::Warned("adit sizes its launches and finds its platforms itself"),
        "xintensity/X= rawintensity= gpu-platform=",
    ),
    (
        Fate::Warned("adit has no such output"),
        "debug/D protocol-dump/P syslog sharelog= api-mcast api-groups=",
    ),
    (
        Fate::Refused("adit runs no command; pipe its standard error instead"),
        "monitor/m= event-runcmd=",
    ),
    (Fate::Refused("adit does not hide in the background; use a service manager"), "background/B"),
];

fn names(group: &'static str) -> impl Iterator<Item = (&'static str, Option<char>, bool)> {
    group.split(' ').map(|flag| {
        let name = flag.trim_end_matches('=');
        let (long, short) = name.split_once('/').unwrap_or((name, ""));
        (long, short.chars().next(), flag.ends_with('='))
    })
}

pub fn add_to(command: Command) -> Command {
    let arg = |(long, short, takes_value): (&'static str, Option<char>, bool)| {
        let arg = Arg::new(long).long(long).short(short).hide(true).global(true);
        if takes_value { arg.allow_negative_numbers(true) } else { arg.action(ArgAction::SetTrue) }
    };
    command.args(GROUPS.iter().flat_map(|(_, group)| names(group)).map(arg))
}

/// Why a flag is refused, if it is.
pub fn refusal(name: &str) -> Option<&'static str> {
    match GROUPS.iter().find(|(_, group)| names(group).any(|(long, ..)| long == name))? {
        (Fate::Refused(why), _) => Some(why),
        _ => None,
    }
}

/// Gives the warnings for the flags that were given.
pub fn judge(matches: &ArgMatches) -> Result<Vec<String>, Usage> {
    let mut warnings = Vec::new();
    for (fate, group) in GROUPS {
        let given = names(group)
            .filter(|(long, ..)| matches.value_source(long) == Some(ValueSource::CommandLine));
        match (fate, given.map(|(long, ..)| long).collect::<Vec<_>>().join(", ")) {
            (_, given) if given.is_empty() => {}
            (Fate::Silent, _) => {}
            (Fate::Warned(why), given) => warnings.push(format!("{why}, so it ignores {given}")),
            (Fate::Refused(why), given) => {
                return Err(Usage(format!("--{given} is refused: {why}")));
            }
        }
    }
    Ok(warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_each_flag_under_its_fate() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/migrating.md"))
                .unwrap();
        for (fate, group) in GROUPS {
            let heading = if matches!(fate, Fate::Refused(_)) { "Refused" } else { "Accepted" };
            let section =
                manual.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
            names(group).for_each(|(long, ..)| {
                assert!(section.contains(&format!("--{long}`")), "--{long} is not under {heading}")
            });
        }
    }
}
