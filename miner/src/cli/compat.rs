//! The flags of cgminer, sgminer, bfgminer, cpuminer and ccminer that adit knows but does not act on,
//! and the short ones that mean different things in different miners. `docs/migrating.md` lists them.

use super::usage::Usage;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::ffi::OsString;

/// What becomes of a group of flags.
#[derive(Clone, Copy)]
enum Treatment {
    /// They change nothing that a user would notice.
    Silent,
    /// One warning names all of the group that were given.
    Warned(&'static str),
    Refused(&'static str),
}

/// Each flag is its long name, then any short one after a slash, then `=` if it takes a value, or `?`
/// if it takes one in some miners and not in others.
const GROUPS: [(Treatment, &str); 12] = [
    (
        Treatment::Silent,
        "queue/Q= scan-time/s= scantime= expiry/E= expiry-lp= vectors/v? gpu-threads/g= shaders= \
         hotplug= no-hotplug retry-pause/R= no-pool-disable disable-rejecting no-restart fix-protocol \
         net-delay no-submit-stale submit-stale submit-threads= no-longpoll no-getwork no-gbt \
         no-stratum no-local-bitcoin force-rollntime= skip-security-checks= tcp-keepalive= \
         watchpool-refresh= switcher-mode= lowmem no-opencl-binaries remove-disabled verbose compact \
         per-device-stats no-color no-unicode unicode show-processors show-procs no-show-processors \
         no-show-procs show-coindiff show-diff hide-diff more-notices quiet-work-updates \
         log-show-date/L log-microseconds statsavg/N= max-log-rate= quit-summary= weighed-stats worktime \
         api-mcast-port= api-mcast-code= api-mcast-addr= api-mcast-des=",
    ),
    (
        Treatment::Warned("adit sets no clock, voltage or fan"),
        "gpu-engine= gpu-memclock= gpu-memdiff= gpu-fan= gpu-powertune= gpu-vddc= gpu-map= \
         temp-overheat= auto-fan auto-gpu gpu-reorder no-adl gpu-clock= mem-clock= pstate= plimit= \
         tlimit= keep-clocks led=",
    ),
    (
        Treatment::Warned("adit sizes its launches and finds its platforms itself"),
        "xintensity/X= rawintensity= gpu-platform= kernelfile= launch-config= interactive= \
         texture-cache/C= hash-parallel/H= single-memory= bfactor= cuda-schedule=",
    ),
    (
        Treatment::Warned(
            "adit chooses its devices by -d and --backend, and drives no ASIC or FPGA",
        ),
        "scan= scan-serial= set-device= set= usb= icarus-options= icarus-timing=",
    ),
    (
        Treatment::Warned("adit leaves the choice of cores to the system (see taskset)"),
        "cpu-affinity=",
    ),
    (
        Treatment::Warned("adit has only its own log (see --debug, --log-file and --sharelog)"),
        "debug-log debuglog syslog/S syslog-prefix= noncelog= incognito",
    ),
    (
        Treatment::Warned("adit serves only cgminer's API, as --api-listen and --api-allow say"),
        "api-mcast api-groups= api-bind/b= api-remote http-port= stratum-port=",
    ),
    (
        Treatment::Warned("adit scales a pool's difficulty only by --diff-multiplier"),
        "diff-factor/f= difficulty-multiplier=",
    ),
    (
        Treatment::Warned("adit does not pause for the network's difficulty or hashrate"),
        "max-diff= max-rate= resume-diff= resume-rate= resume-temp=",
    ),
    (
        Treatment::Refused("adit runs no command; pipe its standard error instead"),
        "monitor/m= event-runcmd= cmd-idle= cmd-sick= cmd-dead=",
    ),
    (
        Treatment::Refused("adit does not hide in the background; use a service manager"),
        "background/B",
    ),
    (
        Treatment::Refused(
            "adit does not change its user or its root folder; use a service manager",
        ),
        "setuid= chroot-dir=",
    ),
];

/// Each flag's long name, its short one, and the sign of its value.
fn names(group: &'static str) -> impl Iterator<Item = (&'static str, Option<char>, &'static str)> {
    group.split(' ').map(|flag| {
        let name = flag.trim_end_matches(['=', '?']);
        let (long, short) = name.split_once('/').unwrap_or((name, ""));
        (long, short.chars().next(), &flag[name.len()..])
    })
}

pub fn add_to(command: Command) -> Command {
    let arg = |(long, short, value): (&'static str, Option<char>, &str)| {
        let arg = Arg::new(long).long(long).short(short).hide(true).global(true);
        match value {
            "=" => arg.allow_negative_numbers(true),
            "?" => arg.num_args(0..=1),
            _ => arg.action(ArgAction::SetTrue),
        }
    };
    command.args(GROUPS.iter().flat_map(|(_, group)| names(group)).map(arg))
}

/// Substitutes the long flag for each short one whose value shows that it is not meant as cgminer means it:
/// cpuminer's `-T 120`, ccminer's `-l T14x24`, `-m 256` and `-L 2`, and bfgminer's `-S opencl:auto` and `-L FILE`.
pub fn resolve_clashes(arguments: Vec<OsString>) -> Vec<OsString> {
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    let meant = |short: &str, value: &str| match short {
        _ if value.is_empty() || value.starts_with('-') => None,
        "-T" if is_number(value) => Some("--timeout"),
        "-l" if value.starts_with("auto") || value.contains('x') => Some("--launch-config"),
        "-m" if value == "0" || value.contains(',') && value.split(',').all(is_number) => {
            Some("--single-memory")
        }
        "-m" if is_number(value) => Some("--diff-multiplier"),
        "-S" => Some("--scan"),
        "-L" if value.split(',').all(is_number) => Some("--lookup-gap"),
        "-L" => Some("--log-file"),
        _ => None,
    };
    let text = |at: usize| arguments.get(at).and_then(|word| word.to_str()).unwrap_or_default();
    // What follows `--` is another miner's command, and a password or a message may look like any flag.
    let own = (0..arguments.len()).find(|&at| text(at) == "--").unwrap_or(arguments.len());
    let mut resolved = arguments.clone();
    for at in (1..own).filter(|&at| !["-p", "--pass", "--message"].contains(&text(at - 1))) {
        let (short, joined) = text(at).split_at_checked(2).unwrap_or_default();
        if let Some(long) = meant(short, text(at + 1)).filter(|_| joined.is_empty()) {
            resolved[at] = long.into();
        } else if let Some(long) = meant(short, joined).filter(|_| short != "-S") {
            resolved[at] = format!("{long}={joined}").into();
        }
    }
    resolved
}

/// Why a flag is refused, if it is.
pub fn refusal(name: &str) -> Option<&'static str> {
    match GROUPS.iter().find(|(_, group)| names(group).any(|(long, ..)| long == name))? {
        (Treatment::Refused(why), _) => Some(why),
        _ => None,
    }
}

/// Returns the warnings for the flags that were given.
pub fn judge(matches: &ArgMatches) -> Result<Vec<String>, Usage> {
    let mut warnings = Vec::new();
    for (treatment, group) in GROUPS {
        let given = names(group)
            .filter(|(long, ..)| matches.value_source(long) == Some(ValueSource::CommandLine));
        match (treatment, given.map(|(long, ..)| long).collect::<Vec<_>>().join(", ")) {
            (_, given) if given.is_empty() => {}
            (Treatment::Silent, _) => {}
            (Treatment::Warned(why), given) => {
                warnings.push(format!("{why}, so it ignores {given}"))
            }
            (Treatment::Refused(why), given) => {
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
    fn a_short_flag_that_clashes_is_told_apart_by_its_value() {
        let resolved = |line: &str| {
            let words = resolve_clashes(line.split(' ').map(OsString::from).collect());
            words.join(" ".as_ref()).into_string().unwrap()
        };
        assert_eq!(
            resolved("adit -T 120 -T90 -l T14x24 -lauto -S opencl:auto"),
            "adit --timeout 120 --timeout=90 --launch-config T14x24 --launch-config=auto --scan opencl:auto"
        );
        let unchanged = "adit -T -Tq -l 5 -l5 -S -q -p -T1 bench -- miner -T 120";
        assert_eq!(resolved(unchanged), unchanged);
    }

    #[test]
    fn the_manual_lists_each_flag_under_its_fate() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/migrating.md"))
                .unwrap();
        for (treatment, group) in GROUPS {
            let heading =
                if matches!(treatment, Treatment::Refused(_)) { "Refused" } else { "Accepted" };
            let section =
                manual.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
            names(group).for_each(|(long, ..)| {
                assert!(section.contains(&format!("--{long}`")), "--{long} is not under {heading}")
            });
        }
    }
}
