//! What `-h` and `--help` show.
//!
//! Every command accepts every device flag, so that one line of flags works with all of them. But its
//! help lists only the flags that have an effect on it, and `-h` lists only the common ones of those.

use super::commands::Cli;
use clap::{Arg, Command, CommandFactory};

/// What `adit` prints when it is given nothing.
pub const OVERVIEW: &str = "\
adit mines scrypt (Litecoin, Dogecoin) and Bitecoin on GPUs and CPUs.

  adit demo                                    mine on a built-in practice pool
  adit --scrypt -o HOST:PORT -u USER -p PASS   mine on a Stratum pool
  adit --bitecoin -o HOST:PORT -u NAME         play on a Bitecoin exchange
  adit --web 8080                              set up and watch mining in a browser
  adit pool                                    run the practice pool for any miner
  adit genesis --message TEXT --pubkey HEX     mine the first block of a new chain
  adit devices                                 list devices and drivers
  adit bench                                   measure the hashrate
  adit compare                                 check every back end against the CPU

`adit -h` lists the commands and the common flags, and `adit --help` lists every flag.";

// The groups of flags that all commands accept, by their ids.
const FINDING: &str = "backend disable_gpu opencl_library driver_timeout debug";
const RUNNING: &str = "device threads worksize memory form isa phone_limits kernel_path";
const SCRYPT: &str =
    "algo nfactor interleave intensity gpu_dyninterval thread_concurrency lookup_gap";
const EITHER_HASH: &str = "scrypt bitecoin";
const HEAT: &str =
    "temp_cutoff temp_target temp_hysteresis pause_on_battery allow_battery min_charge no_governor";
const PROCESS: &str = "log_file log_file_size sharelog cpu_priority protocol_dump";
const MINING: &[&str] = &[FINDING, RUNNING, SCRYPT, EITHER_HASH, HEAT, PROCESS, "no_tune"];

/// The flags that `-h` lists, where the command takes them.
const COMMON: &str = "help version scrypt bitecoin json debug url user pass config coinbase_addr backend device \
    threads intensity shares seconds difficulty web api_listen report baseline programs browser format out round_id salt chain_data steps round_seconds \
    listen message pubkey reward time bits nonce";

/// A command, the groups of shared flags that have an effect on it, and examples of its use.
const PAGES: [(&str, &[&str], &[&str]); 15] = [
    (
        "adit",
        MINING,
        &[
            "adit demo",
            "adit --web 8080",
            "adit -o stratum+tcp://HOST:PORT -u USER -p PASS",
            "adit -o http://127.0.0.1:9332 -u RPCUSER -p RPCPASS --coinbase-addr ADDRESS",
            "adit --bitecoin -o HOST:PORT -u NAME",
        ],
    ),
    ("adit mine", MINING, &["adit mine -o HOST:PORT -u USER -p PASS", "adit mine -c cgminer.conf"]),
    ("adit demo", MINING, &["adit demo --seconds 30", "adit demo --bitecoin --rounds 5"]),
    (
        "adit solve",
        &[FINDING, RUNNING, SCRYPT, HEAT, "no_tune json"],
        &["adit solve HEADER_HEX --backend cpu"],
    ),
    (
        "adit genesis",
        &[FINDING, RUNNING, SCRYPT, HEAT, "no_tune json"],
        &["adit genesis --message Hello --pubkey KEY_HEX --reward 50 --bits 1e0ffff0"],
    ),
    (
        "adit pool",
        &[EITHER_HASH, "algo nfactor protocol_dump log_file log_file_size"],
        &[
            "adit pool --listen 3333",
            "adit pool --difficulty 0.01 -P",
            "adit pool --bitecoin --listen 4000",
        ],
    ),
    ("adit devices", &[FINDING, "json"], &["adit devices", "adit devices --backend opencl --json"]),
    (
        "adit hash scrypt",
        &[FINDING, RUNNING, SCRYPT],
        &["adit hash scrypt HEADER_HEX --backend vulkan"],
    ),
    (
        "adit hash bitecoin",
        &[FINDING, RUNNING],
        &["adit hash bitecoin --round-id 1 --salt 2 --steps 23 0 1"],
    ),
    (
        "adit bench",
        &[FINDING, RUNNING, SCRYPT, EITHER_HASH, "json"],
        &["adit bench --backend vulkan", "adit bench --seconds 60 -- minerd -o {url} -u x -p x"],
    ),
    ("adit tune", &[FINDING, RUNNING, SCRYPT, HEAT], &["adit tune", "adit tune -d 0 --seconds 5"]),
    (
        "adit compare",
        &[FINDING, RUNNING, SCRYPT, EITHER_HASH, "json"],
        &[
            "adit compare",
            "adit compare --scrypt --backend opencl --report bugs",
            "adit compare --baseline yesterday.json --junit results.xml",
            "adit compare --programs 100 --seconds 300 --report bugs",
            "adit compare --browser",
        ],
    ),
    (
        "adit differences",
        &[FINDING, RUNNING],
        &["adit differences --multiplier 0xfffffffb --steps 16-20"],
    ),
    (
        "adit kernels export",
        &[
            EITHER_HASH,
            "algo nfactor lookup_gap worksize memory form phone_limits device opencl_library driver_timeout debug",
        ],
        &[
            "adit kernels export --format wgsl --out kernels",
            "adit kernels export --format webgpu --out page",
        ],
    ),
    (
        "adit kernels run",
        &[FINDING, EITHER_HASH, "device memory form phone_limits"],
        &["adit kernels run kernels", "adit kernels run bugs/scrypt-gpu-0-opencl-tuned -d 1"],
    ),
];

