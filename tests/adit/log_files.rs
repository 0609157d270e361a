//! `--log-file`, `--sharelog` and `--cpu-priority`.

use crate::hashes::oracle;
use crate::mock_pool::Pool;
use crate::program::{Adit, has_backend};
use serde_json::json;
use std::fs;

const SMALL: &str = "--backend cpu -t 1 --no-tune";

#[test]
fn the_log_file_keeps_within_its_size_even_when_the_terminal_is_silent() {
    let adit = Adit::new();
    let flags =
        "--difficulty 0.001 --shares 100 --real-quiet --log-file rig.log --log-file-size 2K";
    assert_eq!(adit.run(&format!("demo {SMALL} {flags}")).exits(0).log, "");
    for name in ["rig.log", "rig.log.1"] {
        let log = fs::read_to_string(adit.path(name)).unwrap();
        assert!(log.len() <= 2048 && log.starts_with('[') && log.ends_with('\n'), "{log}");
    }
    assert!(fs::read_to_string(adit.path("rig.log.1")).unwrap().contains("Accepted"));

    adit.run("demo -d 99 --log-file failed.log").exits(2);
    assert!(fs::read_to_string(adit.path("failed.log")).unwrap().contains("there is no device 99"));
}

#[test]
fn capital_l_is_ccminers_lookup_gap_or_bfgminers_log_file() {
    let adit = Adit::new();
    for flags in ["-L 2", "-L2,4", "-L apart.log", "-Ljoined.log", "-L"] {
        adit.run(&format!("devices --backend cpu {flags}")).exits(0);
    }
    let exists = ["2", "2,4", "apart.log", "joined.log"].map(|name| adit.path(name).exists());
    assert_eq!(exists, [false, false, true, true]);
}

#[test]
fn a_log_file_that_cannot_be_written_is_an_error_only_on_the_command_line() {
    let (pool, adit) = (Pool::new(), Adit::new());
    adit.run("demo --log-file missing/rig.log")
        .exits(2)
        .logs("cannot open the log file missing/rig.log");
    adit.write(
        "rig.conf",
        r#"{"log-file": "missing/rig.log", "sharelog": "/dev/full", "cpu-priority": 9}"#,
    );
    let process = adit.start(&format!("{} {SMALL} -c rig.conf --shares 3", pool.flags()));
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(3);
    let ended = process
        .wait()
        .exits(0)
        .logs("cannot open the log file")
        .logs("--cpu-priority 9 is ignored");
    assert_eq!(ended.log.matches("cannot write to /dev/full").count(), 1);
}

#[test]
fn the_share_log_has_cgminers_columns_and_byte_orders() {
    let (pool, adit) = (Pool::new(), Adit::new());
    adit.write("shares.csv", "earlier\n");
    let process = adit.start(&format!("{} {SMALL} --shares 1 --sharelog shares.csv", pool.flags()));
    let mut miner = pool.start("aa", 1.0 / 256.0);
    miner.refuse(&json!([23, "low, \"difficulty\"\nand a great deal more", null]));
    miner.accept_shares(1);
    process.wait().exits(0);

    let log = fs::read_to_string(adit.path("shares.csv")).unwrap();
    let lines = Vec::from_iter(log.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!(lines[0], ["earlier"]);
    assert!(lines[1][1].starts_with("reject:low") && lines[1][1].len() <= 35, "{log}");
    assert_eq!((lines.len(), lines[2][1]), (3, "accept"));
    for line in &lines[1..] {
        let [time, _, target, url, device, _, hash, data] = line[..] else { panic!("{log}") };
        assert!(time.parse::<u64>().unwrap() > 1_700_000_000);
        assert_eq!(
            [target, url, device],
            [&format!("{}ffff00", "00".repeat(29)), &pool.url(), "CPU0"]
        );
        assert_eq!(&data[160..], format!("00000080{}80020000", "0".repeat(80)));
        let mut header = hex::decode(&data[..160]).unwrap();
        header.chunks_mut(4).for_each(<[u8]>::reverse);
        assert_eq!(hash, hex::encode(oracle(&header)));
    }
}

#[test]
fn the_priority_holds_for_every_thread_and_worker() {
    let adit = Adit::new();
    let backends = if has_backend("vulkan") { "cpu,vulkan" } else { "cpu" };
    let process = adit.start(&format!(
        "demo --backend {backends} -t 1 --no-tune --seconds 1000 --cpu-priority 0"
    ));
    process.await_log("passed the self-test", backends.split(',').count());
    for id in process.workers().into_iter().chain([process.id()]) {
        for thread in fs::read_dir(format!("/proc/{id}/task")).unwrap() {
            let Ok(stat) = fs::read_to_string(thread.unwrap().path().join("stat")) else {
                continue;
            };
            assert_eq!(stat.rsplit_once(") ").unwrap().1.split(' ').nth(16), Some("19"), "{stat}");
        }
    }
}
