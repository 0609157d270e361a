//! The server behind the page: who may use it, and what its actions do. `tests/browser` drives the page itself.

use crate::api::{self, ask};
use crate::mock_node::{Node, Version};
use crate::mock_pool::Pool;
use crate::program::{Adit, Process, eventually, has_backend};
use crate::saved_configs::saved;
use serde_json::{Value, json};
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

const SMALL: &str = "--backend cpu -t 1 --no-tune";

struct Page {
    address: String,
    token: String,
}

fn start(adit: &Adit, flags: &str) -> (Process, Page) {
    let process = adit.start(&format!("{flags} --web 0"));
    let page = Page::of(&process);
    (process, page)
}

impl Page {
    fn of(process: &Process) -> Self {
        let link = process.word_after("Serving the page on http://");
        let (address, token) = link.split_once("/#token=").unwrap();
        Self { address: address.into(), token: token.into() }
    }

    /// `head` is the request line and any headers but Host. The reply is its status and all its text.
    fn send(&self, host: &str, head: &str, body: &str) -> (u16, String) {
        let length = body.len();
        let reply = ask(
            &self.address,
            &format!("{head}\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n{body}"),
        );
        (reply[9..12].parse().unwrap(), reply)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(&self.address, &format!("GET {path} HTTP/1.1"), "")
    }

    fn post(&self, headers: &str, body: &str) -> (u16, String) {
        self.send(&self.address, &format!("POST /api/control HTTP/1.1{headers}"), body)
    }

    fn bearer(&self) -> String {
        format!("\r\nAuthorization: Bearer {}", self.token)
    }

    /// Gives the mistake, or `{}`.
    fn try_to(&self, action: &Value) -> Value {
        body(&self.post(&self.bearer(), &action.to_string()).1)
    }

    #[track_caller]
    fn act(&self, action: &Value) {
        assert_eq!(self.try_to(action), json!({}));
    }

    #[track_caller]
    fn press(&self, button: &str) {
        self.act(&json!({ "action": button }));
    }

    fn status(&self) -> Value {
        body(&self.get("/api/status").1)
    }

    fn await_status(&self, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(
            || format!("another status than {}", self.status()),
            || Some(self.status()).filter(&holds),
        )
    }

    fn await_sentence(&self, part: &str) -> Value {
        self.await_status(|status| status["sentence"].as_str().unwrap().contains(part))
    }
}

fn body(reply: &str) -> Value {
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn control_takes_the_token_and_nothing_gives_away_a_secret() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let backups = "-o other:hunter33@127.0.0.1:1 -o broken:hunter44@no-port";
    let (process, page) = start(&adit, &format!("{} {backups} {SMALL} -D", pool.flags()));
    assert!(page.address.starts_with("127.0.0.1:") && page.token.len() == 32);
    let mut miner = pool.start("aa", 0.01);
    miner.call("client.show_message", &json!(["your password is hunter22"]));
    miner.accept_shares(1);
    process.await_log("your password is", 1);
    let status = page.await_sentence("Mining on 127.0.0.1").to_string();
    assert!(
        status.contains("your password is")
            && !status.contains("hunter")
            && !status.contains(&page.token)
    );
    assert_eq!(page.get("/healthz").0, 200);

    let stop = r#"{"action":"stop"}"#;
    for headers in ["", "\r\nAuthorization: Bearer ", &format!("{}0", page.bearer())] {
        assert_eq!(page.post(headers, stop).0, 401);
    }
    for origin in ["http://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(page.post(&format!("{}\r\nOrigin: {origin}", page.bearer()), stop).0, 403);
    }
    for path in ["/", "/api/status", "/healthz"] {
        assert_eq!(page.send("other.example", &format!("GET {path} HTTP/1.1"), "").0, 403);
    }
    let mistyped = r#"{"action":"add_pool","password":22446688}"#;
    assert!(
        matches!(page.post(&page.bearer(), mistyped), (400, reply) if !reply.contains("22446688"))
    );
    assert_eq!(page.get("/api/control").0, 405);
    assert_eq!(page.get("/../Cargo.toml").0, 404);
    assert!(
        page.get("/").1.contains("content-security-policy: default-src 'none'; script-src 'self';")
    );
    assert_eq!(page.status()["task"], "mine");

    assert_ne!(start(&adit, SMALL).1.token, page.token);
    adit.write("token", "\u{feff}0123456789abcdef0123\r\n");
    assert_eq!(
        start(&adit, &format!("{SMALL} --web-token-file token")).1.token,
        "0123456789abcdef0123"
    );
    adit.write("token", "short");
    adit.run("--web 0 --web-token-file token").exits(1).logs("at least 20");
}

