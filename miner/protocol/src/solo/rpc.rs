//! A node's JSON-RPC: the calls that adit makes, and what their replies mean.
//!
//! Only a well-formed reply is the node's word, because a proxy in front of it may answer anything.
//! Replies are read straight into their types, so memory stays within a small multiple of their size.

use super::aux_block::{AuxBlock, AuxTemplate};
use super::block::{Block, BlockHash, UNKNOWN_CHAIN, reversed};
use super::claim::Claim;
use super::config::Login;
use super::template::{BlockTemplate, Hex, RULES};
use crate::secret;
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;
use std::sync::Arc;

/// Each call has a connection of its own, so all can have the same id.
const ID: u32 = 0;
/// A node's replies are plain ASCII. serde quotes a string that it did not expect, and escapes each
/// other byte as it does so, so a reply with more of those than this is not parsed.
const MAX_UNUSUAL_BYTES: usize = 1 << 20;

pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_ADDRESS_OR_KEY: i64 = -5;
pub const INVALID_PARAMETER: i64 = -8;
pub const DECODE_FAILED: i64 = -22;

/// The node answers each of these calls at once. There is no long poll, because a node keeps one of its
/// four threads for each until the next block, even after the miner has gone.
#[derive(Clone)]
pub enum Call {
    ChainInfo,
    /// It stands in for `ChainInfo` on Litecoin 0.8.
    MiningInfo,
    ValidateAddress(String),
    /// It shows an address's script on a node whose `ValidateAddress` does not.
    CreateTransaction(String),
    Template,
    Tip,
    Submit(Arc<Block>),
    /// Asks about the block with this hash.
    LookUp(String),
    /// Asks an aux node for a block that pays this address.
    CreateAux(String),
    SubmitAux(Arc<AuxBlock>),
}

pub enum Answer {
    /// The chain's name, and the same as printable text.
    Chain(String, String),
    Address {
        is_valid: bool,
        script: Option<Vec<u8>>,
    },
    Transaction(Vec<u8>),
    Template(Box<BlockTemplate>),
    Tip(BlockHash),
    Claim(Claim),
    /// It is above 0 for a block of the node's best chain.
    Confirmations(i64),
    AuxTemplate(Box<AuxTemplate>),
    /// Whether the aux node says that it has taken the block.
    AuxClaim(bool),
}

/// All its text is safe to show.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RpcError {
    /// No reply came, or one that is not the node's.
    #[error("{0}")]
    Broken(String),
    #[error("the node refused the login: wrong user name, password or cookie")]
    Login,
    #[error(
        "the node does not let this machine in (HTTP status 403). Start it with -rpcallowip for \
         this machine's address, and let the user's -rpcwhitelist, if it has one, allow mining"
    )]
    Forbidden,
    #[error("the node says: {message} (error {code})")]
    Refused { code: i64, message: String },
    /// The reply is well formed, but its result is not what the call gives.
    #[error("its answer to {method} cannot be read: {why}")]
    Unreadable { method: &'static str, why: String },
}

impl RpcError {
    /// Whether asking again with this `login` is of no use. A cookie changes when its node starts, so
    /// only a refused password is final.
    pub fn locks_out(&self, login: &Login) -> bool {
        matches!((self, login), (Self::Login, Login::Password(_)) | (Self::Forbidden, _))
    }
}

#[derive(Deserialize)]
struct Reply<'r> {
    /// A result of `null` is a result, and is not the same as none.
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'r RawValue>,
    error: Option<Failure>,
    id: Option<u32>,
}

#[derive(Deserialize)]
struct Failure {
    code: i64,
    message: String,
}

fn present<'r, D: Deserializer<'r>>(value: D) -> Result<Option<&'r RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

