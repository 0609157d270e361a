//! `--protocol-dump`: logs each message to and from a pool, a node or a miner, with passwords masked.

use adit_protocol::exchange::packet::Packet;
use adit_protocol::secret;
use serde_json::Value;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing::info;

/// A block's template may have megabytes. The rest of such a message is left out.
const MAX_SHOWN_CHARS: usize = 4000;
/// Nothing beyond this can be shown, so it is not read.
const MAX_READ_BYTES: usize = 16 * MAX_SHOWN_CHARS;

const HARMLESS_METHODS: [&str; 5] = [
    "mining.subscribe",
    "mining.submit",
    "mining.suggest_difficulty",
    "mining.extranonce.subscribe",
    "mining.configure",
];

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn set_on(is_on: bool) {
    IS_ON.store(is_on, Relaxed);
}

#[derive(Clone, Copy, Debug)]
pub enum Direction {
    To,
    From,
}

pub fn message(direction: Direction, peer: impl Display, message: &[u8], secrets: &[&str]) {
    if IS_ON.load(Relaxed) {
        let text = String::from_utf8_lossy(&message[..message.len().min(MAX_READ_BYTES)]);
        info!("{direction:?} {peer}: {}", secret::masked_up_to(MAX_SHOWN_CHARS, &text, secrets));
    }
}

/// A line of Stratum from a miner, whose password may be unknown, or too short to be searched for.
pub fn request(direction: Direction, peer: impl Display, line: &[u8]) {
    if IS_ON.load(Relaxed) {
        message(direction, peer, without_password(line).as_bytes(), &[]);
    }
}

pub fn packet(direction: Direction, peer: impl Display, packet: &Packet) {
    if IS_ON.load(Relaxed) {
        message(direction, peer, format!("{packet:?}").as_bytes(), &[]);
    }
}

/// Only the parameters that are known to hold no password are kept.
fn without_password(line: &[u8]) -> String {
    let Ok(Value::Object(mut request)) = serde_json::from_slice(line) else {
        return format!(
            "({} bytes that are not a JSON object, and may hold a password)",
            line.len()
        );
    };
    let method = request.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
    match request.get_mut("params") {
        _ if HARMLESS_METHODS.contains(&&*method) => {}
        Some(Value::Array(params)) if method == "mining.authorize" => {
            params.iter_mut().skip(1).for_each(|password| *password = "***".into());
        }
        params => params.into_iter().for_each(|params| *params = "***".into()),
    }
    Value::Object(request).to_string()
}
