//! Writing a config, and reading one again while mining.

use crate::api;
use crate::mock_pool::Pool;
use crate::program::Adit;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;

const SMALL: &str = "--backend cpu -t 1 --no-tune";

pub fn saved(adit: &Adit, name: &str) -> Value {
    let mode = fs::metadata(adit.path(name)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600, "{name}");
    serde_json::from_slice(&fs::read(adit.path(name)).unwrap()).unwrap()
}

fn config_for(pool: &Pool) -> Value {
    json!({ "url": pool.url(), "user": "worker", "backend": "cpu", "threads": 1, "no-tune": true })
}

#[test]
fn a_written_config_holds_the_settings_given_and_mines() {
    let (pool, adit) = (Pool::new(), Adit::new().with("ADIT_PASSWORD", "from-the-environment"));
    adit.write(".cgminer/cgminer.conf", r#"{"url": "127.0.0.1:1", "user": "not-asked-for"}"#);
    let flags =
        "-o 127.0.0.1:1 -u backup --temp-cutoff 80,85 --shares 2 --log-file logs.txt --gpu-fan 50";
    adit.run(&format!("{} {SMALL} {flags} --write-config new/rig.conf", pool.flags()))
        .exits(0)
        .prints("rig.conf");
    assert!(!pool.was_called() && !adit.path("logs.txt").exists());
    let url = format!("127.0.0.1:{}", pool.port());
    let expected = json!({
        "_adit-format": 1,
        "pools": [{ "url": url, "user": "worker", "pass": "hunter22" }, { "url": "127.0.0.1:1", "user": "backup" }],
        "backend": "cpu", "log-file": adit.path("logs.txt"), "no-tune": true, "scrypt": true, "shares": "2",
        "temp-cutoff": "80,85", "threads": "1",
    });
    assert_eq!(saved(&adit, "new/rig.conf"), expected);

    let process = adit.start("-c new/rig.conf");
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(2);
    process.wait().exits(0).never_logs("unknown");
    adit.run("-t 1 --write-config plain.conf").exits(0);
    assert_eq!(saved(&adit, "plain.conf")["pools"], json!([]));
}

#[test]
fn a_config_of_format_1_is_read_whole_and_a_later_one_is_refused() {
    let (sample, adit) = (include_str!("../released/written.conf"), Adit::new());
    adit.write("old.conf", sample);
    adit.run("-c old.conf --write-config new.conf").exits(0);
    assert_eq!(saved(&adit, "new.conf"), serde_json::from_str::<Value>(sample).unwrap());
    adit.write("later.conf", &sample.replace("format\": 1", "format\": 2"));
    adit.run("-c later.conf").exits(2).logs("needs a later adit");
}

#[test]
fn writing_a_config_loses_nothing_and_changes_no_pools_meaning() {
    let adit = Adit::new();
    let by_hand = r#"// Mine!
        {"pools": [{"url": "127.0.0.1:1", "user": "a", "algorithm": "x11"}, {"url": "127.0.0.1:2", "user": "b"}]}"#;
    adit.write("rig.conf", by_hand);
    adit.run("-c rig.conf --write-config rig.conf").exits(0).logs("rig.conf.bak");
    assert_eq!(saved(&adit, "rig.conf")["pools"][0]["disabled"], true);
    // The pool of the command line is not listed again each time.
    for _ in 0..2 {
        adit.run("-c rig.conf -o 127.0.0.1:3 -u c --write-config rig.conf").exits(0);
        assert_eq!(saved(&adit, "rig.conf")["pools"].as_array().unwrap().len(), 3);
    }
    assert_eq!(fs::read_to_string(adit.path("rig.conf.bak")).unwrap(), by_hand);

    let nodes = "-o http://a:b@127.0.0.1:1 -o http://a:b@127.0.0.1:2 --coinbase-addr one --coinbase-addr two";
    adit.run(&format!("{nodes} --write-config solo.conf")).exits(0);
    let pools = saved(&adit, "solo.conf")["pools"].take();
    assert_eq!([&pools[0]["coinbase-addr"], &pools[1]["coinbase-addr"]], ["one", "two"]);

    adit.write("notes.txt", "no config");
    adit.run("-t 1 --write-config notes.txt").exits(1).logs("is not a config");
    adit.run("-o no-port -u a --write-config bad.conf").exits(2).logs("port is missing");
    assert!(!adit.path("bad.conf").exists());
    // Nothing in a config makes adit write a file.
    adit.write("sly.conf", r#"{"write-config": "written.conf"}"#);
    adit.run("-c sly.conf").exits(2).logs("no pool was given");
}

#[test]
fn the_api_saves_the_pools_as_they_are_now() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let (_process, api) = api::start(&adit, &[&pools[0]], "--backend cpu -t 1");
    assert_eq!(api::status(&api, &format!("addpool|{},other,secret", pools[1].url())), "S 55");
    assert_eq!(api::status(&api, "switchpool|1"), "S 27");
    assert_eq!(api::status(&api, "disablepool|0"), "S 48");
    assert_eq!(api::status(&api, "save|rig.conf"), "S 44");
    assert_eq!(api::status(&api, "save"), "S 44");
    assert_eq!(api::status(&api, "save|rig.conf/inside"), "E 43");
    let first = format!("127.0.0.1:{}", pools[0].port());
    let expected = json!([
        { "url": pools[1].url(), "user": "other", "pass": "secret" },
        { "url": first, "user": "worker", "pass": "hunter22", "disabled": true },
    ]);
    for name in ["rig.conf", ".cgminer/cgminer.conf"] {
        assert_eq!(saved(&adit, name)["pools"], expected);
    }
}

#[test]
fn sighup_reloads_the_config_and_a_bad_one_leaves_the_old_in_force() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    adit.write("rig.conf", &config_for(&pools[0]).to_string());
    let process = adit.start("-c rig.conf");
    let reload = |config: &str| {
        adit.write("rig.conf", config);
        process.signal(libc::SIGHUP);
    };
    let mut miner = pools[0].start("aa", 0.01);
    miner.accept_shares(1);
    for (count, bad) in (1..).zip([
        "{ broken",
        "{}",
        r#"{"url": "no-port", "user": "a"}"#,
        r#"{"threads": "many"}"#,
    ]) {
        reload(bad);
        process.await_log("the old settings stay", count);
    }
    miner.notify("2", true);
    miner.await_job("2");

    // Another pool takes no new start of the device.
    let mut config = config_for(&pools[1]);
    reload(&config.to_string());
    let mut miner = pools[1].start("bb", 0.01);
    miner.accept_shares(1);
    assert_eq!(process.count("passed the self-test"), 1);

    config["threads"] = 2.into();
    reload(&config.to_string());
    let mut miner = pools[1].start("cc", 0.01);
    miner.accept_shares(1);
    process.await_log("2 threads", 1);

    // Only a new run can find out that there is no such device.
    config["device"] = "99".into();
    reload(&config.to_string());
    process.await_log("the old settings are back", 1);
    let mut miner = pools[1].start("dd", 0.01);
    miner.accept_shares(1);
    process.stop().exits(0);
}
