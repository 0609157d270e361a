//! What someone who runs a rig uses: several pools, a config file, the API and the metrics.

use crate::mock_pool::Pool;
use crate::program::{Adit, eventually};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;

const SMALL: &str = "--backend cpu -t 1";

fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    // The server hangs up on some requests.
    let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer));
    answer.trim_end_matches('\0').into()
}

#[test]
fn a_pool_that_closes_is_left_and_the_primary_is_returned_to() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let flags = format!("{} {} {SMALL} --failover-switch-delay 0", first.flags(), second.flags());
    let process = adit.start(&flags);
    let (mut primary, mut backup) = (first.start("aa", 0.02), second.start("bb", 0.02));
    primary.accept_shares(2);
    drop(primary);
    backup.notify("2", true);
    backup.await_job("2");
    first.start("cc", 0.02).accept_shares(2);
    process.stop().exits(0);
}

#[test]
fn a_pool_that_falls_silent_is_left() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let process = adit.start(&format!("{} {} {SMALL} --timeout 10", first.flags(), second.flags()));
    let (_silent, mut backup) = (first.start("aa", 1e9), second.start("bb", 1e9));
    let keep_talking = || {
        backup.notify("1", false);
        process.has_logged("the pool was silent for 10 s").then_some(())
    };
    eventually(|| "the end of the silent connection".into(), keep_talking);
    backup.set_difficulty(0.02);
    backup.notify("2", true);
    backup.await_job("2");
    process.stop().exits(0);
}

#[test]
fn load_balance_mines_on_both_pools() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let process =
        adit.start(&format!("{} {} {SMALL} --load-balance", first.flags(), second.flags()));
    let mut miners = [first.start("aa", 0.01), second.start("bb", 0.01)];
    (0..6).for_each(|turn| miners[turn % 2].accept_shares(1));
    process.stop().exits(0);
}

#[test]
fn a_redirect_to_another_host_needs_the_users_leave() {
    for flag in ["", "--allow-redirect"] {
        let (pool, other, adit) = (Pool::new(), Pool::new(), Adit::new());
        let process = adit.start(&format!("{} {SMALL} {flag}", pool.flags()));
        let mut miner = pool.start("aa", 0.01);
        miner.call("client.reconnect", &json!(["localhost", other.port(), 0]));
        if flag.is_empty() {
            process.await_log("refused to move to another host", 1);
            miner.accept_shares(2);
            miner.call("client.reconnect", &json!(["127.0.0.1", other.port(), 0]));
        }
        let mut moved = other.start("bb", 0.01);
        moved.accept_shares(2);
        process.stop().exits(0);
    }
}

#[test]
fn a_new_extranonce_holds_from_the_next_job() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} {SMALL}", pool.flags()));
    // No share can come under the first.
    let mut miner = pool.start("aa", 1e9);
    process.await_log("Difficulty", 1);
    miner.set_extranonce("bbbb");
    miner.set_difficulty(0.01);
    miner.notify("2", true);
    miner.accept_shares(3);
    process.stop().exits(0);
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
fn the_api_reads_by_default_and_controls_only_when_opened() {
    for (flag, status) in [("", "STATUS=E"), ("--api-allow W:127.0.0.1", "STATUS=S")] {
        let (pool, adit) = (Pool::new(), Adit::new());
        let servers = "--api-listen --api-port 0 --metrics 0";
        let process = adit.start(&format!("{} {SMALL} {servers} {flag}", pool.flags()));
        let [api, metrics] = ["the API on ", "metrics on "].map(|text| process.word_after(text));
        assert!(api.starts_with("127.0.0.1:") && metrics.starts_with("127.0.0.1:"));
        let mut miner = pool.start("aa", 0.01);
        miner.accept_shares(3);
        process.await_log("Accepted", 3);

        let summary: Value = serde_json::from_str(&ask(&api, r#"{"command":"summary"}"#)).unwrap();
        assert_eq!(summary["SUMMARY"][0]["Accepted"], 3);
        assert!(summary["SUMMARY"][0]["KHS av"].as_f64().unwrap() > 0.0);
        let pools = ask(&api, "pools");
        assert!(pools.contains("User=worker") && !pools.contains("hunter22"), "{pools}");
        assert_eq!(ask(&api, &format!("{{\"command\":\"{}", "x".repeat(9000))), "");
        assert!(ask(&api, "switchpool|0").starts_with(status));
        assert!(ask(&metrics, "GET /metrics HTTP/1.1\r\n\r\n").contains("# TYPE adit_"));
        if flag.is_empty() {
            process.stop().exits(0);
        } else {
            ask(&api, "quit");
            process.wait().exits(0);
        }
    }
}

#[test]
fn the_completions_and_the_manual_page_have_the_flags() {
    let adit = Adit::new();
    adit.run("completions bash").exits(0).prints("--lookup-gap");
    adit.run("man").exits(0).prints(r"\-\-coinbase\-addr");
}