#[test]
fn a_request_is_limited_and_idle_clients_make_way() {
    let adit = Adit::new();
    let (_process, page) = start(&adit, SMALL);
    let huge = format!(
        "POST /api/control HTTP/1.1\r\nHost: {}\r\nContent-Length: 99999\r\n\r\n",
        page.address
    );
    assert!(ask(&page.address, &huge).starts_with("HTTP/1.1 413"));
    let long_head = |bytes| {
        format!("GET / HTTP/1.1\r\nHost: {}\r\nA: {}\r\n\r\n", page.address, "a".repeat(bytes))
    };
    assert!(ask(&page.address, &long_head(9_999)).starts_with("HTTP/1.1 200"));
    assert!(!ask(&page.address, &long_head(99_999)).starts_with("HTTP/1.1 200"));

    let idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&page.address).unwrap()).collect();
    assert_eq!(page.get("/healthz").0, 503);
    // The oldest are dropped to make room, and the rest when their time is up.
    for mut stream in idle {
        stream.set_read_timeout(Some(crate::program::PATIENCE)).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn it_starts_pauses_and_stops_only_when_told_and_keeps_what_is_saved() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (process, page) = start(&adit, SMALL);
    assert!(
        page.try_to(&json!({ "action": "start" }))["error"]
            .as_str()
            .unwrap()
            .contains("Add a pool")
    );
    page.act(&json!({ "action": "add_pool", "url": pool.url(), "user": "worker ", "password": "hunter22" }));
    page.press("save");
    process.stop().exits(0);
    let pools = json!([{ "url": pool.url(), "user": "worker", "pass": "hunter22" }]);
    assert_eq!(saved(&adit, ".config/adit/adit.conf")["pools"], pools);

    let (process, page) = start(&adit, "");
    assert_eq!(page.await_status(|status| status["devices"] != json!([]))["task"], "idle");
    assert!(!pool.was_called() && page.get("/healthz").0 == 503);
    page.press("start");
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(2);
    page.press("pause");
    page.await_status(|status| status["state"] == "paused" && status["hashes_per_second"] == 0.0);
    assert_eq!(page.get("/healthz").0, 503);
    page.press("start");
    miner.notify("2", true);
    miner.await_job("2");
    page.press("stop");
    while miner.receive().is_some() {}
    assert_eq!(page.status()["state"], "idle");

    // A pool that refuses the login ends the run, and not the program.
    page.press("start");
    let mut miner = pool.accept();
    miner.subscribe("bb");
    miner.answer("mining.authorize", &json!(false));
    assert_eq!(page.await_sentence("Mining has stopped.")["state"], "failed");
    let id = page.status()["pools"][0]["id"].take();
    page.act(&json!({ "action": "edit_pool", "id": id, "url": pool.url(), "user": "worker", "pass": "right" }));
    assert_eq!(page.status()["sentence"], "Not mining until you press Start.");
    process.stop().exits(0).prints("Mined for");
}

#[test]
fn pools_change_within_the_run_and_a_password_never_follows_to_another_host() {
    let (pools, adit) = ([Pool::new(), Pool::new(), Pool::new()], Adit::new());
    let (process, page) = start(&adit, &format!("{} {SMALL}", pools[0].flags()));
    let mut first = pools[0].start("aa", 0.01);
    first.accept_shares(1);
    let id = |place: usize| page.status()["pools"][place]["id"].take();
    page.act(&json!({ "action": "add_pool", "url": pools[1].url(), "user": "worker" }));
    let mut second = pools[1].start("bb", 0.01);
    page.act(&json!({ "action": "move_pool", "id": id(1), "place": 0 }));
    second.accept_shares(1);

    let edit = |url: &str| {
        page.try_to(&json!({ "action": "edit_pool", "id": id(1), "url": url, "user": "worker" }))
    };
    for (url, field) in [
        ("", "url"),
        ("127.0.0.1", "url"),
        ("http://127.0.0.1:1", "payout"),
        ("127.0.0.2:1", "password"),
    ] {
        assert_eq!(edit(url)["field"], field, "{url}");
    }
    assert_eq!(edit(&pools[2].url()), json!({}));
    while first.receive().is_some() {}
    let mut third = pools[2].accept();
    third.subscribe("cc");
    assert_eq!(third.answer("mining.authorize", &json!(true)), json!(["worker", "hunter22"]));
    third.set_difficulty(0.01);
    third.notify("1", true);
    let gone = id(0);
    page.act(&json!({ "action": "remove_pool", "id": gone }));
    third.accept_shares(1);
    assert!(page.try_to(&json!({ "action": "remove_pool", "id": gone }))["error"].is_string());
    assert_eq!(process.count("passed the self-test"), 1);
    page.act(&json!({ "action": "remove_pool", "id": id(0) }));
    while third.receive().is_some() {}
    page.await_sentence("there is no pool yet");
}

