//! A pool that each test scripts. It checks shares with the `scrypt` crate.

use crate::hashes::oracle;
use crate::program::{PATIENCE, eventually};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

pub struct Pool(TcpListener);

impl Pool {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// The flags that mine here.
    pub fn flags(&self) -> String {
        format!("--scrypt -o 127.0.0.1:{} -u worker -p hunter22", self.port())
    }

    pub fn url(&self) -> String {
        format!("stratum+tcp://127.0.0.1:{}", self.port())
    }

    /// Whether a connection is waiting.
    pub fn was_called(&self) -> bool {
        self.0.accept().is_ok()
    }

    pub fn accept(&self) -> Miner {
        let (stream, _) = eventually(|| "a connection".into(), || self.0.accept().ok());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Miner {
            stream: BufReader::new(stream),
            extranonce1: String::new(),
            difficulty: 1.0,
            coinbase_end: "",
            seen: HashSet::new(),
        }
    }

    /// Lets a miner in, and gives it the job `1` at `difficulty`.
    pub fn start(&self, extranonce1: &str, difficulty: f64) -> Miner {
        let mut miner = self.accept();
        miner.subscribe(extranonce1);
        miner.answer("mining.authorize", &json!(true));
        miner.set_difficulty(difficulty);
        miner.notify("1", true);
        miner
    }
}

/// The pool's end of one connection.
pub struct Miner {
    stream: BufReader<TcpStream>,
    extranonce1: String,
    difficulty: f64,
    /// The end of each job's coinbase, in hex.
    pub coinbase_end: &'static str,
    seen: HashSet<Vec<u8>>,
}

impl Miner {
    /// It may fail, because the miner hangs up on some of what the tests send.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        let _ = self.stream.get_mut().write_all(bytes);
    }

    pub fn send(&mut self, message: &Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    pub fn call(&mut self, method: &str, params: &Value) {
        self.send(&json!({ "id": null, "method": method, "params": params }));
    }

    /// The next message, unless the miner has left.
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.stream.read_line(&mut line).ok()?;
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    /// Takes a request for `method`, answers it with `result`, and gives its parameters.
    pub fn answer(&mut self, method: &str, result: &Value) -> Value {
        let mut request = self.receive().expect("the miner left");
        assert_eq!(request["method"], method);
        self.send(&json!({ "id": request["id"], "result": result, "error": null }));
        request["params"].take()
    }

    pub fn subscribe(&mut self, extranonce1: &str) -> Value {
        self.extranonce1 = extranonce1.into();
        self.answer("mining.subscribe", &json!([[], extranonce1, 4]))
    }

    /// Lets the miner in under a subscription `id`, and gives the id that it asked to resume.
    pub fn log_in_as(&mut self, id: &str, extranonce1: &str) -> Value {
        self.extranonce1 = extranonce1.into();
        let result = json!([[["mining.notify", id]], extranonce1, 4]);
        let resumed_id = self.answer("mining.subscribe", &result)[1].clone();
        self.answer("mining.authorize", &json!(true));
        resumed_id
    }

    /// Answers the next request with `error`.
    pub fn refuse(&mut self, error: &Value) {
        let id = self.receive().expect("the miner left")["id"].take();
        self.send(&json!({ "id": id, "result": null, "error": error }));
    }

    /// Waits until the miner has read all that was sent, and accepts the shares before that unseen.
    pub fn sync(&mut self) {
        self.send(&json!({ "id": "sync", "method": "mining.ping" }));
        while let Some(message) = self.receive().filter(|message| message["id"] != "sync") {
            self.send(&json!({ "id": message["id"], "result": true }));
        }
    }

    pub fn set_extranonce(&mut self, extranonce1: &str) {
        self.extranonce1 = extranonce1.into();
        self.call("mining.set_extranonce", &json!([extranonce1, 4]));
    }

    pub fn set_difficulty(&mut self, difficulty: f64) {
        self.difficulty = difficulty;
        self.call("mining.set_difficulty", &json!([difficulty]));
    }

    /// A job's id is a number, and is also its coinbase.
    pub fn notify(&mut self, id: &str, clean: bool) {
        let params = json!([
            id,
            "01020304".repeat(8),
            format!("{id:0>8}"),
            self.coinbase_end,
            [],
            "20000000",
            "1a010ccd",
            "52c7b81a",
            clean
        ]);
        self.call("mining.notify", &params);
    }

    /// Accepts the next share and gives its job's id. Panics if it is wrong or was sent before.
    pub fn accept_share(&mut self) -> String {
        let params = self.answer("mining.submit", &json!(true));
        let [user, id, extranonce2, time, nonce] =
            [0, 1, 2, 3, 4].map(|i| params[i].as_str().unwrap());
        assert_eq!((user, extranonce2.len(), time, nonce.len()), ("worker", 8, "52c7b81a", 8));

        let coinbase =
            hex::decode(format!("{id:0>8}{}{extranonce2}{}", self.extranonce1, self.coinbase_end))
                .unwrap();
        let root = hex::encode(Sha256::digest(Sha256::digest(coinbase)));
        let nonce = u32::from_str_radix(nonce, 16).unwrap().swap_bytes();
        let header = format!("00000020{}{root}1ab8c752cd0c011a{nonce:08x}", "04030201".repeat(8));
        let header = hex::decode(header).unwrap();
        let top = u128::from_le_bytes(oracle(&header)[16..].try_into().unwrap());
        assert!(
            top as f64 * self.difficulty <= 65535.0 * 2_f64.powi(96),
            "a share misses the target"
        );
        assert!(self.seen.insert(header), "a share came twice");
        id.into()
    }

    pub fn accept_shares(&mut self, count: usize) {
        (0..count).for_each(|_| drop(self.accept_share()));
    }

    /// Accepts shares until one is for the job `id`.
    pub fn await_job(&mut self, id: &str) {
        while self.accept_share() != id {}
    }
}
