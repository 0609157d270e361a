//! `adit pool`, and `--protocol-dump`.

use crate::hashes::oracle;
use crate::mock_node::{Node, Reply, Version, sha256d};
use crate::program::{Adit, PATIENCE, Process};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

const SMALL: &str = "--backend cpu -t 1 --no-tune";

fn start(adit: &Adit, flags: &str) -> (Process, String) {
    let process = adit.start(&format!("pool --listen 0 {flags}"));
    let address = process.word_after(" is at ").replace("stratum+tcp://", "");
    (process, address)
}

struct Miner {
    stream: BufReader<TcpStream>,
    extranonce1: String,
    job: Value,
}

impl Miner {
    fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream: BufReader::new(stream), extranonce1: String::new(), job: Value::Null }
    }

    fn log_in(address: &str, user: &str) -> Self {
        let mut miner = Self::connect(address);
        miner.extranonce1 = miner.call("mining.subscribe", &json!(["test/1"]))["result"][1]
            .as_str()
            .unwrap()
            .into();
        miner.call("mining.authorize", &json!([user, "pw"]));
        miner.renew_job();
        miner
    }

    fn renew_job(&mut self) {
        self.job = self.next(|message| message["method"] == "mining.notify")["params"].take();
    }

    fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut messages =
            self.stream.by_ref().lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        messages.find(is_wanted).unwrap()
    }

    fn call(&mut self, method: &str, params: &Value) -> Value {
        let line = format!("{}\n", json!({ "id": 1, "method": method, "params": params }));
        self.stream.get_mut().write_all(line.as_bytes()).unwrap();
        self.next(|message| message["id"] == 1)
    }

    /// Gives the reason for a refusal, or "accepted".
    fn submit(&mut self, [id, extranonce2, time, nonce]: [&str; 4]) -> String {
        let reply = self.call("mining.submit", &json!(["worker", id, extranonce2, time, nonce]));
        reply["error"][1].as_str().unwrap_or("accepted").into()
    }

    fn text(&self, field: usize) -> String {
        self.job[field].as_str().unwrap().into()
    }

    /// Finds a nonce of over 8 zero bits for the header that `slip` makes of the right one, and fails that.
    fn solve(&self, slip: fn(&mut [u8]), is_wrong: bool) -> String {
        let bytes = |text: String| hex::decode(text).unwrap();
        let swapped = |field| {
            Vec::from_iter(
                bytes(self.text(field)).chunks(4).flat_map(|word| word.iter().rev().copied()),
            )
        };
        let coinbase =
            bytes(format!("{}{}00000001{}", self.text(2), self.extranonce1, self.text(3)));
        let branch =
            self.job[4].as_array().unwrap().iter().map(|hash| bytes(hash.as_str().unwrap().into()));
        let root =
            branch.fold(sha256d(&coinbase), |node, sibling| sha256d(&[node, sibling].concat()));
        let is_share = |header: &[u8]| matches!(oracle(header)[30..], [..0x7f, 0]);
        let fits = |nonce: &u32| {
            let right = [
                swapped(5),
                swapped(1),
                root.clone(),
                swapped(7),
                swapped(6),
                nonce.to_le_bytes().into(),
            ]
            .concat();
            let mut hashed = right.clone();
            slip(&mut hashed);
            is_share(&hashed) && (!is_wrong || oracle(&right)[31] > 0)
        };
        format!("{:08x}", (0..).find(fits).unwrap())
    }
}

#[test]
fn it_says_exactly_why_a_share_is_wrong() {
    let adit = Adit::new();
    let (_process, address) = start(&adit, "--difficulty 0.0078125");
    let mut miner = Miner::connect(&address);
    assert!(miner.submit(["1", "", "", ""]).contains("mining.subscribe first"));
    miner.call("mining.subscribe", &json!([]));
    assert!(miner.submit(["1", "", "", ""]).contains("mining.authorize first"));
    let mut miner = Miner::log_in(&address, "worker");
    assert!(
        miner
            .next(|message| message["method"] == "client.show_message")
            .to_string()
            .contains("pays nothing")
    );

    let (id, time) = (miner.text(0), miner.text(7));
    let swapped_time = format!("{:08x}", u32::from_str_radix(&time, 16).unwrap().swap_bytes());
    for (share, why) in [
        (["no", "00000001", &time, "00000000"], "job not found"),
        ([&id, "0001", &time, "00000000"], "extranonce2 has to be 8 hex digits, but it has 4"),
        (
            [&id, "00000001", &time, "0x123456"],
            "the nonce has to be 8 hex digits, but it starts with 0x",
        ),
        ([&id, "00000001", &swapped_time, "00000000"], "the bytes of ntime are swapped"),
        ([&format!("0{id}"), "00000001", &time, "00000000"], "job not found"),
        ([&id, "00000001", "00000000", "00000000"], "ntime is out of range"),
    ] {
        let reason = miner.submit(share);
        assert!(reason.contains(why), "{reason}");
    }

    type Slip = fn(&mut [u8]);
    let slips: [(Slip, &str); 4] = [
        (|_| {}, "accepted"),
        (|header| header[76..].reverse(), "the nonce's bytes were swapped"),
        (
            |header| header[4..36].chunks_mut(4).for_each(<[u8]>::reverse),
            "the previous hash was used as it came",
        ),
        (|header| header[36..68].reverse(), "the merkle root was reversed"),
    ];
    for (slip, why) in slips {
        // About once in a hundred times, another slip fits the same share by chance.
        let mut try_once = |_| {
            let mut miner = Miner::log_in(&address, "worker");
            let (id, time, nonce) =
                (miner.text(0), miner.text(7), miner.solve(slip, why != "accepted"));
            [(); 2].map(|()| miner.submit([&id, "00000001", &time, &nonce]))
        };
        let [first, second] =
            (0..5).map(&mut try_once).find(|reasons| reasons[0].contains(why)).expect(why);
        assert_eq!(second.contains("duplicate share"), first == "accepted");
    }
}