fn is_in(group: &str, flag: &Arg) -> bool {
    group.split(' ').any(|id| flag.get_id() == id)
}

/// The command line without other miners' flags, for completions and the manual page.
pub fn documented() -> Command {
    // The manual page leaves out the description of a flag that `-h` hides.
    document(Cli::command()).mut_args(|flag| flag.hide_short_help(false))
}

/// Gives each command of `root` its examples, and hides the flags that have no effect on it.
pub fn document(root: Command) -> Command {
    let mut root = for_each_page(root, "adit", add_examples);
    // This copies the shared flags into each command. It also decides, by the examples, that `--help`
    // differs from `-h`.
    root.build();
    for_each_page(root, "adit", hide_flags)
}

fn for_each_page(command: Command, path: &str, change: fn(Command, &str) -> Command) -> Command {
    change(command, path).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        for_each_page(inner, &path, change)
    })
}

fn add_examples(command: Command, path: &str) -> Command {
    let Some((.., examples)) = PAGES.iter().find(|page| page.0 == path) else { return command };
    let examples = format!("Examples:\n  {}", examples.join("\n  "));
    command
        .after_help(format!("{examples}\n\n`{path} --help` lists every flag."))
        .after_long_help(examples)
}

fn hide_flags(command: Command, path: &str) -> Command {
    let groups = PAGES.iter().find(|page| page.0 == path).map_or(&[][..], |page| page.1);
    command.mut_args(|flag| {
        let has_effect = !flag.is_global_set() || groups.iter().any(|group| is_in(group, &flag));
        let (is_hidden, is_common) =
            (flag.is_hide_set() || !has_effect, flag.is_positional() || is_in(COMMON, &flag));
        flag.hide(is_hidden).hide_short_help(!is_common)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shared_flag_is_on_some_page_and_every_example_parses() {
        let groups = || PAGES.iter().flat_map(|page| page.1);
        let root = Cli::command();
        for flag in root.get_arguments().filter(|flag| flag.is_global_set()) {
            assert!(groups().any(|group| is_in(group, flag)), "add {flag} to a group in this file");
        }
        for id in groups().flat_map(|group| group.split(' ')) {
            assert!(root.get_arguments().any(|flag| flag.get_id() == id), "{id} is no flag");
        }
        for example in PAGES.iter().flat_map(|page| page.2) {
            let line = example
                .replace("HEADER_HEX", &"0".repeat(160))
                .replace("KEY_HEX", &"02".repeat(33));
            assert!(Cli::command().try_get_matches_from(line.split(' ')).is_ok(), "{example}");
        }
    }
}