#[test]
fn a_block_that_waits_outlasts_a_stop_and_is_sent_after_the_next_start() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    node.set_fault(|method, _| (method == "submitblock").then_some(crate::mock_node::Reply::Stall));
    // Rivals of the block may wait too, and none of them must make it stale.
    node.state().advances = false;
    let (_process, page) = start(&adit, &format!("{SMALL} --block-dir blocks"));
    page.act(&json!({ "action": "add_pool", "url": node.url(), "user": "miner", "password": "hunter22", "payout": "first" }));
    page.press("start");
    let block = node.first_block();
    page.press("stop");
    page.await_status(|status| status["waiting_blocks"].as_u64().unwrap() > 0);
    node.mend();
    page.press("start");
    node.await_accepted(&block);
}

#[test]
fn a_nodes_cookie_and_address_go_to_nothing_that_is_typed_later() {
    let (node, pool, adit) = (Node::new(Version::V0_21), Pool::new(), Adit::new());
    adit.write("cookie", "miner:hunter22");
    let flags = format!("-o {} --coinbase-addr first --cookie-file cookie {SMALL}", node.url());
    let (_process, page) = start(&adit, &flags);
    page.act(&json!({ "action": "add_pool", "url": format!("127.0.0.1:{}", pool.port()), "user": "worker" }));
    let _miner = pool.start("aa", 0.01);
    page.press("stop");
    let saved_node = || {
        page.press("save");
        let mut config = saved(&adit, ".config/adit/adit.conf");
        assert!(config["cookie-file"].is_null() && config["pools"][1]["coinbase-addr"].is_null());
        config["pools"][0].take()
    };
    assert!(saved_node()["cookie-file"].is_string());

    let id = page.status()["pools"][0]["id"].take();
    let mut edit = json!({ "action": "edit_pool", "id": id, "url": "http://127.0.0.2:1", "user": "a", "payout": "first" });
    assert_eq!(page.try_to(&edit)["field"], "password");
    edit["password"] = "other".into();
    page.act(&edit);
    assert!(saved_node()["cookie-file"].is_null());
}

#[test]
fn saving_loses_no_config_and_sighup_reads_the_saved_one() {
    let (adit, own) = (Adit::new(), ".config/adit/adit.conf");
    let cgminers = r#"{"url": "127.0.0.1:1", "user": "first", "gpu-fan": "80"}"#;
    adit.write(".cgminer/cgminer.conf", cgminers);
    let (_process, page) = start(&adit, SMALL);
    page.press("save");
    assert_eq!(fs::read_to_string(adit.path(".cgminer/cgminer.conf")).unwrap(), cgminers);
    for user in ["second", "third"] {
        let (_process, page) = start(&adit, &format!("{SMALL} -o 127.0.0.1:1 -u {user}"));
        page.press("save");
        page.press("save");
    }
    let users = [".bak", ".2.bak", ""]
        .map(|end| saved(&adit, &format!("{own}{end}"))["pools"][0]["user"].take());
    assert_eq!(users, ["first", "second", "third"]);

    let adit = Adit::new();
    let (process, page) = start(&adit, SMALL);
    page.press("save");
    adit.write(own, cgminers);
    process.signal(libc::SIGHUP);
    assert_eq!(page.await_status(|status| status["pools"][0]["user"] == "first")["task"], "idle");
}

