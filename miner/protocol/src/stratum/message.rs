//! Decodes what a pool sends. Stratum has no standard, so harmless differences are accepted.

use super::refusal::Refusal;
use crate::job::{Extranonce, Root, Template};
use crate::pow::Difficulty;
use hex::FromHex;
use serde_json::Value;
use std::num::NonZeroU16;
use std::time::Duration;

/// The longest extranonce2, in bytes. No pool is known to ask for over 8, and no miner takes over 100.
const MAX_EXTRANONCE2: u8 = 128;
const MAX_RECONNECT_WAIT: u64 = 60;
/// A parsed value takes up to a hundred times the memory of its text. A job has a few dozen.
const MAX_VALUES: usize = 10_000;

pub enum Message {
    /// `id` is null if no answer is wanted.
    Call {
        id: Value,
        call: Call,
    },
    Reply {
        id: Option<u64>,
        result: Result<Value, Refusal>,
    },
}

pub enum Call {
    Notify(Notify),
    SetDifficulty(Difficulty),
    SetExtranonce(Extranonce),
    Reconnect { host: Option<String>, port: Option<NonZeroU16>, wait: Duration },
    GetVersion,
    ShowMessage(String),
    Ping,
    Unknown,
}

#[derive(Clone)]
pub struct Notify {
    pub id: String,
    pub template: Template,
    /// Whether earlier jobs are dead.
    pub clean: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("a line that is not a JSON object")]
    Json,
    #[error("a job with an invalid {0}")]
    Job(&'static str),
    #[error("a difficulty that is not a number above 0")]
    Difficulty,
    #[error("an extranonce1 that is not hex")]
    Extranonce1,
    #[error("an extranonce2 size that is not a number from 0 to {MAX_EXTRANONCE2}")]
    Extranonce2Size,
    #[error("a request to reconnect to an invalid port")]
    Port,
}

pub fn decode(line: &str) -> Result<Message, Malformed> {
    if line.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_VALUES {
        return Err(Malformed::Json);
    }
    let mut message: Value =
        serde_json::from_str(line).ok().filter(Value::is_object).ok_or(Malformed::Json)?;
    let id = message["id"].take();
    let Some(method) = message["method"].as_str() else {
        return Ok(Message::Reply { id: number(&id), result: outcome(message) });
    };
    let params = &message["params"];
    let call = match method {
        "mining.notify" => Call::Notify(notify(params)?),
        "mining.set_difficulty" => Call::SetDifficulty(
            params[0].as_f64().and_then(Difficulty::new).ok_or(Malformed::Difficulty)?,
        ),
        "mining.set_extranonce" => Call::SetExtranonce(extranonce(&params[0], &params[1])?),
        "client.reconnect" => Call::Reconnect {
            host: params[0].as_str().filter(|host| !host.is_empty()).map(String::from),
            port: match &params[1] {
                port if port.is_null() || port == "" => None,
                port => NonZeroU16::new(number(port).ok_or(Malformed::Port)?),
            },
            wait: Duration::from_secs(
                number(&params[2]).map_or(0, |seconds: f64| seconds as u64).min(MAX_RECONNECT_WAIT),
            ),
        },
        "client.get_version" => Call::GetVersion,
        "client.show_message" => Call::ShowMessage(text(&params[0])),
        "mining.ping" => Call::Ping,
        _ => Call::Unknown,
    };
    Ok(Message::Call { id, call })
}

pub fn extranonce(extranonce1: &Value, size: &Value) -> Result<Extranonce, Malformed> {
    Ok(Extranonce {
        extranonce1: bytes(extranonce1).ok_or(Malformed::Extranonce1)?,
        extranonce2_size: number(size)
            .filter(|&size| size <= MAX_EXTRANONCE2)
            .ok_or(Malformed::Extranonce2Size)?,
    })
}

/// The id to resume with. Old pools give one pair where others give a list of them.
pub fn subscription_id(subscriptions: &Value) -> Option<String> {
    let mut pairs = subscriptions.as_array()?.iter().chain([subscriptions]);
    let id = pairs.find(|pair| pair[0] == "mining.notify")?[1].as_str()?;
    (id.len() <= 256).then(|| id.into())
}

fn notify(params: &Value) -> Result<Notify, Malformed> {
    let word =
        |i: usize, name| bytes(&params[i]).map(u32::from_be_bytes).ok_or(Malformed::Job(name));
    let id = params[0].as_str().ok_or(Malformed::Job("id"))?.into();
    // On the wire, each four bytes of it are reversed.
    let mut previous_block: [u8; 32] = bytes(&params[1]).ok_or(Malformed::Job("previous block"))?;
    previous_block.chunks_mut(4).for_each(<[u8]>::reverse);
    let (before, after) =
        bytes(&params[2]).zip(bytes(&params[3])).ok_or(Malformed::Job("coinbase"))?;
    let branch = params[4].as_array().and_then(|nodes| nodes.iter().map(bytes).collect());
    let template = Template {
        previous_block,
        root: Root::Open {
            coinbase: [before, after],
            branch: branch.ok_or(Malformed::Job("merkle branch"))?,
        },
        version: word(5, "version")?,
        nbits: word(6, "nbits")?,
        time: word(7, "time")?,
    };
    Ok(Notify { id, template, clean: params[8] == true })
}

/// A reply says no with an error, with a reason, or with a result of `false` or none at all.
/// A result of `null` is left to the request that it answers.
fn outcome(mut reply: Value) -> Result<Value, Refusal> {
    let is_nothing = |value: &Value| value.is_null() || *value == false;
    let is_no = reply.get("result").is_none_or(|result| *result == false)
        || reply["result"].is_null() && !reply["reject-reason"].is_null();
    let result = reply["result"].take();
    let (code, said) = match &reply["error"] {
        error if result == true || (is_nothing(error) && !is_no) => {
            return Ok(result);
        }
        error @ Value::Array(_) => (&error[0], &error[1]),
        error @ Value::Object(_) => (&error["code"], &error["message"]),
        error @ Value::String(_) => (&Value::Null, error),
        _ => (&Value::Null, &reply["reject-reason"]),
    };
    Err(Refusal { code: number(code), text: text(said), is_false: result == false })
}

fn bytes<T: FromHex>(value: &Value) -> Option<T> {
    T::from_hex(value.as_str()?).ok()
}

/// A number, which may be in quotes.
fn number<T: std::str::FromStr>(value: &Value) -> Option<T> {
    match value {
        Value::Number(number) => number.to_string().parse().ok(),
        _ => value.as_str()?.parse().ok(),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
