//! A litecoind in regtest, which knows no peer but a silent one on loopback.

use crate::program::{eventually, succeed};
use serde_json::Value;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

pub struct Node {
    folder: TempDir,
    port: u16,
    process: Option<Child>,
    /// A node gives no template without a peer.
    peer: TcpListener,
}

impl Node {
    /// With a wallet, which has mined `height` blocks.
    pub fn new(height: u32) -> Self {
        let listener = || TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener().local_addr().unwrap().port();
        let mut node =
            Self { folder: TempDir::new().unwrap(), port, process: None, peer: listener() };
        node.start();
        node.call("createwallet test");
        node.generate(height);
        node
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.arg("-regtest").arg(format!("-datadir={}", self.folder.path().display()));
        command.arg(format!("-rpcport={}", self.port));
        command
    }

    pub fn start(&mut self) {
        let flags = "-connect=0 -dnsseed=0 -listen=0 -discover=0 -peertimeout=999999 -server \
            -rpcbind=127.0.0.1 -rpcallowip=127.0.0.1 -fallbackfee=0.001 -rpcauth=miner:salt$AUTH";
        let flags = flags.replace("AUTH", &password_digest());
        let mut command = self.command("litecoind");
        self.process = Some(command.args(flags.split(' ')).stdout(Stdio::null()).spawn().unwrap());
        self.add_peer();
    }

    pub fn add_peer(&self) {
        self.call(&format!("-rpcwait addnode {} onetry", self.peer.local_addr().unwrap()));
        eventually(|| "a peer".into(), || (self.call("getconnectioncount") == 1).then_some(()));
    }

    pub fn stop(&mut self) {
        self.call("stop");
        self.process.take().unwrap().wait().unwrap();
    }

    pub fn call(&self, words: &str) -> Value {
        let said = succeed(self.command("litecoin-cli").args(words.split(' ')));
        serde_json::from_str(&said).unwrap_or_else(|_| said.trim().into())
    }

    pub fn text(&self, words: &str) -> String {
        self.call(words).as_str().unwrap().into()
    }

    pub fn address(&self, kind: &str) -> String {
        self.text(&format!("getnewaddress label {kind}"))
    }

    pub fn generate(&self, blocks: u32) {
        self.call(&format!("generatetoaddress {blocks} {}", self.address("legacy")));
    }

    pub fn height(&self) -> u64 {
        self.call("getblockcount").as_u64().unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub fn cookie(&self) -> String {
        self.folder.path().join("regtest/.cookie").display().to_string()
    }
}

/// The HMAC with which the node knows the user `miner` by the password `hunter22`.
fn password_digest() -> String {
    use sha2::{Digest, Sha256};
    let key =
        |pad: u8| -> Vec<u8> { b"salt".iter().chain(&[0; 60]).map(|byte| byte ^ pad).collect() };
    let inner = Sha256::new().chain_update(key(0x36)).chain_update("hunter22").finalize();
    hex::encode(Sha256::new().chain_update(key(0x5c)).chain_update(inner).finalize())
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
