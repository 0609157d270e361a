//! Config files and start lines, as people write them for cgminer, sgminer, bfgminer, cpuminer and ccminer.

use crate::mock_pool::Pool;
use crate::program::{Adit, Ended};
use serde_json::{Value, json};

/// Mines with `config`, in which `GOOD` is a pool that has to get the shares, and `OTHER` one that must
/// not even be contacted.
fn mine(config: &str, flags: &str) -> Ended {
    let (good, other, adit) = (Pool::new(), Pool::new(), Adit::new());
    let fill = |text: &str| text.replace("GOOD", &good.url()).replace("OTHER", &other.url());
    adit.write("rig.conf", &fill(config));
    let process = adit.start(&format!("-c rig.conf -G -t 1 --no-tune {}", fill(flags)));
    let mut miner = good.start("aa", 0.005);
    miner.accept_shares(1);
    let ended = process.stop().exits(0).never_logs("hunter22");
    assert!(!other.was_called(), "{}", ended.log);
    ended
}

/// A pool's entry with `more` keys.
fn entry(url: &str, mut more: Value) -> Value {
    (more["url"], more["user"], more["pass"]) = (url.into(), "worker".into(), "hunter22".into());
    more
}

#[test]
fn a_config_from_notepad_mines_and_runs_no_command() {
    let (pool, adit) = (Pool::new(), Adit::new().with("ADIT_PASSWORD", "secret"));
    let pools = json!([{ "url": format!("127.0.0.1:{}", pool.port()), "user": "worker" }]);
    let config = format!(
        "\u{feff}{{\r\n\"pools\": {pools},\r\n\"gpu-fan\": \"0-85\",\r\n\"gpu-engine\": 900,\r\n\
         \"intensty\": \"13\",\r\n\"monitor\": \"touch ran\",\r\n\"include\": \"more.conf\"\r\n}}\r\n"
    );
    adit.write("more.conf", r#"{"threads": 1.0, "backend": " cpu ", "log": "5", "scrypt": true}"#);
    adit.write(".cgminer/cgminer.conf", &config);
    let process = adit.start("--scrypt");
    let mut miner = pool.accept();
    miner.subscribe("aa");
    assert_eq!(miner.answer("mining.authorize", &json!(true)), json!(["worker", "secret"]));
    miner.set_difficulty(0.01);
    miner.notify("1", true);
    miner.accept_shares(1);
    let ended = process.stop().exits(0).logs("the nearest is \"intensity\"").never_logs("secret");
    ended.logs("ignores gpu-engine, gpu-fan").logs("1 thread");
    assert!(!adit.path("ran").exists());

    adit.write("bad.conf", "{\n\"scrypt\": true\n\"user\": \"x\"}");
    adit.run("-c bad.conf").exits(2).logs("line 3");
}

#[test]
fn a_pool_for_another_algorithm_or_one_that_is_turned_off_is_skipped_with_the_reason() {
    let profiles =
        json!([{ "name": "x11", "algorithm": "darkcoin-mod" }, { "name": "vtc", "nfactor": "11" }]);
    for (keys, reason) in [
        (json!({ "algorithm": "darkcoin-mod" }), "for the algorithm \"darkcoin-mod\""),
        (json!({ "Algorithm": "x11" }), "for the algorithm \"x11\""),
        (json!({ "pool-algorithm": "neoscrypt" }), "for the algorithm \"neoscrypt\""),
        (json!({ "kernel": "x13mod,x13mod" }), "for the algorithm \"x13mod\""),
        (json!({ "algo": "scrypt:2048" }), "with N = 2048"),
        (json!({ "algorithm": "nscrypt" }), "--nfactor 11 would mine it"),
        (json!({ "algorithm": "scrypt", "nfactor": 11 }), "with N = 2048"),
        (json!({ "profile": "x11" }), "for the algorithm \"darkcoin-mod\""),
        (json!({ "profile": "vtc" }), "with N = 2048"),
        (json!({ "profile": "x13mod" }), "no profile is named \"x13mod\""),
        (json!({ "pool-goal": "sha" }), "may stand for any algorithm"),
        (json!({ "disabled": true }), "it is disabled"),
        (json!({ "disabled": 1 }), "it is disabled"),
        (json!({ "enabled": false }), "it is disabled"),
        (json!({ "state": "hidden" }), "it is disabled"),
    ] {
        let pools = [entry("OTHER", keys), entry("GOOD", json!({ "algorithm": "zuikkis" }))];
        let config = json!({ "pools": pools, "profiles": profiles });
        mine(&config.to_string(), "").logs("is skipped").logs(reason).never_logs("unknown and");
    }
}

#[test]
fn a_files_own_algorithm_holds_for_the_pools_that_name_none() {
    let pools = [entry("OTHER", json!({})), entry("GOOD", json!({ "algorithm": "scrypt" }))];
    let profiles = json!([{ "name": "x11", "algorithm": "darkcoin-mod" }]);
    for mut config in [
        json!({ "algorithm": "darkcoin-mod" }),
        json!({ "neoscrypt": true }),
        json!({ "default-profile": "X11", "profiles": profiles }),
    ] {
        config["pools"] = json!(pools);
        mine(&config.to_string(), "").logs("and adit mines scrypt");
    }
    let saved = json!({ "pools": [entry("GOOD", json!({}))], "scrypt": true, "kernel": "poclbm", "algo": "fastauto" });
    mine(&saved.to_string(), "").never_logs("Warning");

    let adit = Adit::new();
    adit.write("x11.conf", r#"{"url": "127.0.0.1:1", "user": "u", "algo": "x11"}"#);
    adit.run("-c x11.conf").exits(2).logs("no pool can be used").logs("\"x11\"");
}

#[test]
fn a_files_nfactor_yields_only_to_that_flag() {
    let adit = Adit::new();
    adit.write("n.conf", r#"{"url": "127.0.0.1:1", "user": "u", "nfactor": "20", "memory": "1M"}"#);
    for (flags, n) in
        [("", 1 << 20), ("-k zuikkis", 1 << 20), ("-a scrypt", 1 << 20), ("--nfactor 19", 1 << 19)]
    {
        adit.run(&format!("-c n.conf -G {flags}")).exits(1).logs(&format!("at N = {n} it needs"));
    }
}

#[test]
fn values_that_only_other_miners_take_stop_nothing() {
    let pool =
        entry("GOOD", json!({ "nfactor": "0", "description": ["a", "b"], "profile": "ltc" }));
    let config =
        json!({ "pools": [pool], "time-limit": -1, "devices": "gtx750", "request-diff": "0" });
    mine(&config.to_string(), "")
        .logs("no profile is named")
        .logs("the config key \"devices\" is ignored")
        .never_logs("skipped");

    let profiles = json!([{ "name": "ltc" }, { "name": "unused", "nfactor": "high" }]);
    mine(&json!({ "pools": [pool], "profiles": profiles }).to_string(), "").never_logs("Warning");
}

#[test]
fn the_debug_key_turns_debugging_on_and_a_level_stops_nothing() {
    let config = |debug| json!({ "pools": [entry("GOOD", json!({}))], "debug": debug }).to_string();
    mine(&config(json!(true)), "").logs("Debug: Pool ");
    mine(&config(json!(3)), "").logs("the config key \"debug\" is ignored").never_logs("Debug: ");
}

#[test]
fn a_login_with_no_url_is_for_the_command_lines_pool_and_for_those_that_have_none() {
    let login = r#""user": "worker", "pass": "hunter22""#;
    mine(&format!(r#"{{"pools": [{{"url": "GOOD"}}], {login}}}"#), "").never_logs("Warning");
    let backup = r#""pools": [{"url": "a:b@127.0.0.1:1"}]"#;
    mine(&format!("{{{backup}, {login}}}"), "-o GOOD").never_logs("Warning");
}

#[test]
fn a_user_goes_to_the_url_that_has_none_of_its_own() {
    let ended = mine("{}", "-o a:b@127.0.0.1:1 -o GOOD -u worker -p hunter22");
    ended.never_logs("skipped");
}

#[test]
fn priorities_hold_and_a_pool_can_ask_for_extranonces() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let entries = [
        entry(&pools[0].url(), json!({ "pool-priority": "1" })),
        entry(&pools[1].url(), json!({ "pool-priority": "0", "extranonce-subscribe": true })),
    ];
    adit.write("rig.conf", &json!({ "pools": entries }).to_string());
    let suffixed = format!("-o {}/#skipcbcheck#xnsub -u worker --pool-priority 0", pools[1].url());
    for flags in
        ["-c rig.conf".into(), format!("{} --pool-priority 1 {suffixed}", pools[0].flags())]
    {
        let process = adit.start(&format!("{flags} -G -t 1"));
        let (_backup, mut first) = (pools[0].start("aa", 0.01), pools[1].start("bb", 0.01));
        first.answer("mining.extranonce.subscribe", &json!(true));
        first.accept_shares(1);
        let primary = format!("Mining on pool 0 (127.0.0.1:{})", pools[1].port());
        process.stop().exits(0).logs(&primary).never_logs("Warning");
    }
}

#[test]
fn comments_trailing_commas_and_bad_backups_stop_no_good_pool() {
    let config = r#"// my rig
        {"pools": [
            {"url": "GOOD", "user": "worker", "pass": "hunter22",}, /* the backups */
            {"url": "", "user": "", "pass": ""},
            {},
            {"url": "stratum+tcp://me:hunter22@no-port", "user": "worker"},
            {"url": "OTHER"},
            {"url": "OTHER", "user": "worker", "priority": "high"},
            "OTHER",
        ], "no-extranonce": true, "device": "all", // the end
    }"#;
    let ended = mine(config, "")
        .logs("the pool stratum+tcp://***@no-port is skipped")
        .logs("the port is missing");
    assert_eq!(ended.log.matches("is skipped").count(), 6, "{}", ended.log);
}

#[test]
fn only_a_near_miss_is_suggested_and_each_key_is_warned_of_once() {
    let pool = entry("GOOD", json!({ "colour": "red", "gpu-fan": 50 }));
    let mut off = pool.clone();
    off["disabled"] = true.into();
    let config =
        json!({ "pools": [pool, off], "my-own-network": [true, true], "pool-priority": 1 });
    let ended =
        mine(&config.to_string(), "").never_logs("nearest").logs("it belongs beside a pool's");
    for key in ["colour", "gpu-fan", "my-own-network"] {
        assert_eq!(ended.log.matches(key).count(), 1, "{}", ended.log);
    }
    Adit::new().run("--use-network-x").exits(2).never_logs("--api-network").never_logs("similar");
}

#[test]
fn the_usual_start_lines_of_other_miners_mine() {
    for flags in [
        "-a scrypt --no-longpoll --no-getwork --no-stratum --no-gbt --scantime 5 -s 5 --cpu-priority 0 \
         -T 120 -R 10 -r -1 -D -P -q --no-redirect -S",
        "-k zuikkis --xintensity 4 -v --log-show-date --more-notices --no-extranonce --tcp-keepalive 30 \
         --pool-name main --show-coindiff -T",
        "--scrypt -S opencl:auto --set-device OCL:intensity=13 --no-show-processors --no-unicode \
         --request-diff 0.005 --no-local-bitcoin --expiry-lp 60",
        "--algo=scrypt -l T14x24 -L 2 -i 13.5 -b 127.0.0.1:4068 -N 20 --no-color --max-temp 90 \
         --interactive 0 --texture-cache 1 --time-limit 1000",
    ] {
        let (pool, adit) = (Pool::new(), Adit::new());
        let process = adit.start(&format!("{flags} {} -G -t 1", pool.flags()));
        let _miner = pool.start("aa", 0.005);
        process.await_log("passed the self-test", 1);
        process.await_log("Difficulty 0.005", 1);
        process.stop().exits(0);
    }
}

#[test]
fn cpuminers_timeout_is_honoured() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} -G -t 1 -T 0.5 -r 0", pool.flags()));
    process.wait().exits(1).logs("no Stratum login came in time");
}

#[test]
fn a_temperature_limit_with_no_sensor_warns_and_mines_at_full_speed() {
    let adit = Adit::new();
    let root = adit.path("");
    let ended = adit
        .with("ADIT_SYSTEM_ROOT", root)
        .run("demo -G -t 1 --temp-cutoff 95 --shares 1")
        .exits(0);
    ended.logs("are not enforced, and it works at full speed").never_logs("of the time");
}

/// Files as cgminer 3.7.2 and cpuminer write them, which every later release has to open.
#[test]
fn a_saved_cgminer_config_and_a_cpuminer_one_open_whole() {
    let cgminer = r#"{"pools": [{"url": "GOOD", "user": "worker", "pass": "hunter22"}],
        "intensity": "d,13", "vectors": "1,1", "worksize": "256,256", "kernel": "scrypt,scrypt",
        "lookup-gap": "0,2", "thread-concurrency": "0,8192", "shaders": "0,0", "gpu-engine": "0-0,0-0",
        "gpu-fan": "0-0,0-0", "temp-cutoff": "95,95", "temp-overheat": "85,85", "temp-target": "75,75",
        "api-mcast-port": "4028", "api-port": "4028", "expiry": "120", "gpu-dyninterval": "7",
        "gpu-platform": "0", "gpu-threads": "1", "hotplug": "5", "log": "5", "no-pool-disable": true,
        "queue": "1", "scan-time": "30", "scrypt": true, "temp-hysteresis": "3", "shares": "0",
        "kernel-path": "/usr/local/bin"}"#;
    let cpuminer = r#"{"_comment1": "Any long-format command line argument", "url": "GOOD", "user": "worker",
        "pass": "hunter22", "algo": "scrypt", "threads": "4", "quiet": true, "no-longpoll": false}"#;
    for config in [cgminer, cpuminer] {
        mine(config, "--temp-cutoff 0 --temp-target 0").never_logs("unknown").never_logs("skipped");
    }
}

#[test]
fn a_windows_path_with_single_backslashes_gets_its_remedy() {
    let adit = Adit::new();
    adit.write("rig.conf", r#"{"pass-file": "C:\Users\me\pass.txt"}"#);
    adit.run("-c rig.conf")
        .exits(2)
        .logs("invalid escape at line 1")
        .logs("write / or two backslashes");
}