impl Call {
    pub fn method(&self) -> &'static str {
        match self {
            Self::ChainInfo => "getblockchaininfo",
            Self::MiningInfo => "getmininginfo",
            Self::ValidateAddress(_) => "validateaddress",
            Self::CreateTransaction(_) => "createrawtransaction",
            Self::Template => "getblocktemplate",
            Self::Tip => "getbestblockhash",
            Self::Submit(_) => "submitblock",
            Self::LookUp(_) => "getblock",
            Self::CreateAux(_) => "createauxblock",
            Self::SubmitAux(_) => "submitauxblock",
        }
    }

    /// The body of the HTTP request.
    pub fn encode(&self) -> String {
        let params = match self {
            Self::ChainInfo | Self::MiningInfo | Self::Tip => json!([]),
            Self::ValidateAddress(text) | Self::LookUp(text) | Self::CreateAux(text) => {
                json!([text])
            }
            Self::SubmitAux(block) => json!([block.hash, block.auxpow]),
            Self::CreateTransaction(address) => json!([[], { address: 1 }]),
            Self::Template => json!([{ "rules": RULES }]),
            Self::Submit(block) => json!([block.hex]),
        };
        json!({ "id": ID, "method": self.method(), "params": params }).to_string()
    }

    /// Reads the HTTP reply to this call. The `secrets` are masked wherever it repeats them.
    pub fn decode(&self, status: u16, body: &[u8], secrets: &[&str]) -> Result<Answer, RpcError> {
        let shown = |text: &str| secret::masked(text, secrets);
        // serde would also take a list for a struct.
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let unusual_bytes = body.iter().filter(|&&byte| byte >= 0x7f || byte == b'\\').count();
        let body = Some(body).filter(|_| is_object && unusual_bytes <= MAX_UNUSUAL_BYTES);
        match (status, body.and_then(|body| serde_json::from_slice(body).ok())) {
            (401, _) => Err(RpcError::Login),
            (403, _) => Err(RpcError::Forbidden),
            // These are the statuses that a node gives with an error.
            (
                200 | 400 | 404 | 500,
                Some(Reply { error: Some(failure), id: Some(ID) | None, .. }),
            ) => Err(RpcError::Refused { code: failure.code, message: shown(&failure.message) }),
            (200, Some(Reply { result: Some(result), error: None, id: Some(ID) })) => {
                self.read(result.get(), &shown).map_err(|error| RpcError::Unreadable {
                    method: self.method(),
                    why: shown(&error.to_string()),
                })
            }
            _ => Err(RpcError::Broken(format!(
                "it answered {} with HTTP status {status} and no JSON-RPC reply",
                self.method()
            ))),
        }
    }

    fn read(&self, result: &str, shown: &dyn Fn(&str) -> String) -> serde_json::Result<Answer> {
        #[derive(Deserialize)]
        struct Info {
            chain: Option<String>,
            testnet: Option<bool>,
        }
        #[derive(Deserialize)]
        struct Address {
            isvalid: bool,
            #[serde(rename = "scriptPubKey")]
            script: Option<Hex>,
        }
        #[derive(Deserialize)]
        struct Known {
            confirmations: i64,
        }

        use serde_json::from_str as parse;
        Ok(match self {
            Self::ChainInfo | Self::MiningInfo => {
                let Info { chain, testnet } = parse(result)?;
                let usual =
                    testnet.map_or(UNKNOWN_CHAIN, |is_test| if is_test { "test" } else { "main" });
                let name = adit_common::text::printable(chain.as_deref().unwrap_or(usual));
                // A test node's password may well be `test`, and a usual name gives nothing away.
                let is_usual = ["main", "test", "regtest"].contains(&&*name);
                Answer::Chain(name.clone(), if is_usual { name } else { shown(&name) })
            }
            Self::ValidateAddress(_) => {
                let Address { isvalid, script } = parse(result)?;
                Answer::Address { is_valid: isvalid, script: script.map(|Hex(script)| script) }
            }
            Self::CreateTransaction(_) => Answer::Transaction(parse::<Hex>(result)?.0),
            Self::Template => {
                let mut template: Box<BlockTemplate> = parse(result)?;
                template.unknown_rule = template.unknown_rule.map(|rule| shown(&rule));
                Answer::Template(template)
            }
            Self::Tip => Answer::Tip(reversed(parse::<Hex<[u8; 32]>>(result)?.0)),
            Self::Submit(_) => Answer::Claim(match parse::<Option<String>>(result) {
                Ok(None) => Claim::Taken,
                Ok(Some(reason)) => Claim::of_reason(&reason, shown(&reason)),
                Err(_) => Claim::Unclear,
            }),
            Self::LookUp(_) => Answer::Confirmations(parse::<Known>(result)?.confirmations),
            Self::CreateAux(_) => Answer::AuxTemplate(parse(result)?),
            Self::SubmitAux(_) => Answer::AuxClaim(parse(result)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn submit(status: u16, body: &str) -> Result<Claim, RpcError> {
        let [chain, hash, hex] = Default::default();
        let call = Call::Submit(Arc::new(Block { format: 1, chain, height: 1, hash, hex }));
        call.decode(status, body.as_bytes(), &["hun\"ter"]).map(|answer| match answer {
            Answer::Claim(claim) => claim,
            _ => unreachable!("it is the answer to a submission"),
        })
    }

    #[test]
    fn only_a_well_formed_reply_is_a_verdict() {
        let accepted = r#"{"result":null,"error":null,"id":0}"#;
        assert_eq!(submit(200, accepted), Ok(Claim::Taken));
        assert_eq!(submit(200, r#"{"jsonrpc":"2.0","result":null,"id":0}"#), Ok(Claim::Taken));
        assert_eq!(submit(200, r#"{"result":true,"error":null,"id":0}"#), Ok(Claim::Unclear));
        for (status, body) in [
            (502, r#"{"message":"Bad Gateway"}"#),
            (200, r#"{"message":"OK"}"#),
            (200, "{}"),
            (200, ""),
            (200, "null"),
            (200, "[null,null,0]"),
            (200, r#"{"error":null,"id":0}"#),
            (200, r#"{"result":null,"error":null}"#),
            (200, r#"{"result":null,"error":null,"id":7}"#),
            (200, r#"{"result":null,"error":"Bad Gateway","id":0}"#),
            (200, &accepted[..20]),
            (500, accepted),
            (302, accepted),
            (503, r#"{"error":{"code":-22,"message":"down"}}"#),
        ] {
            assert!(matches!(submit(status, body), Err(RpcError::Broken(_))), "{status} {body}");
        }
    }

    #[test]
    fn an_error_keeps_its_code_and_loses_the_password() {
        let body = json!({ "error": { "code": -1, "message": r#"got "hun\"ter""# }, "id": 0 });
        let message = "got \"***\"".into();
        assert_eq!(submit(500, &body.to_string()), Err(RpcError::Refused { code: -1, message }));
    }
}
