//! A node's JSON-RPC, over HTTP.

use super::{Config, Login};
use crate::store;
use crate::text::printable;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::task::{JoinHandle, spawn_blocking};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A full block's template is a few MiB.
const LONGEST_REPLY: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    #[error("{0}")]
    Broken(String),
    #[error("the node refused the login: wrong user name, password or cookie")]
    Login,
    #[error("the node says: {message} (error {code})")]
    Refused { code: i64, message: String },
}

#[derive(Clone)]
pub struct Node {
    url: String,
    login: Login,
}

impl Node {
    pub fn new(config: &Config) -> Self {
        Self { url: format!("http://{}/", config.address), login: config.login.clone() }
    }

    pub async fn call(&self, method: &'static str, params: Value) -> Result<Value, RpcError> {
        let node = self.clone();
        let answer = spawn_blocking(move || node.ask(method, &params, Some(TIME_LIMIT))).await;
        answer.map_err(|error| RpcError::Broken(error.to_string()))?
    }

    /// It has no time limit, and goes on if it is dropped.
    pub fn long_poll(&self, params: Value) -> JoinHandle<Result<Value, RpcError>> {
        let node = self.clone();
        spawn_blocking(move || {
            // A node that answers every long poll at once must not be asked in a tight loop.
            std::thread::sleep(Duration::from_millis(20));
            node.ask("getblocktemplate", &params, None)
        })
    }

    fn ask(
        &self,
        method: &str,
        params: &Value,
        limit: Option<Duration>,
    ) -> Result<Value, RpcError> {
        let login = match &self.login {
            Login::Password(login) => login.clone(),
            Login::Cookie(path) => store::read_text(path, 1 << 10)
                .map_err(|error| {
                    RpcError::Broken(format!("cannot read {}: {error}", path.display()))
                })?
                .trim()
                .into(),
        };
        // It follows no redirection and no proxy from the environment: only the named node is contacted.
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let broken = |error: ureq::Error| {
            RpcError::Broken(printable(error.to_string().trim_start_matches("io: ")))
        };
        let mut response = (config.timeout_global(limit).build().new_agent().post(&self.url))
            .header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(login)))
            .content_type("application/json")
            .send(json!({ "id": 0, "method": method, "params": params }).to_string())
            .map_err(broken)?;
        let status = response.status();
        if status == 401 {
            return Err(RpcError::Login);
        }
        // An error comes with status 500, and still has its body.
        let body =
            response.body_mut().with_config().limit(LONGEST_REPLY).read_to_vec().map_err(broken)?;
        let reply = serde_json::from_slice(&body).ok().filter(Value::is_object);
        let mut reply = reply.ok_or_else(|| {
            RpcError::Broken(format!("it answered with HTTP status {status} and no JSON"))
        })?;
        match reply["error"].take() {
            Value::Null => Ok(reply["result"].take()),
            error => Err(RpcError::Refused {
                code: error["code"].as_i64().unwrap_or(0),
                message: printable(error["message"].as_str().unwrap_or_default()),
            }),
        }
    }
}
