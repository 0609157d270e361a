//! Mining on a pool that others wrote: foundation-stratum, in front of litecoind in regtest.

use crate::program::{Adit, has_backend, has_tool};
use adit_testing::has;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

#[test]
fn it_accepts_every_share_of_every_back_end() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/third_party_pool");
    if !has("foundation-stratum", folder.join("node_modules").exists()) || !has_tool("litecoind") {
        return;
    }
    let (adit, data) = (Adit::new(), tempfile::tempdir().unwrap());
    let mut command = Command::new("node");
    command.arg(folder.join("pool.js")).arg(data.path()).arg("0.005");
    let mut pool = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(pool.stdout.take().unwrap()).lines();
    let mut lines = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let address = format!("127.0.0.1:{}", lines.next().expect("the pool did not start")["port"]);

    submit_a_guess(&address);
    let verdict = lines.by_ref().take(8).find(|share| share["verdict"] != "valid").unwrap();
    assert!(verdict["error"].as_str().unwrap().starts_with("low difficulty"), "{verdict}");

    let backends: Vec<_> =
        ["cpu", "vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)).collect();
    for backend in &backends {
        let flags =
            format!("--scrypt -o stratum+tcp://{address} -u {backend} -p x --backend {backend}");
        adit.run(&format!("{flags} --shares 25"))
            .exits(0)
            .prints("25 accepted, 0 rejected, 0 stale");
    }
    adit.run(&format!("--scrypt -o {address} -u cpu -p wrong --backend cpu"))
        .exits(1)
        .logs("wrong user name or password");

    drop(pool.stdin.take());
    let shares: Vec<_> = lines.collect();
    pool.wait().unwrap();
    assert!(shares.iter().all(|share| share["verdict"] == "valid"), "{shares:?}");
    for backend in backends {
        assert!(shares.iter().filter(|share| share["user"] == backend).count() >= 25);
    }
}

/// Shows that the pool can say no.
fn submit_a_guess(address: &str) {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut messages = serde_json::Deserializer::from_reader(stream.try_clone().unwrap())
        .into_iter::<Value>()
        .map(Result::unwrap);
    let mut ask = |method, params| {
        writeln!(stream, "{}", json!({ "id": 1, "method": method, "params": params })).unwrap()
    };
    ask("mining.subscribe", json!([]));
    let job =
        messages.find(|message| message["method"] == "mining.notify").unwrap()["params"].take();
    ask("mining.authorize", json!(["guess", "x"]));
    messages.find(|message| message["result"] == true).unwrap();
    // One guess in 300 is a share, so a few are ready.
    for nonce in 0..8 {
        ask("mining.submit", json!(["guess", job[0], "00000000", job[7], format!("{nonce:08x}")]));
        if messages.find(|message| message["id"] == 1).unwrap()["result"] != true {
            return;
        }
    }
}