#[test]
fn a_change_keeps_a_piped_password_a_disabled_pool_and_a_pause() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let flags = format!("-o {} -u a -o {} -u b", pools[0].url(), pools[1].url());
    adit.write("rig.conf", r#"{"threads": 1}"#);
    let api = "--api-listen --api-port 0 --api-allow W:127.0.0.1";
    let flags =
        format!("{flags} --backend cpu --no-tune -c rig.conf --pass-file /dev/stdin {api} --web 0");
    let (password, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"hunter22\n").unwrap();
    drop(writer);
    let process = adit.start_with(&flags, |command| _ = command.stdin(password));
    let page = Page::of(&process);
    let api = process.word_after("the API on ");
    let _miners = [pools[0].start("aa", 0.01), pools[1].start("bb", 0.01)];
    assert_eq!(api::status(&api, "disablepool|1"), "S 48");
    page.act(&json!({ "action": "set_limits", "temp_target": "", "temp_cutoff": "199", "min_charge": "", "pause_on_battery": false }));
    assert_eq!(api::status(&api, "enablepool|1"), "S 47");
    assert_eq!(api::status(&api, "gpudisable|0"), "I 12");

    let id = page.status()["pools"][0]["id"].take();
    adit.write("rig.conf", r#"{"threads": 2}"#);
    process.signal(libc::SIGHUP);
    process.await_log("which changes --allow-battery, --temp-cutoff, --threads", 1);
    assert!(process.has_logged("had not been saved") && page.status()["pools"][0]["id"] == id);
    let mut miner = pools[0].accept();
    miner.subscribe("cc");
    assert_eq!(miner.answer("mining.authorize", &json!(true)), json!(["a", "hunter22"]));
    assert_eq!(page.status()["state"], "paused");
}

#[test]
fn the_token_is_kept_from_a_log_file_that_others_can_read() {
    let adit = Adit::new();
    adit.write("open.log", "");
    fs::set_permissions(adit.path("open.log"), fs::Permissions::from_mode(0o644)).unwrap();
    for (name, has_token) in [("new.log", true), ("open.log", false)] {
        let (process, page) = start(&adit, &format!("{SMALL} --log-file {name}"));
        process.stop().exits(0);
        assert_eq!(fs::read_to_string(adit.path(name)).unwrap().contains(&page.token), has_token);
    }
}

#[test]
fn limits_and_devices_are_set_from_the_page() {
    let (pool, adit) = (Pool::new(), Adit::new());
    adit.write("sys/class/thermal/thermal_zone0/type", "cpu-0");
    adit.write("sys/class/thermal/thermal_zone0/temp", "75000");
    let root = adit.path("");
    let adit = adit.with("ADIT_SYSTEM_ROOT", root);
    let (_process, page) = start(&adit, &format!("{} -t 1 --no-tune", pool.flags()));
    let mut miner = pool.start("aa", 0.01);
    let limit = |cutoff: &str| {
        page.try_to(&json!({ "action": "set_limits", "temp_target": "", "temp_cutoff": cutoff, "min_charge": "", "pause_on_battery": false }))
    };
    assert_eq!(limit("hot")["field"], "temp_cutoff");
    for (typed, taken) in [("99,5", "99.5"), ("90,95", "90,95"), ("70 °C", "70")] {
        assert_eq!(limit(typed), json!({}));
        assert_eq!(page.status()["limits"]["temp_cutoff"], taken);
    }
    page.await_sentence("Paused, because it is too hot");
    page.await_status(|status| {
        status["history"]["day"]["points"].as_array().unwrap().iter().any(|point| point[2] == 75.0)
    });
    assert_eq!(limit(""), json!({}));
    miner.notify("2", true);
    miner.await_job("2");

    let cpu = page.await_status(|status| status["devices"] != json!([]))["devices"]
        .as_array()
        .unwrap()
        .len()
        - 1;
    let turn = |number: usize, is_on: bool| {
        page.try_to(&json!({ "action": "set_device", "number": number, "is_on": is_on }))
    };
    assert!(turn(cpu, false)["error"].is_string() && turn(99, true)["error"].is_string());
    if has_backend("vulkan") {
        page.press("pause");
        assert_eq!([turn(0, true), turn(cpu, false)], [json!({}), json!({})]);
        let status = page.await_status(|status| status["devices"][0]["state"] == "paused");
        assert_eq!(status["devices"][cpu]["state"], "off");
    }
}

#[test]
fn a_tool_takes_the_devices_for_a_while_and_leaves_a_report() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (_process, page) = start(&adit, &format!("{} {SMALL} --isa scalar", pool.flags()));
    for (tool, part) in [("bench", "H/s"), ("compare", "agree")] {
        let mut miner = pool.start("aa", 0.001);
        miner.accept_shares(1);
        page.act(&json!({ "action": "run", "tool": tool }));
        while miner.receive().is_some() {}
        let report =
            page.await_status(|status| !status["report"]["has_passed"].is_null())["report"].take();
        assert!(
            report["has_passed"] == true && report["text"].as_str().unwrap().contains(part),
            "{report}"
        );
    }
    // Mining goes on after a tool, but not after Stop.
    drop(pool.start("aa", 0.001));
    page.act(&json!({ "action": "run", "tool": "demo" }));
    page.await_sentence("the practice pool");
    assert_eq!(page.get("/healthz").0, 503);
    page.press("stop");
    assert_eq!(page.status()["task"], "idle");
}

#[test]
fn the_page_shows_a_game_of_bitecoin() {
    let adit = Adit::new();
    let (process, page) = start(&adit, "demo --bitecoin -G -t 1 --rounds 9999 --round-seconds 1");
    let status = page.await_status(|status| status["shares"]["best"].as_f64() > Some(0.0));
    assert_eq!(status["algorithm"], "bitecoin");
    page.await_sentence("Mining on the practice exchange");
    process.stop().exits(0).prints("0 wrong");
}
