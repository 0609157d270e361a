//! Carries a call to the node over HTTP.

use crate::output::traffic::{self, Direction};
use adit_common::store;
use adit_protocol::secret;
use adit_protocol::solo::Login;
use adit_protocol::solo::rpc::{Answer, Call, RpcError};
use adit_protocol::url::Address;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A full block's template is a few MiB.
const MAX_REPLY: u64 = 64 << 20;

/// It blocks until the reply has come or the time has run out.
pub fn call(address: &Address, login: &Login, call: &Call) -> Result<Answer, RpcError> {
    let login = match login {
        Login::Password(login) => login.clone(),
        Login::Cookie(path) => store::read_text(path, 1 << 10)
            .map_err(|error| {
                RpcError::Broken(format!(
                    "cannot read {}, which is there only while the node runs: {error}",
                    path.display()
                ))
            })?
            .trim()
            .into(),
    };
    let encoded = BASE64_STANDARD.encode(&login);
    let secrets = [login.split_once(':').map_or(&*login, |(_, password)| password), &encoded];
    let broken = |error: ureq::Error| {
        RpcError::Broken(match error {
            ureq::Error::Timeout(_) => {
                format!("it did not answer {} within {} s", call.method(), TIME_LIMIT.as_secs())
            }
            ureq::Error::BodyExceedsLimit(_) => {
                format!("its answer to {} is over the limit of 64 MiB", call.method())
            }
            _ => secret::masked(error.to_string().trim_start_matches("io: "), &secrets),
        })
    };

    // It follows no redirection and no proxy from the environment: only the named node is contacted.
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(TIME_LIMIT));
    let request = call.encode();
    traffic::message(Direction::To, address, request.as_bytes(), &secrets);
    let mut response = (config.build().new_agent().post(format!("http://{address}/")))
        .header("Authorization", format!("Basic {encoded}"))
        // Litecoin 0.8 and 0.10 keep a thread for each connection that stays open.
        .header("Connection", "close")
        .content_type("application/json")
        .send(request)
        .map_err(broken)?;
    let status = response.status().as_u16();
    let body = match status {
        401 | 403 => Vec::new(),
        _ => response.body_mut().with_config().limit(MAX_REPLY).read_to_vec().map_err(broken)?,
    };
    traffic::message(Direction::From, format_args!("{address} (HTTP {status})"), &body, &secrets);
    call.decode(status, &body, &secrets)
}