#[test]
fn a_thousand_miners_fit_in_100_mb_and_a_hostile_one_holds_up_nobody() {
    adit_common::system::allow_open_files(8192);
    let adit = Adit::new();
    let (pool, address) = start(&adit, "--log 1");
    let crowd =
        Vec::from_iter((0..1000).map(|number| Miner::log_in(&address, &format!("idle{number}"))));
    let extranonces =
        std::collections::HashSet::<_>::from_iter(crowd.iter().map(|miner| &miner.extranonce1));
    assert_eq!(extranonces.len(), 1000);

    let mut endless = Miner::connect(&address);
    let _ = endless.stream.get_mut().write_all(&[b'a'; 100_000]);
    pool.await_log("it sent a line of over 8 KiB", 1);
    let mut deaf = Miner::log_in(&address, "deaf\u{1b}[2J\n").stream.into_inner();
    std::thread::spawn(move || {
        let requests =
            format!("{}\n", json!({ "id": "a".repeat(8000), "method": "mining.subscribe" }))
                .repeat(100);
        while deaf.write_all(requests.as_bytes()).is_ok() {}
    });
    let miners = ["first", "second"]
        .map(|user| adit.start(&format!("-o {address} -u {user} {SMALL} --shares 5")));
    for miner in miners {
        miner.wait().exits(0).prints("5 accepted, 0 rejected");
    }
    pool.await_log("(deaf[2J ) has left with 0 accepted and 0 rejected: it has stopped reading", 1);
    pool.await_log("1000 miners, ", 1);
    assert!(pool.peak_memory() < 95, "{} MiB", pool.peak_memory());
    pool.stop().exits(0).logs("it pays nothing").prints("hashrate").prints(" accepted, 0 rejected");
}

#[test]
fn the_difficulty_falls_for_an_idle_miner_unless_it_is_fixed() {
    let adit = Adit::new();
    let (_pool, address) = start(&adit, "");
    let difficulty = |miner: &mut Miner| {
        miner.next(|message| message["method"] == "mining.set_difficulty")["params"][0]
            .as_f64()
            .unwrap()
    };
    assert_eq!(difficulty(&mut Miner::log_in(&address, "idle")), 0.0625);
    let (_fixed, address) = start(&adit, "--difficulty 3");
    assert_eq!(difficulty(&mut Miner::log_in(&address, "idle")), 3.0);
}

#[test]
fn two_miners_play_bitecoin_beside_one_that_never_bids() {
    let adit = Adit::new();
    let (pool, address) = start(&adit, "--bitecoin --round-seconds 1");
    let mut silent = TcpStream::connect(&address).unwrap();
    let greeting = [
        &[0, 0, 0, 0, 0, 0, 0, 29, 0, 0, 0, 2, 0, 0, 0, 7][..],
        &[0, 0, 0, 1, b's', 0, 0, 0, 0, 0, 0, 0, 7],
    ];
    silent.write_all(&greeting.concat()).unwrap();
    pool.await_log("has joined as s", 1);
    let play =
        |name: &str| adit.start(&format!("--bitecoin -o {address} -u {name} --backend cpu -t 1"));
    let _players = ["ann", "ben"].map(play);
    pool.await_log(": 2 bids. ", 2);
    // Its own round has ended without it, and so has no line.
    assert!(!pool.has_logged("Round 1:"));
    play("ann").await_log("another player has the name ann", 1);
    pool.stop().exits(0).prints("\nann ").prints("\nben ").prints(" and 0 wrong");
}

#[test]
fn the_protocol_dump_shows_both_directions_and_no_password() {
    let adit = Adit::new();
    let (pool, address) = start(&adit, "-P --difficulty 0.001");
    let login = r#""method":"mining.authorize","params":["worker","***"]"#;
    for password in ["q7", "hun\"ter22"] {
        let ended = adit
            .run(&format!("-o {address} -u worker -p {password} -P {SMALL} --shares 1"))
            .exits(0);
        ended.logs(login).logs(&format!("From {address}: {{")).never_logs("q7").never_logs("ter22");
    }
    let mut other = Miner::connect(&address);
    other.stream.get_mut().write_all(b"Authorization: Basic ter22\n").unwrap();
    other.call("login", &json!({ "pass": "ter22" }));
    pool.stop().exits(0).logs(login).logs("mining.notify").never_logs("q7").never_logs("ter22");

    let node = Node::new(Version::V0_21);
    let echo = || Reply::Error(-1, "hunter22 is a poor password".into());
    node.set_fault(move |method, _| (method == "getbestblockhash").then(echo));
    let process = adit.start(&format!("{} --protocol-dump --block-interval 1000", node.flags()));
    process.await_log("*** is a poor password", 1);
    process.await_log("was accepted", 1);
    let ended = process.stop().exits(0);
    ended
        .logs(r#""method":"submitblock""#)
        .logs(r#"(HTTP 200): {"result":{"version""#)
        .never_logs("hunter22");
}
