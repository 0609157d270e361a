//! A node that answers as Litecoin's source does, except where a test says otherwise.

use crate::hashes::oracle;
use crate::program::eventually;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

/// About one hash in 512 is a block.
const BITS: &str = "1f7fffff";
/// The bytes of the one transaction in each template.
const TRANSACTION: &str = "0123456789";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Version {
    V0_8,
    V0_10,
    V0_21,
}

pub enum Reply {
    Result(Value),
    Error(i64, String),
    Http(u16, String),
    /// No answer ever comes.
    Stall,
}

type Fault = Box<dyn FnMut(&str, &Value) -> Option<Reply> + Send>;

pub struct State {
    version: Version,
    /// Whether an accepted block becomes the tip.
    pub advances: bool,
    pub tip: String,
    height: usize,
    /// The hex of each block that was accepted.
    pub accepted: Vec<String>,
    pub requests: Vec<Value>,
    fault: Fault,
}

pub struct Node {
    port: u16,
    state: Arc<Mutex<State>>,
}

pub fn sha256d(bytes: &[u8]) -> Vec<u8> {
    Sha256::digest(Sha256::digest(bytes)).to_vec()
}

fn shown(hash: Vec<u8>) -> String {
    hex::encode(Vec::from_iter(hash.into_iter().rev()))
}

pub fn hash_of(block: &str) -> String {
    shown(sha256d(&hex::decode(&block[..160]).unwrap()))
}

/// A P2SH script. Nothing in the address tells it, so it cannot be guessed.
pub fn script_of(address: &str) -> String {
    format!("a914{}87", hex::encode(&sha256d(address.as_bytes())[..20]))
}

impl Node {
    pub fn new(version: Version) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            version,
            advances: true,
            tip: "ab".repeat(32),
            height: 1000,
            accepted: Vec::new(),
            requests: Vec::new(),
            fault: Box::new(|_, _| None),
        }));
        let node = Self { port: listener.local_addr().unwrap().port(), state: Arc::clone(&state) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(stream, &state));
            }
        });
        node
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// From now on, `fault` may answer in the node's place. It is given the method and its parameters.
    pub fn set_fault(&self, fault: impl FnMut(&str, &Value) -> Option<Reply> + Send + 'static) {
        self.state().fault = Box::new(fault);
    }

    pub fn mend(&self) {
        self.set_fault(|_, _| None);
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The flags that mine here, and keep blocks in the folder `blocks`.
    pub fn flags(&self) -> String {
        let solo = "-u miner -p hunter22 --coinbase-addr first --block-dir blocks";
        format!("-o {} {solo} -G -t 1 --no-tune", self.url())
    }

    pub fn count(&self, method: &str) -> usize {
        self.state().requests.iter().filter(|request| request["method"] == method).count()
    }

    pub fn await_calls(&self, method: &str, count: usize) {
        eventually(
            || format!("{count} of {method}"),
            || (self.count(method) >= count).then_some(()),
        );
    }

    /// The hex of the first block that is submitted.
    pub fn first_block(&self) -> String {
        self.await_calls("submitblock", 1);
        let state = self.state();
        let request = state.requests.iter().find(|request| request["method"] == "submitblock");
        request.unwrap()["params"][0].as_str().unwrap().into()
    }

    pub fn await_accepted(&self, block: &str) {
        let has_it = || self.state().accepted.iter().any(|other| other == block).then_some(());
        eventually(|| format!("the acceptance of {}", hash_of(block)), has_it);
    }
}

fn serve(stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let (mut stream, mut length) = (BufReader::new(stream), 0);
    for line in stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).ok()?;
    let request: Value = serde_json::from_slice(&body).ok()?;
    let reply = state.lock().unwrap().answer(&request);
    let envelope = |result, error| {
        json!({ "result": result, "error": error, "id": request["id"] }).to_string()
    };
    let (status, body) = match reply {
        Reply::Result(result) => (200, envelope(result, Value::Null)),
        Reply::Error(code, message) => (
            if code == -32601 { 404 } else { 500 },
            envelope(Value::Null, json!({ "code": code, "message": message })),
        ),
        Reply::Http(status, body) => (status, body),
        Reply::Stall => return stream.read(&mut [0]).ok().map(drop),
    };
    let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.get_mut().write_all((head + &body).as_bytes()).ok()
}

impl State {
    fn answer(&mut self, request: &Value) -> Reply {
        self.requests.push(request.clone());
        let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
        if let Some(reply) = (self.fault)(method, params) {
            return reply;
        }
        let is_new = self.version == Version::V0_21;
        Reply::Result(match method {
            "getblockchaininfo" if self.version > Version::V0_8 => json!({ "chain": "main" }),
            "getmininginfo" => json!({ "testnet": false }),
            "validateaddress" if is_new => {
                json!({ "isvalid": true, "scriptPubKey": script_of(params[0].as_str().unwrap()) })
            }
            "validateaddress" => json!({ "isvalid": true, "ismine": false }),
            "createrawtransaction" => {
                let script = script_of(params[1].as_object().unwrap().keys().next().unwrap());
                json!(format!("01000000000100e1f5050000000017{script}00000000"))
            }
            "getbestblockhash" => json!(self.tip),
            "getblocktemplate" => {
                let txid = shown(sha256d(&hex::decode(TRANSACTION).unwrap()));
                let transaction = if is_new {
                    json!({ "data": TRANSACTION, "txid": txid, "hash": "00".repeat(32) })
                } else {
                    json!({ "data": TRANSACTION, "hash": txid })
                };
                json!({
                    "version": 2, "previousblockhash": self.tip, "height": self.height, "bits": BITS,
                    "transactions": [transaction], "coinbasevalue": 50, "curtime": 1, "longpollid": "x",
                })
            }
            "getblock" if self.accepted.iter().any(|block| params[0] == hash_of(block)) => {
                json!({ "confirmations": 1 })
            }
            "getblock" => return Reply::Error(-5, "Block not found".into()),
            "submitblock" => json!(self.submit(params[0].as_str().unwrap())),
            _ => return Reply::Error(-32601, "Method not found".into()),
        })
    }

    fn submit(&mut self, block: &str) -> Option<&'static str> {
        let bytes = hex::decode(block).unwrap();
        let (coinbase, transaction) =
            bytes[81..].split_at(bytes.len() - 81 - TRANSACTION.len() / 2);
        if sha256d(&[sha256d(coinbase), sha256d(transaction)].concat()) != bytes[36..68] {
            return Some("bad-txnmrklroot");
        } else if u32::from_le_bytes(oracle(&bytes[..80])[28..].try_into().unwrap()) > 0x007f_ffff {
            return Some("high-hash");
        } else if self.accepted.iter().any(|other| other == block) {
            return Some("duplicate");
        }
        self.accepted.push(block.into());
        if self.advances && shown(bytes[4..36].into()) == self.tip {
            (self.tip, self.height) = (hash_of(block), self.height + 1);
        }
        None
    }
}
